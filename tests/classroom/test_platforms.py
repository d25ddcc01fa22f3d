"""From a platform's export to its gradebook. The names and columns follow the platforms' own."""

import csv
import io
import zipfile
from datetime import datetime

import pytest

from tdbook.classroom import submissions
from tdbook.classroom.platforms.roster import Roster

CANVAS = """Student,ID,SIS User ID,SIS Login ID,Section,Homework 1 (77),Current Score
,,,,,Manual Posting,
    Points Possible,,,,,8.00,(read only)
"Doe, Jane",12,0042,jdoe,A,,
"Ñuñez, Zoë",13,0043,znunez,A,,
"Roe, Rex",14,0044,rroe,A,5,
"Poe, Al",15,0045,apoe,A,,
"Student, Test",99,,abc,A,,
"""
WORKSHEET = """Identifier,Full name,Email address,Status,Grade,Maximum Grade,Last modified (grade)
Participant 1,Jo Kim,a@example.invalid,Submitted for grading - 2 hours late,,16.00,-
Participant 2,Jo Kim,b@example.invalid,Submitted for grading,,16.00,-
Participant 3,Al Poe,c@example.invalid,Submitted for grading,,16.00,-
"""


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


def table(path):
    return list(csv.reader(path.read_text(encoding="utf-8-sig").splitlines()))


def enter_marks(course, change):
    path = course / "_grades/hw1-written.csv"
    rows = list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))
    rows = [row | change(row) for row in reversed(rows)]
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def test_the_round_trip_with_canvas(graded, solution, course):
    (roster := course / "roster.csv").write_text(CANVAS.replace("\n", "\r\n"), "utf-8-sig")
    files = {
        "doejane_LATE_12_501_hw1.ipynb": solution(("np.prod(", "np.sum(")),
        "ñuñezzoë_13_502_hw1.zip": zipped({"work/hw1.ipynb": solution()}),
        "team1_15_503_hw1.ipynb": solution(),
    }
    options = {"roster": roster, "column": "homework 1", "zipped": True}
    graded(files, **options)
    assert [
        [row[c] for c in ("student", "id", "status", "late", "total")] for row in graded.rows
    ] == [
        ["Doe, Jane", "12", "graded", "late", "10"],
        ["Ñuñez, Zoë", "13", "graded", "", "12"],
        ["Roe, Rex", "14", "missing", "", ""],
        ["Poe, Al", "15", "missing", "", ""],
        ["team1_15", "", "graded", "", "12"],
    ]
    assert "has the id of Poe, Al" in graded.rows[-1]["notes"]
    assert len(table(graded.output / "upload.csv")) == 2  # nothing is final yet

    enter_marks(course, lambda row: {"mark": "2,5", "comment": "Why?", "marker": "TA"})
    files["doejane_LATE_12_501_hw1.ipynb"] = solution(("With one step", "At first"))
    jane = graded(files, **options)["Doe, Jane"]
    assert jane["final"] == "" and "has changed" in jane["notes"]
    enter_marks(course, lambda row: {"note": ""})
    jane = graded(files, **options)["Doe, Jane"]
    assert jane["final"] == "14.5" and "Why?" in jane["text"]
    assert table(graded.output / "upload.csv") == [
        ["Student", "ID", "SIS User ID", "SIS Login ID", "Section", "Homework 1 (77)"],
        ["    Points Possible", "", "", "", "", "8"],
        ["Doe, Jane", "12", "0042", "jdoe", "A", "7.25"],
        ["Ñuñez, Zoë", "13", "0043", "znunez", "A", "7.25"],
    ]
    assert [row[-1] for row in table(course / "_grades/hw1-written.csv")] == ["marker", *["TA"] * 3]

    enter_marks(course, lambda row: {"mark": "25"})
    with pytest.raises(ValueError, match="line 2: mark must be from 0 to 4"):
        graded(files, **options)


def test_the_round_trip_with_moodle(graded, solution, course):
    (roster := course / "roster.csv").write_text(WORKSHEET, encoding="utf-8")
    files = {
        "Jo Kim_1_assignsubmission_file/hw1.ipynb": solution(),
        "Jo Kim_1_assignsubmission_onlinetext/onlinetext.html": "Sorry",
        "Jo Kim_2_assignsubmission_file_hw1.ipynb": solution(("np.prod(", "np.sum(")),
        "Al Poe_3_assignsubmission_onlinetext_/onlinetext.html": "See my email",
    }
    graded(files, roster=roster)
    enter_marks(course, lambda row: {"mark": "4"})
    graded(files, roster=roster)
    found = [(row["status"], row["late"]) for row in graded.rows]
    assert found == [("graded", "late"), ("graded", ""), ("no notebook", "")]
    assert table(graded.output / "upload.csv") == [
        ["Identifier", "Full name", "Last modified (grade)", "Grade"],
        ["Participant 1", "Jo Kim", "-", "16"],
        ["Participant 2", "Jo Kim", "-", "14"],
    ]


def test_blackboards_latest_attempt_counts_and_may_be_late(graded, solution):
    files = {
        "HW_1_j_doe_attempt_2027-01-01-10-00-00_hw1.ipynb": solution(),
        "HW_1_j_doe_attempt_2027-01-03-10-00-00_hw1.ipynb": solution(("np.prod(", "np.sum(")),
    }
    files["HW_1_j_doe_attempt_2027-01-03-10-00-00.txt"] = (
        "Name: Jane Doe (j_doe)\r\nAssignment: HW_1"
    )
    row = graded(files, due=datetime(2027, 1, 2))["j_doe"]
    assert (row["total"], row["late"]) == ("10", "late") and row["notes"].startswith("Also sent")


