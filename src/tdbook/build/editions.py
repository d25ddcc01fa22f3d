"""The files that Quarto gets besides the book's own."""

import json
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

import yaml

from tdbook._core.fingerprints import file_digest
from tdbook._core.ipynb import markdown_cell, notebook_json
from tdbook.build import references, support
from tdbook.build.project import Project
from tdbook.build.sources import Page, execute_options

QUARTO = Path(__file__).parent / "quarto"


def downloads(project: Project) -> dict[str, str]:
    """The file that each printed format makes."""
    name = project.config["book"].get("output-file", "book")
    return {f: f"{name}.{support.PRINTED[f]}" for f in support.formats(project) if f != "html"}


def _settings(project: Project, printed: bool) -> dict[str, Any]:
    """What Quarto merges into `_quarto.yml`."""
    course = project.course
    own = project.config["book"]
    book: dict[str, Any] = {"output-file": own.get("output-file", "book")}
    settings: dict[str, Any] = {
        "book": book,
        "engines": [{"path": str(QUARTO / "engine.js")}],
        "filters": [{"path": str(QUARTO / "book.lua"), "at": "pre-ast"}],
        # Named in full, so that Quarto need not start Python to look for it.
        "jupyter": {"kernelspec": dict(name="python3", language="python", display_name="Python")},
    }
    if "warning" not in execute_options(project.config):  # warnings name files on this machine
        settings["execute"] = {"warning": False}
    if course.title:
        book["title"] = re.sub(r"([^\w\s])", r"\\\1", course.title)  # text, not Markdown
        settings["title-prefix"] = course.title  # for the browser's tab
    if course.repository:
        book["repo-url"] = settings["repository"] = course.repository
        settings["has-repository"] = True  # `when-meta` takes no text for true
    names = downloads(project).values() if printed and "downloads" not in own else ()
    if links := [f"[{Path(name).suffix[1:].upper()}](</{name}>)" for name in names]:
        book["sidebar"] = {"footer": f"Read offline: {' · '.join(links)}"}
    return settings


def shared_files(project: Project, built: Collection[Page], printed: bool) -> dict[str, bytes]:
    unbuilt = [page for page in project.pages if page not in built]
    present = {label for page in built for label in references.labels(page)}
    names = references.absent_names([*project.dropped, *unbuilt])
    absent = {
        "labels": {label: words for label, words in names.items() if label not in present},
        "files": {Path(page.path).name: True for page in project.dropped},
        "filters": [file_digest(path) for path in sorted(QUARTO.iterdir())],  # to notice an edit
    }
    files = {
        "_quarto.yml.local": yaml.safe_dump(_settings(project, printed)),
        "_tdbook/absent.json": json.dumps(absent),
    }
    return {name: text.encode() for name, text in files.items()}


def placeholder(page: Page) -> bytes:
    unnumbered = re.search(r"(?m)^# .*\{.*\.unnumbered", page.text)  # or later chapters would shift
    title = references.title(page) + (" {.unnumbered}" if unnumbered else "")
    text = f"# {title}\n\nThis section has not been built: run `make`.\n"
    if page.path.endswith(".ipynb"):
        text = notebook_json([markdown_cell(text)])
    return text.encode()
