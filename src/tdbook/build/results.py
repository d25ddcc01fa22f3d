"""What one run of a notebook produced, kept on disk until its code or inputs change."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from tdbook._core.files import write_atomically
from tdbook._core.fingerprints import digest, platform
from tdbook.build import inputs
from tdbook.build.project import Project
from tdbook.build.sources import Page
from tdbook.records.entries import Entries, Entry

FIGURE_DEFAULTS = {
    "fig-width": 7,
    "fig-height": 5,
    "fig-dpi": 96,
    "fig-format": "retina",
}  # Quarto's


@dataclass(frozen=True)
class Result:
    code: str  # a digest of the cells, and of how they were run
    surroundings: str
    inputs: dict[str, str] = field(
        default_factory=dict
    )  # the state of all that it was seen to read
    outputs: list[list[dict[str, Any]]] = field(
        default_factory=list
    )  # for each of the page's steps
    entries: list[dict[str, Any]] = field(default_factory=list)

    @cached_property
    def numbers(self) -> Entries:
        return Entries.of(Entry(**entry) for entry in self.entries)

    def figures(self) -> Iterator[tuple[str, str]]:
        """Each figure's name and SVG."""
        for output in (output for outputs in self.outputs for output in outputs):
            if name := (about(output) or {}).get("figure"):
                yield name, output["data"]["image/svg+xml"]


def about(output: dict[str, Any]) -> dict[str, Any] | None:
    """What `tdbook.book` says of an output that it made, or None for any other output."""
    return output.get("metadata", {}).get("tdbook")


def figure_settings(page: Page) -> list[Any]:
    return [page.options.get(name, default) for name, default in FIGURE_DEFAULTS.items()]


def code_digest(project: Project, page: Page) -> str:
    steps = [(step.code, type(step).__name__, step.may_fail) for step in page.steps]
    folder = project.folder_of(page.path).relative_to(project.root).as_posix()
    return digest(steps, folder, figure_settings(page), platform())


def save(project: Project, page: Page, result: Result) -> None:
    content = dict(vars(result))
    write_atomically(
        project.result_path(page), json.dumps({"digest": digest(content), "result": content})
    )


def load_fresh(project: Project, page: Page, *, strictly: bool) -> Result | None:
    """The page's last result, unless it is absent, damaged or stale.

    `strictly` asks too that nothing has changed which the run could have read unseen.
    """
    if not page.steps:
        return Result(code_digest(project, page), inputs.surroundings(project))
    try:
        stored = json.loads(project.result_path(page).read_bytes())
        result = Result(**stored["result"])
        intact = stored["digest"] == digest(stored["result"])
    except OSError, ValueError, KeyError, TypeError:
        return None
    if not intact or result.code != code_digest(project, page):
        return None
    if strictly and result.surroundings != inputs.surroundings(project):
        return None
    same = all(inputs.state(project, label) == was for label, was in result.inputs.items())
    return result if same else None
