"""The grader makes no mistake on many styles of right and wrong work."""

import tomllib
from pathlib import Path

import pytest

from tdbook.classroom.running.supervision import Limits

CORPUS = tomllib.loads(Path(__file__).with_name("corpus.toml").read_text(encoding="utf-8"))


def test_the_corpus_is_large_enough():
    wrong = sum("loses" in case for case in CORPUS.values())
    assert wrong >= 30 and len(CORPUS) - wrong >= 40


@pytest.mark.parametrize("number", sorted({case["assignment"] for case in CORPUS.values()}))
def test_each_notebook_loses_just_what_it_should(graded, solution, number):
    cases = {name: case for name, case in CORPUS.items() if case["assignment"] == number}
    files = {f"{n}.ipynb": solution(*case["edits"], number=number) for n, case in cases.items()}
    rows = graded(files, limits=Limits(seconds=3))
    lost = {name: [q for q, points in row.items() if points == "0"] for name, row in rows.items()}
    assert lost == {
        name: [case["loses"]] if "loses" in case else [] for name, case in cases.items()
    }


def cell(text, kind="markdown"):
    return {"cell_type": kind, "source": text, "metadata": {}}


ANSWER = "It is all variance, and early rewards are spared."
PLACES = {  # from the cells before the label, the label's cell, and the rubric
    "in the next cell": lambda head, label, end: [*head, label, cell(ANSWER), end],
    "over its label": lambda head, label, end: [*head, cell(ANSWER), end],
    "with the label in lower case": lambda head, label, end: [
        *head,
        cell(f"your interpretation: {ANSWER}"),
        end,
    ],
    "as a comment": lambda head, label, end: [*head, label, cell(f"# {ANSWER}", "code"), end],
    "in a code cell": lambda head, label, end: [*head, label, cell(ANSWER, "code"), end],
    "in a raw cell": lambda head, label, end: [*head, label, cell(ANSWER, "raw"), end],
    "under the question": lambda head, label, end: [
        *head[:-1],
        cell(f"{head[-1]['source']}\n{ANSWER}"),
        label,
        end,
    ],
    "after the rubric": lambda head, label, end: [*head, label, end, cell(ANSWER)],
    "with no question left": lambda head, label, end: [*head[:-1], label | {"source": ANSWER}],
    "nowhere": lambda head, label, end: [*head, label, end],
}


def test_a_written_answer_is_found_wherever_it_is_put(graded, solution):
    def moved(place):
        blank = {"source": "**Your interpretation:**\n\n"}
        return solution(rearrange=lambda cells: place(cells[:-2], cells[-2] | blank, cells[-1]))

    rows = graded({f"{name}.ipynb": moved(place) for name, place in PLACES.items()})
    assert rows.pop("nowhere")["notes"] == "interpretation: no answer found."
    assert {name: row["interpretation"] for name, row in rows.items()} == dict.fromkeys(
        rows, ANSWER
    )


def test_what_could_not_be_found_or_used_is_in_the_notes(graded, solution):
    edits = ("import numpy as np", "import my_plots\nfrom tools import ONE"), ("def per_d", "def d")
    files = {"a/hw1.ipynb": solution(*edits), "a/tools.py": "ONE = 1", "a/report.pdf": "%PDF"}
    notes = graded(files)["a"]["notes"]
    for note in [
        "per_decision_return: not found",
        "No module named 'my_plots'",
        "Not read: report.pdf",
    ]:
        assert note in notes
    assert "tools" not in notes
