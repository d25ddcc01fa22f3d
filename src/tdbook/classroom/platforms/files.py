"""The files of an export, whether it is a zip, a folder or one notebook. Nothing is unpacked."""

import io
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

MAX_MEGABYTES = 50
DEEPEST_ZIP = 2  # a student's zip, inside the platform's
_READ = (".ipynb", ".py", ".zip", ".yml", ".txt")
_UNREADABLE = (OSError, zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, ValueError)


class File(NamedTuple):
    parts: tuple[str, ...]  # of its path, with any zip as a folder
    content: bytes = b""
    problem: tuple[str, str] | None = None  # a status and its reason

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.parts[-1]).suffix.lower()


def _file(
    parts: tuple[str, ...], size: int, read: Callable[[], bytes], depth: int
) -> Iterator[File]:
    if any(part.startswith((".", "__")) for part in parts):
        return
    file = File(tuple(unicodedata.normalize("NFC", part) for part in parts))
    try:
        if file.suffix not in _READ:
            yield file
        elif size > MAX_MEGABYTES * 1e6:
            yield file._replace(problem=("too large", f"The file is over {MAX_MEGABYTES} MB."))
        elif file.suffix == ".zip" and depth < DEEPEST_ZIP:
            yield from list(_zipped(io.BytesIO(read()), file.parts, depth + 1)) or [file]
        else:
            yield file._replace(content=read())
    except _UNREADABLE as error:
        yield file._replace(problem=("corrupt", f"The file cannot be read ({error})."))


def _name(entry: zipfile.ZipInfo) -> str:
    """macOS writes UTF-8 names without the flag that says so."""
    try:
        return entry.filename.encode("cp437").decode()
    except UnicodeError:
        return entry.filename


def _zipped(source: Any, folder: tuple[str, ...], depth: int) -> Iterator[File]:
    with zipfile.ZipFile(source) as archive:
        for entry in sorted(archive.infolist(), key=_name):
            if not entry.is_dir():
                parts = (*folder, *PurePosixPath(_name(entry).replace("\\", "/")).parts)
                yield from _file(parts, entry.file_size, partial(archive.read, entry), depth)


def files_in(path: Path) -> Iterator[File]:
    if path.is_dir():
        for found in filter(Path.is_file, sorted(path.rglob("*"))):
            yield from _file(
                found.relative_to(path).parts, found.stat().st_size, found.read_bytes, 0
            )
    elif not path.exists():
        raise ValueError(f"there is no {path}")
    elif path.suffix.lower() == ".ipynb":
        yield from _file((path.name,), path.stat().st_size, path.read_bytes, 0)
    elif zipfile.is_zipfile(path):
        yield from _zipped(path, (), 1)
    else:
        raise ValueError(f"{path} is not a folder, a notebook or a whole zip file")
