"""From graded notebooks to one row, and one page of feedback, for each student."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from tdbook._core.files import write_atomically
from tdbook.classroom.assignment import Assignment
from tdbook.classroom.platforms.roster import Roster, Student
from tdbook.classroom.practice import Verdict
from tdbook.classroom.sheets import WrittenMarks, printable, write_sheet
from tdbook.classroom.submissions import Submission


@dataclass
class Graded:
    submission: Submission
    marks: dict[str, Verdict] = field(default_factory=dict)
    total: float = 0
    answers: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


@dataclass
class Row:
    name: str
    student: Student | None
    graded: Graded | None
    notes: list[str]
    late: bool = False
    final: float | None = None


def _that_counts(attempts: list[Graded]) -> tuple[Graded, list[str]]:
    """The latest that can be graded, or if the platform gives no times, the best."""

    def rank(one: Graded) -> tuple:
        sender = one.submission.sender
        written = sum(map(len, one.answers.values()))
        time = sender.time.timestamp() if sender.time else 0
        return not one.submission.problem, time, one.total, sender.serial, written

    chosen = max(attempts, key=rank)
    others = [one.submission.file for one in attempts if one is not chosen]
    return chosen, [f"Also sent, and not counted: {', '.join(others)}."] * bool(others)


def rows_of(graded: Sequence[Graded], roster: Roster | None, due: datetime | None) -> list[Row]:
    matches = roster.match(one.submission.sender for one in graded) if roster else {}
    attempts: dict[Student | str, list[Graded]] = defaultdict(list)
    for one in graded:
        match = matches.get(label := one.submission.sender.label)
        attempts[match if isinstance(match, Student) else label].append(one)
    unmatched = [label for label in attempts if isinstance(label, str)]
    rows = []
    for who in [*(roster.students if roster else ()), *unmatched]:
        student = who if isinstance(who, Student) else None
        row = Row(student.name if student else str(who), student, None, [])
        if who in attempts:
            row.graded, row.notes = _that_counts(attempts[who])
            sender = row.graded.submission.sender
            row.late = sender.late or bool(roster and student and roster.is_late(student))
            if due and sender.time:
                row.late = sender.time.timestamp() > due.timestamp()
        elif unmatched:
            row.notes.append("One of the unmatched files may be theirs.")
        if roster and not student:
            row.notes.insert(0, f"Not matched. {matches[row.name]}")
        rows.append(row)
    return rows


def _marked(
    row: Row, assignment: Assignment, sheet: WrittenMarks
) -> tuple[dict[str, str], list[str]]:
    """A graded row's cells and its lines of feedback. Sets its final mark, if all is marked."""
    assert row.graded
    graded = row.graded
    cells = {}
    lines = []
    written = []
    for name, question in assignment.questions.items():
        status, message = graded.marks[name]
        cells[name] = f"{question.points * (status == 'passed'):g}"
        lines.append(f"{name}: {cells[name]} of {question.points:g}, {status}. {message}".strip())
    for asked in assignment.written.values():
        cells[asked.name] = answer = graded.answers[asked.name]
        sender = graded.submission.sender.label
        number = row.student.id if row.student else ""
        mark, entry = sheet.enter(sender, row.name, number, asked, answer)
        row.notes += [f"{asked.name}: {entry['note']}"] if entry.get("note") else []
        written.append(mark)
        earned = "not marked yet" if mark is None else f"{mark:g} of {asked.points:g}"
        lines.append(f"{asked.name}: {earned}. {entry.get('comment', '')}".strip())
    cells["total"] = f"{graded.total:g}"
    possible = sum(question.points for question in assignment.questions.values())
    lines += ["", f"Total: {graded.total:g} of {possible:g}, without the written answers."]
    if None not in written:
        row.final = graded.total + sum(filter(None, written))
        cells["final"] = f"{row.final:g}"
        lines.append(f"Final: {row.final:g} of {assignment.points:g}.")
    return cells, lines + graded.notes


def write(
    output: Path, rows: Sequence[Row], assignment: Assignment, sheet: WrittenMarks
) -> Counter:
    """Write the gradebook and the feedback, and count each status."""
    written = [question.name for question in assignment.written.values()]
    header = ["student", "id", "file", "status", "late", "total", "out_of", *assignment.questions]
    header += ["final", "final_out_of", "notes", *written, "feedback"]
    possible = sum(question.points for question in assignment.questions.values())
    table = []
    statuses = Counter[str]()
    used = Counter[str]()
    for row in rows:
        submission = (
            row.graded.submission if row.graded else Submission("", ("missing", "Nothing came."))
        )
        status, reason = submission.problem or ("graded", "")
        cells, lines = (
            ({}, [f"Not graded. {reason}"]) if reason else _marked(row, assignment, sheet)
        )
        name = re.sub(r"[^\w ]+", "_", row.name)[:50]
        used[name.casefold()] += 1
        repeat = used[name.casefold()]
        feedback = f"feedback/{name}{f' ({repeat})' if repeat > 1 else ''}.txt"
        heading = f"Assignment {assignment.name}, file {submission.file or 'none'}"
        write_atomically(output / feedback, printable("\n".join([heading, "", *lines, ""])))
        cells |= {
            "student": row.name,
            "id": row.student.id if row.student else "",
            "file": submission.file,
            "status": status,
            "late": "late" * row.late,
            "out_of": f"{possible:g}",
            "final_out_of": f"{assignment.points:g}",
            "notes": " ".join([reason, *row.notes, *(row.graded.notes if row.graded else ())]),
            "feedback": feedback,
        }
        table.append([cells.get(column, "") for column in header])
        statuses[status] += 1
    write_sheet(output / "gradebook.csv", header, table)
    return statuses