def test_canvas_gets_its_columns_in_its_own_order(tmp_path):
    (tmp_path / "roster.csv").write_text("Section,ID,Student\nA,12,Jane Doe\n")
    roster = Roster(tmp_path / "roster.csv")
    assert roster.upload("hw1", {}, 16)[0] == ["Student", "ID", "Section", "hw1"]


def test_marks_are_scaled_to_blackboards_column(tmp_path):
    column = "Lab [Total Pts: 50 Score] |123"
    (tmp_path / "roster.csv").write_text(f"Last Name,First Name,Username,{column}\nDoe,Jane,jd,\n")
    roster = Roster(tmp_path / "roster.csv")
    upload = roster.upload(roster.column_for("lab", "hw9"), {roster.students[0]: 7}, 35)
    assert upload == [["Last Name", "First Name", "Username", column], ["Doe", "Jane", "jd", "10"]]


METADATA = """---
submission_1:
  :submitters:
  - :name: Jane Doe
    :sid: '0042'
    :email: j@example.invalid
  - :name: Al Poe
    :sid: 0045
    :email: a@example.invalid
  :created_at: 2027-01-01 10:00:00.000000000 Z
"""
NOTEBOOK = '{"cells": []}'


def labels(tmp_path, names):
    files = {name: METADATA if name.endswith(".yml") else NOTEBOOK for name in names}
    (tmp_path / "export.zip").write_bytes(zipped(files))
    return submissions.find(tmp_path / "export.zip")


@pytest.mark.parametrize(
    ("names", "wanted"),
    [
        (["al/hw_2027_01_05.ipynb", "bo/hw_2027_01_05.ipynb"], ["al", "bo"]),
        (["al/hw_1_2_x.ipynb", "bo/hw_1_2_x.ipynb", "bo/data/x.csv"], ["al", "bo"]),
        (["al_2027_01_05.ipynb", "al_12_34_x.ipynb"], ["al_12", "al_2027_01_05"]),
        (["class/al.ipynb", "class/bo.ipynb", "__MACOSX/class/._al.ipynb"], ["al", "bo"]),
        (
            [
                "HW_j_doe_attempt_2027-01-01-10-00-00_a.ipynb",
                "HW_k_doe_attempt_2027-01-01-10-00-00_a.ipynb",
            ],
            ["j_doe", "k_doe"],
        ),
        (["anon_aB3x9_7_a.ipynb", "LATE_anon_Zz0k1_8_a.ipynb"], ["anon_aB3x9", "anon_Zz0k1"]),
        (
            ["group_a_12_7_a.ipynb", "group_b_13_8_a.ipynb", "roerex_14_text.html"],
            ["group_a_12", "group_b_13", "roerex_14"],
        ),
        (
            ["x/submission_metadata.yml", "x/submission_1/a.ipynb"],
            ["Al Poe (a@example.invalid)", "Jane Doe (j@example.invalid)"],
        ),
    ],
    ids=["dated", "numbered", "flat", "wrapped", "blackboard", "anonymous", "groups", "gradescope"],
)
def test_each_sender_is_told_apart(tmp_path, names, wanted):
    assert [one.sender.label for one in labels(tmp_path, names)] == wanted


def test_one_notebook_will_do(tmp_path):
    (tmp_path / "al.ipynb").write_text(NOTEBOOK)
    assert [one.sender.label for one in submissions.find(tmp_path / "al.ipynb")] == ["al"]


PEOPLE = """First name,Last name,ID number,Email address
Jane,Doe,0042,j@example.invalid
Jo,Kim,0043,k@example.invalid
Jo,Kim,0044,l@example.invalid
Al,Poe,0045,a@example.invalid
"""


@pytest.mark.parametrize(
    ("names", "wanted"),
    [
        (
            ["hw1_0042.ipynb", "Poe, Al/x.ipynb", "Jo Kim.ipynb", "42.ipynb"],
            [None, "0042", None, "0045"],
        ),
        (["Jane Doe/0045.ipynb", "Jane Doe/0045/x.ipynb", "b.ipynb"], [None, "0042", None]),
        (
            ["Al Poe_7_assignsubmission_file/a.ipynb", "Al Poe_8_assignsubmission_file/a.ipynb"],
            [None, None],
        ),
        (["x/submission_metadata.yml", "x/submission_1/a.ipynb"], ["0045", "0042"]),
    ],
    ids=["own names", "two people in a path", "namesakes", "gradescope"],
)
def test_a_file_is_given_to_a_student_only_when_that_is_sure(tmp_path, names, wanted):
    (tmp_path / "roster.csv").write_text(PEOPLE)
    matches = Roster(tmp_path / "roster.csv").match(one.sender for one in labels(tmp_path, names))
    assert [getattr(match, "id", None) for match in matches.values()] == wanted


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PEOPLE.replace(",", ";"), "not semicolons"),
        (PEOPLE.replace("0042", "1.23E+11"), "line 2.*spreadsheet changed it"),
        (PEOPLE.replace("0042", "42.0"), "line 2.*spreadsheet changed it"),
        (PEOPLE.replace("0043", "0042"), "line 3: the id 0042 is listed twice"),
        (PEOPLE.split("\n")[0], "no students"),
    ],
    ids=["semicolons", "rounded", "as a decimal", "twice", "empty"],
)
def test_a_bad_roster_is_named(tmp_path, text, message):
    (tmp_path / "roster.csv").write_text(text)
    with pytest.raises(ValueError, match=message):
        Roster(tmp_path / "roster.csv")
