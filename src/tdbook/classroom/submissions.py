"""Finding and reading the notebooks in a learning platform's export."""

import json
from collections import defaultdict
from dataclasses import dataclass, field, replace
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

from tdbook.classroom.platforms.files import File, files_in
from tdbook.classroom.platforms.senders import Sender, Senders


class NotebookCell(NamedTuple):
    kind: str
    source: str
    written: str | None  # the question whose answer the handout made this cell for


@dataclass
class Submission:
    file: str
    problem: tuple[str, str] | None = None  # a status and its reason, if it cannot be graded
    cells: list[NotebookCell] = field(default_factory=list)
    made_for: dict[str, Any] = field(default_factory=dict)  # the assignment and the course seed
    sender: Sender = Sender("")
    modules: dict[str, bytes] = field(default_factory=dict)  # the sender's own Python files
    unused: list[str] = field(default_factory=list)  # and their other files


def _cell(cell: dict[str, Any]) -> NotebookCell:
    stamp = (cell.get("metadata") or {}).get("tdbook") or {}
    source = "".join(cell["source"]).replace("\r\n", "\n")
    return NotebookCell(cell["cell_type"], source, stamp.get("written"))


def _read(file: File) -> Submission:
    submission = Submission("/".join(file.parts), file.problem)
    if not file.problem:
        try:
            notebook = json.loads(file.content)
            submission.cells = list(map(_cell, notebook["cells"]))
            submission.made_for = dict(notebook.get("metadata", {}).get("tdbook", {}))
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            submission.problem = "corrupt", f"The file is not a readable notebook ({error})."
    return submission


def _is_receipt(file: File, sender: Sender) -> bool:
    return sender.platform == "Blackboard" and file.parts[-1].endswith(f"{sender.time:%M-%S}.txt")


def find(path: Path) -> list[Submission]:
    """One submission for each notebook and sender, and one for each sender who sent none."""
    files = []
    notebooks = {}
    for file in files_in(path):
        if file.suffix == ".ipynb":
            notebooks[file.parts] = _read(file)
            file = file._replace(content=b"")
        files.append(file)
    if not notebooks:
        raise ValueError(f"{path} holds no .ipynb files")
    senders = Senders(files, zipped=path.is_file())
    found = [
        replace(notebooks[file.parts], sender=sender, modules={}, unused=[])
        for file in files
        for sender in senders.of(file)
        if file.parts in notebooks
    ]
    by_label = defaultdict(list)
    for submission in found:
        by_label[submission.sender.label].append(submission)
    for file in (file for file in files if file.parts not in notebooks):
        for sender in senders.of(file):
            folders = accumulate(sender.label.split("/"), "{}/{}".format)  # or a folder above
            owners = next((by_label[label] for label in folders if label in by_label), None)
            if owners is None:
                problem = file.problem or ("no notebook", "No .ipynb file came.")
                found.append(Submission("/".join(file.parts), problem, sender=sender))
                by_label[sender.label] = found[-1:]
            for owner in owners or ():
                if file.suffix == ".py" and not file.problem:
                    owner.modules[senders.own_name(file)] = file.content
                elif not _is_receipt(file, sender):
                    owner.unused.append(senders.own_name(file))
    return sorted(found, key=lambda one: (one.sender.label.casefold(), one.file))
