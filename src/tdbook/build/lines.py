"""A page as lines of Quarto's Markdown, from a .qmd with its includes or from a notebook."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from tdbook._core.files import read_text
from tdbook.build.errors import BuildError

_INCLUDE = re.compile(r"""\s*\{\{< +include +["']?(.+?)["']? +>\}\}\s*""")
_FENCE = "`" * 8  # longer than any inside a cell
_OPTIONS_IN_METADATA = ("eval", "error", "echo", "include")


class Line(NamedTuple):
    text: str
    file: str
    place: str  # as a message gives it


def _with_includes(root: Path, paths: tuple[Path, ...]) -> Iterator[Line]:
    """The last of `paths`, each of which includes the next. Includes are relative to the first."""
    file = paths[-1].relative_to(root).as_posix()
    for number, text in enumerate(read_text(paths[-1]).split("\n"), 1):
        place = f"{file}:{number}"
        if not (include := _INCLUDE.fullmatch(text)):
            yield Line(text, file, place)
            continue
        folder = root if include[1].startswith("/") else paths[0].parent
        inner = Path(os.path.normpath(folder / include[1].lstrip("/")))
        if not inner.is_file() or not inner.is_relative_to(root):
            raise BuildError(f"{place}: the book has no file {include[1]} to include")
        if inner in paths:
            raise BuildError(f"{place}: {include[1]} includes itself")
        yield from _with_includes(root, (*paths, inner))


def _of_notebook(root: Path, file: str) -> Iterator[Line]:
    try:
        cells = json.loads(read_text(root / file))["cells"]
        sources = [(cell["cell_type"], "".join(cell["source"]), cell["metadata"]) for cell in cells]
    except (ValueError, KeyError, TypeError) as error:
        raise BuildError(f"{file} is not a Jupyter notebook ({error})") from None
    for number, (kind, source, metadata) in enumerate(sources, 1):
        texts = source.split("\n")
        if kind == "code":
            given = (key for key in _OPTIONS_IN_METADATA if key in metadata)
            options = [f"#| {key}: {json.dumps(metadata[key])}" for key in given]
            texts = [_FENCE + "{python}", *options, *texts, _FENCE]
        yield from (Line(text, file, f"{file}, cell {number}") for text in [*texts, ""])


def read_page(root: Path, path: str) -> list[Line]:
    is_notebook = path.endswith(".ipynb")
    return list(_of_notebook(root, path) if is_notebook else _with_includes(root, (root / path,)))
