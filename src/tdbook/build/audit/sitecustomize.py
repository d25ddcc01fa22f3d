"""Logs what a notebook's kernel reads, and what every Python that it starts reads.

Python runs a module of this name when it starts, so putting this folder on PYTHONPATH reaches
joblib's workers too. Each line of the log is [what, name]; `tdbook.build.inputs` reads it.
"""

import json
import os
import sys
from pathlib import Path
from typing import Any

LOG = "TDBOOK_AUDIT"
# Libraries run these to ask about the machine.
HARMLESS = {"lscpu", "sysctl", "uname", "ldconfig", "fc-list", "system_profiler", "wmic", "ver"}
_SHELLS = {"os.system", "os.forkpty", "os.spawn", "os.startfile"}
_FILES = {"open", "sqlite3.connect", "os.listdir", "os.scandir"}
_WATCHED = {*_FILES, *_SHELLS, "subprocess.Popen", "os.exec", "os.posix_spawn", "socket.connect"}
_STANDARD = (str(Path(os.__file__).parent), "<frozen")
_seen: set[tuple[str, str]] = set()


def _caller(depth: int) -> str:
    return sys._getframe(depth + 1).f_code.co_filename


def _asked_by_the_book() -> bool:
    """Whether the nearest caller outside the standard library is a cell or the book's own file."""
    depth = 2
    while "-packages" not in (file := _caller(depth)) and file.startswith(_STANDARD):
        if sys._getframe(depth).f_back is None:
            return False
        depth += 1
    return "-packages" not in file and not Path(file).is_relative_to(Path(__file__).parents[2])


def _program(name: Any, variables: Any) -> tuple[str, str] | None:
    program = Path(os.fsdecode(name))
    audited = program.name.startswith("python") and (variables is None or LOG in variables)
    return None if audited or program.name in HARMLESS else ("unseen", f"runs {program.name}")


def _dependency(event: str, arguments: tuple[Any, ...]) -> tuple[str, str] | None:
    if event in _FILES:
        if isinstance(arguments[0], int) or "importlib" in _caller(2) and "dir" in event:
            return None
        path = str(Path(os.fsdecode(arguments[0] or ".")).absolute())
        replaced = event == "open" and arguments[2] & (os.O_TRUNC | os.O_EXCL)
        return "written" if replaced else "read", path
    if event == "subprocess.Popen":
        return _program(arguments[0] or arguments[1][0], arguments[3])
    if event in ("os.exec", "os.posix_spawn"):
        return _program(arguments[0], arguments[2])
    if event in _SHELLS:
        return "unseen", "runs a command"
    if event == "socket.connect" and isinstance(arguments[1], tuple):
        return "unseen", "uses the network"
    return None


def start() -> None:
    log = os.open(os.environ[LOG], os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    read_variable = type(os.environ).__getitem__

    def note(dependency: tuple[str, str] | None) -> None:
        if dependency and dependency not in _seen:
            _seen.add(dependency)
            os.write(log, f"{json.dumps(dependency)}\n".encode())

    def noted_variable(variables: Any, name: Any) -> Any:
        if _asked_by_the_book():
            note(("variable", os.fsdecode(name)))
        return read_variable(variables, name)

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event in _WATCHED:
            note(_dependency(event, arguments))

    type(os.environ).__getitem__ = noted_variable  # type: ignore[method-assign]
    sys.addaudithook(audit)


if LOG in os.environ:
    start()
