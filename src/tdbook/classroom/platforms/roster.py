"""The platform's list of students: finding a sender in it, and writing marks to import."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from tdbook._core.files import read_table
from tdbook.classroom.platforms.senders import Sender

_CANVAS_COLUMNS = (
    *("student", "lastname", "firstname", "id", "sis user id", "sis login id"),
    *("integration id", "root account", "section"),
)
_WORKSHEET_COLUMNS = ("identifier", "full name", "last modified (grade)")
_ID_COLUMNS = (
    *("id", "identifier", "username", "id number", "student id", "sid"),
    *("sis user id", "sis login id", "email address", "email"),
)
_NAME_COLUMNS = ("student", "full name", "name")
_FIRST = ("first name", "firstname")
_LAST = ("last name", "lastname", "surname")


@dataclass(frozen=True)
class Student:
    name: str
    id: str
    line: int


def _squashed(name: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFC", name).casefold())


def _spellings(name: str) -> set[str]:
    """With the surname first, and with it last."""
    last, comma, first = name.partition(",")
    if not comma:
        first, _, last = name.rpartition(" ")
    return {_squashed(first + last), _squashed(last + first)} - {""}


class Roster:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.header, self.rows = read_table(path)
        self.columns = [name.casefold() for name in self.header]
        self.id_columns = [name for name in _ID_COLUMNS if name in self.columns]
        if not self.id_columns:
            raise ValueError(
                f"{path} has no column of ids ({', '.join(_ID_COLUMNS)}): its first row must name "
                "the columns in English, with commas between them (not semicolons or tabs)"
            )
        self.is_canvas = any(
            {name, "id", "section"} <= set(self.columns) for name in ("student", "lastname")
        )
        self.is_worksheet = {"grade", *_WORKSHEET_COLUMNS} - {"full name"} <= set(self.columns)
        self.students: list[Student] = []
        self.by_id: dict[str, set[Student]] = defaultdict(set)
        self.by_name: dict[str, set[Student]] = defaultdict(set)
        for line in self.rows:
            self._enrol(line)
        if not self.students:
            raise ValueError(f"{path} lists no students")

    def cell(self, line: int, *columns: str) -> str:
        """The first of these that is there and not blank."""
        found = (self.rows[line][self.columns.index(c)] for c in columns if c in self.columns)
        return next(filter(None, found), "")

    def _enrol(self, line: int) -> None:
        given = self.cell(line, *_FIRST)
        family = self.cell(line, *_LAST)
        name = self.cell(line, *_NAME_COLUMNS) or ", ".join(filter(None, (family, given)))
        main = self.cell(line, *self.id_columns)
        if name in ("Points Possible", "Student, Test") or self.is_canvas and not (name or main):
            return
        if not main or re.fullmatch(r"\d[.,]\d+E\+\d+|\d+[.,]0+", main, re.I):
            raise ValueError(
                f"{self.path}, line {line}: {name or 'this student'} has the id {main!r}. If a "
                "spreadsheet changed it, use the platform's export as it came"
            )
        if any(student.id == main for student in self.by_id.get(main.casefold(), ())):
            raise ValueError(f"{self.path}, line {line}: the id {main} is listed twice")
        self.students.append(student := Student(name or main, main, line))
        for known in filter(None, (self.cell(line, column) for column in self.id_columns)):
            self.by_id[known.casefold()].add(student)
        for spelling in _spellings(name):
            self.by_name[spelling].add(student)

    def _candidates(self, sender: Sender) -> tuple[set[Student], str]:
        """Who it may be, and what to say if that is nobody."""
        by_name = self.by_name.get(_squashed(sender.name), set())
        nobody = "Nobody in the roster fits."
        if sender.platform == "Canvas" and self.is_canvas:
            if sender.ids[0].startswith("anon_"):
                return set(), "Canvas hid the name: download again once anonymous grading is over."
            numbered = {s for s in self.by_id.get(sender.ids[0], ()) if s.id == sender.ids[0]}
            for student in numbered - by_name:
                nobody = f"It has the id of {student.name}, but another name. Is it a group's?"
            return numbered & by_name, nobody
        if sender.platform == "Moodle" and self.is_worksheet:
            return self.by_id.get(f"participant {sender.ids[0]}", set()), nobody
        if sender.platform in ("Canvas", "Moodle"):  # whose ids this roster does not have
            return by_name, nobody
        names = sender.ids or re.sub(r"(?i)\bhw\d+[ _-]+|[ _-]+hw\d+\b", "", sender.label).split(
            "/"
        )
        found = [self.by_id.get(name.casefold(), set()) for name in names]
        found += [self.by_name.get(_squashed(name), set()) for name in names if not sender.ids]
        return set().union(*found), nobody

    def match(self, senders: Iterable[Sender]) -> dict[str, Student | str]:
        """For each sender's label, the one student who it must be, or else why that is unsure."""
        found: dict[str, Student | str] = {}
        accounts: dict[Student, set[str]] = defaultdict(set)
        for sender in senders:
            students, nobody = self._candidates(sender)
            names = " or ".join(sorted(f"{student.name} ({student.id})" for student in students))
            found[sender.label] = f"It may be from {names}." if students else nobody
            if len(students) == 1:
                (found[sender.label],) = (student,) = students
                accounts[student] |= {sender.label} if sender.platform else set()
        for student, labels in accounts.items():
            if len(labels) > 1:
                found |= dict.fromkeys(labels, f"Several accounts fit {student.name}.")
        return found

    def is_late(self, student: Student) -> bool:
        return self.is_worksheet and bool(re.search(r"\blate\b", self.cell(student.line, "status")))

    def column_for(self, wanted: str | None, usual: str) -> str:
        """The gradebook's column that is meant, or a name for a new one."""
        if self.is_worksheet:
            return self.header[self.columns.index("grade")]
        if wanted is None:
            titled = [name for name in self.header if re.fullmatch(rf"(?i){usual} \(\d+\)", name)]
            return titled[0] if len(titled) == 1 else usual
        fitting = [name for name in self.header if name.casefold().startswith(wanted.casefold())]
        fitting = [n for n in fitting if re.fullmatch(r"( [(\[].*)?", n[len(wanted) :])]
        if len(fitting) != 1:
            raise ValueError(f"--column {wanted!r} must name one of {self.path}'s: {self.header}")
        return fitting[0]

    def _points_row(self) -> int | None:
        return next((n for n, row in self.rows.items() if row[0] == "Points Possible"), None)

    def out_of(self, column: str) -> float | None:
        """The most that the platform allows in a column, if the roster says."""
        if blackboard := re.search(r"\[Total Pts: (?:up to )?(\d+(?:\.\d+)?)", column):
            return float(blackboard[1])
        line = self.students[0].line if self.is_worksheet else self._points_row()
        text = (
            self.cell(line, "maximum grade" if self.is_worksheet else column.casefold())
            if line
            else ""
        )
        try:
            return float(text.replace(",", ".")) if text else None
        except ValueError:
            raise ValueError(f"{self.path}: {column} is out of {text!r}, not a number") from None

    def upload(self, column: str, marks: Mapping[Student, float], out_of: float) -> list[list[str]]:
        """Only students with a mark have a row, since a blank would erase what the platform has."""
        wanted: tuple[str, ...] = (*_NAME_COLUMNS, *_LAST, *_FIRST, *_ID_COLUMNS)
        if self.is_canvas or self.is_worksheet:
            wanted = _CANVAS_COLUMNS if self.is_canvas else _WORKSHEET_COLUMNS
        kept = [self.columns.index(name) for name in wanted if name in self.columns]
        most = self.out_of(column) or out_of
        rows = [[*(self.header[i] for i in kept), column]]
        if self.is_canvas:
            rows.append(["    Points Possible", *[""] * (len(kept) - 1), f"{most:g}"])
        for student, mark in marks.items():
            scaled = round(mark * most / out_of, 2)
            rows.append([*(self.rows[student.line][i] for i in kept), f"{scaled:g}"])
        return rows
