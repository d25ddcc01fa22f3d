"""The files that an instructor opens in a spreadsheet, and the one that they fill in."""

import math
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from tdbook._core.files import csv_text, read_rows, write_atomically
from tdbook._core.fingerprints import digest
from tdbook.classroom.assignment import Written

LONGEST_CELL = 30_000  # Excel's limit is 32,767
COLUMNS = (
    "student",
    "id",
    "question",
    "answer",
    "mark",
    "out_of",
    "comment",
    "rubric",
    "note",
    "key",
)
CHANGED = "The answer has changed since it was marked. Check the mark, and clear this note."


def printable(text: str) -> str:
    """Without control characters, which could rewrite a terminal that shows the file."""
    return "".join(c if c.isprintable() or c == "\n" else " " for c in text)


def as_text(text: str) -> str:
    """A spreadsheet would run a cell that begins like a formula."""
    clean = " ".join(printable(text).split())[:LONGEST_CELL]
    return f"'{clean}" if re.match(r"[=+@-].", clean) else clean


def write_sheet(path: Path, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    text = csv_text(header, ([as_text(cell) for cell in row] for row in rows))
    write_atomically(path, text.encode("utf-8-sig"))


def _letters(text: str) -> str:
    return re.sub(r"[^a-zA-Z0-9]", "", text)


class WrittenMarks:
    """One row for each written answer. The instructor's marks, comments and columns are kept."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.rows: dict[str, dict[str, str]] = {}
        self.entered: dict[str, float] = {}
        self.reload()

    def reload(self) -> None:
        rows = read_rows(self.path, ("key", "mark", "out_of")) if self.path.exists() else {}
        self.rows = {}
        self.entered = {}
        for line, row in rows.items():
            where = f"{self.path}, line {line}"
            key = row["key"].lower()
            if not key or key in self.rows:
                raise ValueError(f"{where}: each row needs its own key, as the grader wrote it")
            self.rows[key] = row
            if row["mark"]:
                self.entered[key] = self._mark(row, where)

    @staticmethod
    def _mark(row: dict[str, str], where: str) -> float:
        try:
            mark, most = (float(row[name].replace(",", ".")) for name in ("mark", "out_of"))
        except ValueError:
            mark = most = math.nan
        if not 0 <= mark <= most:
            raise ValueError(
                f"{where}: mark must be from 0 to {row['out_of']}, got {row['mark']!r}"
            )
        return mark

    def enter(
        self, sender: str, student: str, number: str, question: Written, answer: str
    ) -> tuple[float | None, dict[str, str]]:
        """Add or refresh an answer's row. Gives its mark, if one stands, and the row."""
        key = f"k{digest(sender, question.name)[:12]}"  # text, so that no spreadsheet rounds it
        row = self.rows.setdefault(key, dict.fromkeys(COLUMNS, ""))
        if key in self.entered and _letters(row.get("answer", "")) != _letters(as_text(answer)):
            row["note"] = CHANGED
        row |= dict(student=student, id=number, question=question.name, answer=answer, key=key)
        row |= dict(out_of=f"{question.points:g}", rubric=question.rubric)
        return None if row.get("note") == CHANGED else self.entered.get(key), row

    def save(self) -> None:
        header = list(
            dict.fromkeys([*COLUMNS, *(name for row in self.rows.values() for name in row)])
        )
        rows = sorted(self.rows.values(), key=lambda row: row.get("question", ""))
        write_sheet(self.path, header, ([row.get(name, "") for name in header] for row in rows))
