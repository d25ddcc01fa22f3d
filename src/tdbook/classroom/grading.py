"""`tdbook grade`: from a platform's export to a gradebook, feedback, and marks to upload."""

import itertools
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path

from tdbook._core.course import read_course
from tdbook._core.files import csv_text, write_atomically
from tdbook._core.progress import progress
from tdbook._core.settings import workers
from tdbook.build.sources import Cell
from tdbook.classroom import gradebook, submissions, written
from tdbook.classroom.assignment import Assignment, names_in, read
from tdbook.classroom.gradebook import Graded, Row
from tdbook.classroom.handouts import made_for
from tdbook.classroom.platforms.roster import Roster
from tdbook.classroom.running.job import Job
from tdbook.classroom.running.supervision import Limits, ready_to_run, run_job
from tdbook.classroom.sheets import WrittenMarks, as_text
from tdbook.classroom.submissions import Submission
from tdbook.classroom.tasks import NEED_TORCH

MOST_NOTES = 8


def _choose(names: list[str], found: list[Submission], wanted: str | None) -> str:
    stamps = Counter(str(s.made_for["assignment"]) for s in found if "assignment" in s.made_for)
    wanted = wanted or next((name for name, _ in stamps.most_common(1)), None)
    numbers = [name.split("-")[0] for name in names]
    for name, number in zip(names, numbers, strict=True):
        if wanted in (name, number, f"hw{number}"):
            return name
    raise ValueError(f"say which assignment this is with --assignment, one of {', '.join(numbers)}")


def _output_folder(root: Path, assignment: Assignment, asked: Path | None) -> Path:
    """Never one that holds a gradebook, since marks may have been added to it by hand."""
    if asked and (asked / "gradebook.csv").exists():
        raise ValueError(f"{asked} already holds a gradebook: name another --output")
    endings = itertools.chain([""], (f"-{n}" for n in itertools.count(2)))
    folders = (root / "_grades" / f"hw{assignment.number}{ending}" for ending in endings)
    return asked or next(folder for folder in folders if not folder.exists())


def _job(assignment: Assignment, submission: Submission) -> Job:
    blocks = [block for block in assignment.blocks if isinstance(block, Cell)]
    given = {"".join(b.code.split()) for b in blocks if b.options["role"] == "given"}
    cells = [cell.source for cell in submission.cells if cell.kind == "code"]
    unchanged = {i for i, cell in enumerate(cells) if "".join(cell.split()) in given}
    return Job(cells, unchanged, submission.modules, list(assignment.questions.values()))


def _grade_one(assignment: Assignment, seed: int, submission: Submission, limits: Limits) -> Graded:
    graded = Graded(submission)
    expected = made_for(assignment, seed)
    stamp = expected | submission.made_for
    if stamp["assignment"] != assignment.name:
        submission.problem = "wrong assignment", f"This notebook is for {stamp['assignment']}."
    if submission.problem:
        return graded
    try:
        graded.marks, failures = run_job(_job(assignment, submission), limits)
    except OSError as error:
        submission.problem = "not run", f"Sorry: {error}."
        return graded
    graded.answers = written.collect(assignment, submission.cells)
    if stamp["variant"] != expected["variant"]:
        graded.notes.append("Made with another course seed.")
    for name, (status, _) in graded.marks.items():
        graded.total += assignment.questions[name].points * (status == "passed")
        graded.notes += [f"{name}: {status}."] * (status not in ("passed", "wrong", "not done"))
    graded.notes += [f"{name}: no answer found." for name, a in graded.answers.items() if not a]
    graded.notes += failures[:MOST_NOTES]
    if len(failures) > MOST_NOTES:
        graded.notes.append(f"{len(failures) - MOST_NOTES} more statements failed.")
    if submission.unused:
        graded.notes.append(f"Not read: {', '.join(submission.unused[:MOST_NOTES])}.")
    return graded


def _grade_all(
    assignment: Assignment, seed: int, found: list[Submission], limits: Limits
) -> list[Graded]:
    graded: list[Graded] = []
    with (
        ready_to_run(torch=bool(NEED_TORCH & assignment.questions.keys())),
        ThreadPoolExecutor(workers()) as pool,
        progress(len(found), "notebook", lambda: len(graded)),
    ):
        graded += pool.map(lambda one: _grade_one(assignment, seed, one, limits), found)
    return graded


def _write_upload(path: Path, roster: Roster, column: str, rows: list[Row], out_of: float) -> None:
    finals = {row.student: row.final for row in rows if row.student and row.final is not None}
    header, *table = roster.upload(column, finals, out_of)
    text = csv_text(header, ([as_text(c) if c[:1] != " " else c for c in row] for row in table))
    write_atomically(path, text)
    most = roster.out_of(column) or out_of
    scaled = f", scaled from {out_of:g} to {most:g} points" * (most != out_of)
    print(f"{len(finals)} of {len(roster.students)} have a final mark for {column}{scaled}: {path}")
    if unmatched := [row.name for row in rows if not row.student]:
        print(f"Not matched to anyone, so not uploaded: {as_text(', '.join(unmatched))}")


def grade(
    root: Path,
    export: Path,
    wanted: str | None,
    output: Path | None,
    limits: Limits,
    *,
    roster: Path | None = None,
    column: str | None = None,
    due: datetime | None = None,
) -> Path:
    seed = read_course(root).seed
    found = submissions.find(export)
    assignment = read(root, _choose(names_in(root), found, wanted), seed)
    output = _output_folder(root, assignment, output)
    short = f"hw{assignment.number}"
    # All that can be refused is read before the long work begins.
    sheet = WrittenMarks(output.resolve().parent / f"{short}-written.csv")
    enrolled = Roster(roster) if roster else None
    if enrolled:
        enrolled.out_of(column := enrolled.column_for(column, short))
    elif column:
        raise ValueError("--column names a column of the roster: pass --roster too")
    if due and not any(submission.sender.time for submission in found):
        raise ValueError(
            "--due needs the times that Blackboard and Gradescope give: these have none"
        )

    rows = gradebook.rows_of(_grade_all(assignment, seed, found, limits), enrolled, due)
    sheet.reload()  # in case marking went on meanwhile
    statuses = gradebook.write(output, rows, assignment, sheet)
    print(
        ", ".join(f"{n} {status}" for status, n in statuses.items())
        + f": {output / 'gradebook.csv'}"
    )
    if assignment.written:
        sheet.save()
    if waiting := statuses["graded"] - sum(row.final is not None for row in rows):
        print(f"Students still to mark by hand: {waiting}. Fill in {sheet.path}, and grade again.")
    if enrolled and column:
        _write_upload(output / "upload.csv", enrolled, column, rows, assignment.points)
    return output
