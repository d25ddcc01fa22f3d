"""Reading files as people save them, and writing them so that a crash leaves the old one whole."""

import contextlib
import csv
import io
import math
import uuid
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A file to write, which takes the place of `path` only once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}.partial")
    try:
        yield partial
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        partial.unlink(missing_ok=True)


def write_atomically(path: Path, content: str | bytes) -> None:
    with replacing(path) as partial:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)


def read_text(path: Path) -> str:
    """A text file with any line endings, and with or without a byte-order mark."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text: save it again as UTF-8") from None


def read_table(path: Path) -> tuple[list[str], dict[int, list[str]]]:
    """A CSV file's header, and by line number, its rows that are not blank."""
    reader = csv.reader(io.StringIO(read_text(path)), skipinitialspace=True)
    lines = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
    rows = {line: row for line, row in lines if any(row)}
    header = rows.pop(min(rows)) if rows else []
    return header, {line: row + [""] * (len(header) - len(row)) for line, row in rows.items()}


def read_rows(path: Path, columns: Iterable[str]) -> dict[int, dict[str, str]]:
    """Each row by its columns' names in lower case, which must include `columns`."""
    header, rows = read_table(path)
    header = [name.lower() for name in header]
    for column in columns:
        if header.count(column) != 1:
            raise ValueError(
                f"{path} needs one column {column!r}: its first row must name the columns, "
                "with commas between them (not semicolons or tabs)"
            )
    for line, row in rows.items():
        if any(row[len(header) :]):
            raise ValueError(f"{path}, line {line}: more cells than the header has")
    return {line: dict(zip(header, row, strict=False)) for line, row in rows.items()}


def read_numbers(cell: str, what: str, count: int | None = None) -> tuple[float, ...]:
    """The finite numbers in a CSV file's cell, with spaces between them."""
    try:
        numbers = tuple(map(float, cell.split()))
    except ValueError:
        numbers = (math.nan,)
    if not all(map(math.isfinite, numbers)) or count not in (None, len(numbers)):
        raise ValueError(f"{what} must be a plain number like -1234.5, got {cell[:60]!r}")
    return numbers


def csv_text(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([header, *rows])
    return text.getvalue()
