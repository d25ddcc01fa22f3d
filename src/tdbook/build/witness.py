"""Runs inside a notebook's kernel, and reports what the notebook read and what it recorded."""

import json
import os
import sys
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tdbook.fingerprints import LIBRARY, file_digest

_ROOT, _STARTED = Path.cwd().resolve(), time.time()
_opened: set[str] = set()


def _note(event: str, arguments: tuple[Any, ...]) -> None:
    by_name = event == "open" and isinstance(arguments[0], str | os.PathLike)
    if by_name and not arguments[2] & (os.O_WRONLY | os.O_RDWR):
        _opened.add(os.fspath(arguments[0]))


def start() -> None:
    sys.addaudithook(_note)


def _label(path: Path) -> str | None:
    """A name that survives moving the book, or None for a file that is not the project's."""
    if "__pycache__" in path.parts or path.is_dir():
        return None
    if path.is_relative_to(LIBRARY):
        return f"library:{path.relative_to(LIBRARY).as_posix()}"
    generated = (Path(sys.prefix).resolve(), _ROOT / "_build", _ROOT / ".conda")
    if path.is_relative_to(_ROOT) and not any(map(path.is_relative_to, generated)):
        return f"book:{path.relative_to(_ROOT).as_posix()}"
    return None


def _imported() -> set[str]:
    # Read from __dict__, since a lazy module would load itself to answer getattr.
    files = (getattr(m, "__dict__", {}).get("__file__") for m in list(sys.modules.values()))
    return {f for f in files if isinstance(f, str) and f.endswith(".py") and Path(f).is_absolute()}


def report() -> None:
    inputs = {}
    for name in _opened | _imported():
        path = Path(name).resolve()
        if label := _label(path):
            edited = path.exists() and _STARTED < path.stat().st_mtime <= time.time()
            inputs[label] = "edited during the run" if edited else file_digest(path)
    recording = sys.modules.get("tdbook.book.recording")
    entries = [asdict(entry) for entry in recording.ledger.entries.values()] if recording else []
    print(json.dumps({"inputs": inputs, "entries": entries}))
