"""`tdbook grade`: from a folder of submissions to a gradebook and feedback."""

import csv
import io
import itertools
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path

from tqdm import tqdm

from tdbook._core.course import read_course
from tdbook._core.files import write_atomically
from tdbook._core.settings import workers
from tdbook.classroom import submissions
from tdbook.classroom.assignment import Assignment, read_all
from tdbook.classroom.handouts import made_for
from tdbook.classroom.submissions import Submission
from tdbook.classroom.supervision import Limits, Mark, run_questions


def _choose(
    assignments: list[Assignment], found: list[Submission], wanted: str | None
) -> Assignment:
    names = Counter(str(s.made_for["assignment"]) for s in found if "assignment" in s.made_for)
    wanted = wanted or next((name for name, _ in names.most_common(1)), None)
    for assignment in assignments:
        if wanted in (assignment.name, assignment.number, f"hw{assignment.number}"):
            return assignment
    numbers = ", ".join(assignment.number for assignment in assignments)
    raise ValueError(f"say which assignment this is with --assignment, one of {numbers}")


def _printable(text: str) -> str:
    """Without control characters, which could rewrite a terminal that shows the file."""
    return "".join(c if c.isprintable() or c == "\n" else " " for c in text)


def _spreadsheet_text(text: str) -> str:
    """A spreadsheet would run a cell that begins like a formula."""
    clean = " ".join(_printable(text).split())[:5000]
    return f"'{clean}" if clean.startswith(("=", "+", "-", "@")) else clean


def _output_folder(root: Path, assignment: Assignment, asked: Path | None) -> Path:
    """Never one that holds a gradebook, since marks may have been added to it by hand."""
    if asked and (asked / "gradebook.csv").exists():
        raise ValueError(f"{asked} already holds a gradebook: name another --output")
    endings = itertools.chain([""], (f"-{n}" for n in itertools.count(2)))
    folders = (root / "_grades" / f"hw{assignment.number}{ending}" for ending in endings)
    return asked or next(folder for folder in folders if not folder.exists())


def _report(
    assignment: Assignment, submission: Submission, marks: list[Mark], notes: list[str]
) -> tuple[dict[str, str], str]:
    """One submission's gradebook row and feedback."""
    questions = assignment.questions.values()
    possible = f"{sum(question.points for question in questions):g}"
    row = {"student": submission.student, "file": submission.file, "status": "graded", "total": ""}
    row |= {"out_of": possible, **dict.fromkeys(assignment.questions, "")}
    lines = [f"Assignment {assignment.name}, file {submission.file}", ""]
    if submission.problem:
        row["status"], reason = submission.problem
        notes = [reason, *notes]
        lines.append(f"Not graded. {reason}")
    else:
        for question, (status, message) in zip(questions, marks, strict=True):
            row[question.name] = f"{question.points * (status == 'passed'):g}"
            earned = f"{row[question.name]} of {question.points:g}"
            lines.append(f"{question.name}: {earned}, {status}. {message}".strip())
            if status not in ("passed", "wrong", "not done"):
                notes = [*notes, f"{question.name}: {status}."]
        row["total"] = f"{sum(float(row[name]) for name in assignment.questions):g}"
        lines += ["", f"Total: {row['total']} of {possible}, before the interpretation is marked."]
    row |= {"notes": " ".join(notes), "interpretation": submission.interpretation}
    return row, _printable("\n".join(lines)) + "\n"


def grade(
    root: Path, folder: Path, wanted: str | None, output: Path | None, limits: Limits
) -> Path:
    seed, found = read_course(root).seed, submissions.find(folder)
    assignment = _choose(read_all(root, seed), found, wanted)
    output, expected = _output_folder(root, assignment, output), made_for(assignment, seed)
    questions = [asdict(question) for question in assignment.questions.values()]
    files_of = Counter(submission.student for submission in found)

    def grade_one(submission: Submission) -> tuple[dict[str, str], str]:
        stamp, notes, marks = expected | submission.made_for, [], []
        if stamp["assignment"] != assignment.name:
            submission.problem = "wrong assignment", f"This notebook is for {stamp['assignment']}."
        if stamp["variant"] != expected["variant"]:
            notes.append("Made with another course seed.")
        if files_of[submission.student] > 1:
            notes.append(f"One of {files_of[submission.student]} files from this student.")
        try:
            if not submission.problem:
                marks = run_questions(submission.cells, questions, seed, limits)
        except OSError as error:
            submission.problem = "not run", f"Sorry: {error}."
        return _report(assignment, submission, marks, notes)

    with ThreadPoolExecutor(workers()) as pool:
        reports = list(
            tqdm(pool.map(grade_one, found), total=len(found), leave=False, disable=None)
        )
    table, used = io.StringIO(), Counter[str]()
    writer = csv.DictWriter(table, [*reports[0][0], "feedback"])
    writer.writeheader()
    for row, feedback in reports:
        name = re.sub(r"[^\w ]+", "_", row["student"])[:50]
        used[name.casefold()] += 1
        repeat = used[name.casefold()]
        row["feedback"] = f"feedback/{name}{f' ({repeat})' if repeat > 1 else ''}.txt"
        write_atomically(output / row["feedback"], feedback)
        writer.writerow({column: _spreadsheet_text(text) for column, text in row.items()})
    write_atomically(output / "gradebook.csv", table.getvalue().encode("utf-8-sig"))
    statuses = Counter(row["status"] for row, _ in reports)
    print(
        ", ".join(f"{n} {status}" for status, n in statuses.items())
        + f": {output / 'gradebook.csv'}"
    )
    return output
