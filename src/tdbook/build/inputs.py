"""What a run depended on, and whether any of it has changed since."""

import json
import os
import re
import sys
import time
from collections.abc import Iterator
from importlib.util import source_from_cache
from pathlib import Path

from tdbook._core.fingerprints import LIBRARY, digest, file_digest, stamp
from tdbook.build.project import Project, listing
from tdbook.build.sources import Page

_VOLATILE = ("/proc/", "/sys/", "/dev/")
_PYTHON = (sys.prefix, sys.base_prefix)
_PACKAGE = re.compile(r"(.*-packages[/\\][^/\\]+)")
_NO_INPUT = re.compile(r".*\.(qmd|md|bib)|figures/.*\.svg|data/baseline/.*")


def _path(project: Project, label: str) -> Path:
    place, name = label.split(":", 1)
    return {"library": LIBRARY, "book": project.root}.get(place, Path()) / name


def state(project: Project, label: str) -> str:
    """An input as it is now. Labels survive moving the book."""
    place, name = label.split(":", 1)
    if place == "variable":
        return digest(os.environ.get(name))
    if place == "unseen":
        return "unknown"
    path = _path(project, label)
    if path.is_dir():
        return digest(listing(path))
    return stamp(path) if place == "package" else file_digest(path)


def surroundings(project: Project) -> str:
    """All that a run could have read unseen, as C libraries do: every file but the book's text."""
    pages = {page.path for page in project.pages}
    files = project.files.items()
    return digest({n: d for n, d in files if n not in pages and not _NO_INPUT.fullmatch(n)})


def _label(project: Project, name: str) -> str | None:
    if package := _PACKAGE.match(name):  # installing it again would change its first file
        first = [Path(package[1], "__init__.py"), Path(package[1])]
        return next((f"package:{path}" for path in first if path.is_file()), None)
    if f"{name}/".startswith(_VOLATILE) or name.endswith(".nbc"):  # or our compiled code
        return None
    if "__pycache__" in name:
        name = source_from_cache(name) if name.endswith(".pyc") else ""
    path = Path(os.path.normpath(name))
    if path.is_relative_to(LIBRARY):
        return f"library:{path.relative_to(LIBRARY).as_posix()}"
    if not name or any(map(path.is_relative_to, [str(project.work), *_PYTHON])):
        return None
    if path.is_relative_to(project.root):
        return f"book:{path.relative_to(project.root).as_posix()}"
    return f"outside:{path}"


def _named_files(project: Project, page: Page) -> Iterator[str]:
    """The files that a page's cells name, which a C library may have opened unseen."""
    for step in page.steps:
        for text in re.findall(r"""["']([^"'\n]{1,200})["']""", step.code):
            if os.path.isfile(path := project.folder_of(page.path) / text):  # noqa: PTH113
                yield str(path)


def audited(project: Project, page: Page, log: Path, started: float) -> dict[str, str]:
    """The state of each input in the audit's log."""
    events = [json.loads(line) for line in log.read_text(encoding="utf-8").splitlines()]
    inputs = {}
    written = set()
    for what, name in [*events, *(("read", name) for name in _named_files(project, page))]:
        if what == "written":
            written.add(name)
            if (made := _label(project, name) or "").startswith("book:"):  # a page may show it
                inputs[made] = state(project, made)
        elif what == "unseen":
            inputs[f"unseen:{name}"] = "never the same"
        elif what == "variable":
            inputs[f"variable:{name}"] = state(project, f"variable:{name}")
        elif name not in written and (label := _label(project, name)) and label not in inputs:
            inputs[label] = state(project, label)
            if _edited_since(project, label, started):
                inputs[label] = "edited during the run"
    return inputs


def _edited_since(project: Project, label: str, started: float) -> bool:
    own = label.startswith(("book:", "library:"))
    path = _path(project, label)
    return own and path.is_file() and started < path.stat().st_mtime <= time.time()
