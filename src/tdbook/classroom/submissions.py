"""Finding and reading the notebooks in a learning platform's export."""

import json
import re
import unicodedata
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path
from typing import Any

MAX_MEGABYTES = 50
INTERPRETATION = "Your interpretation:"
_STUDENT_PATTERNS = (
    r"(.+_\d+)_assignsubmission_file",  # Moodle
    r".+_([^_]+)_attempt_\d{4}-",  # Blackboard
    r"([^_]+)(?:_LATE)?(_\d+)_\d+_",  # Canvas
)


@dataclass
class Submission:
    student: str
    file: str
    problem: tuple[str, str] | None = None  # a status and its reason, if it cannot be graded
    cells: list[str] = field(default_factory=list)
    interpretation: str = ""
    made_for: dict[str, Any] = field(default_factory=dict)  # the assignment and the course seed


def _student(relative: Path) -> str:
    """The platform's name for the student, else their folder, else the file's own name."""
    parts = [unicodedata.normalize("NFC", part) for part in relative.parts]
    for pattern in _STUDENT_PATTERNS:
        for part in parts:
            if match := re.match(pattern, part):
                return "".join(match.groups())
    return "/".join(parts[:-1]) or Path(parts[0]).stem


def _read(path: Path, submission: Submission) -> None:
    if path.stat().st_size > MAX_MEGABYTES * 1e6:
        submission.problem = "too large", f"The file is over {MAX_MEGABYTES} MB: clear its outputs."
        return
    notebook = json.loads(path.read_bytes())
    for cell in notebook["cells"]:
        source = "".join(cell["source"]).replace("\r\n", "\n")
        if cell["cell_type"] == "code":
            submission.cells.append(source)
        elif INTERPRETATION in source:
            submission.interpretation += source.partition(INTERPRETATION)[2].lstrip("*").strip()
    submission.made_for = dict(notebook.get("metadata", {}).get("tdbook", {}))


def find(folder: Path) -> list[Submission]:
    """One submission for each notebook, and one for each student who sent none."""
    if not folder.is_dir():
        raise ValueError(f"{folder} is not a folder: unzip the export, and name the folder")
    paths = [path.relative_to(folder) for path in sorted(folder.rglob("*")) if path.is_file()]
    paths = [p for p in paths if not any(part.startswith((".", "__")) for part in p.parts)]
    found = []
    for path in (path for path in paths if path.suffix.lower() == ".ipynb"):
        found.append(Submission(_student(path), path.as_posix()))
        try:
            _read(folder / path, found[-1])
        except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            found[-1].problem = "corrupt", f"The file is not a readable notebook ({error})."
    if not found:
        raise ValueError(f"{folder} holds no .ipynb files")
    students = {submission.student for submission in found}
    for path in paths:
        student = _student(path)
        if students.isdisjoint(accumulate(student.split("/"), "{}/{}".format)):  # or a folder above
            students.add(student)
            found.append(
                Submission(student, path.as_posix(), ("no notebook", "No .ipynb file came."))
            )
    return sorted(found, key=lambda submission: (submission.student.casefold(), submission.file))
