"""What Quarto is handed beside each page: its cells' outputs and its inline values.

quarto/engine.js puts them into the notebook that Quarto makes of the page.
"""

import ast
import json
import re
from collections.abc import Mapping
from functools import partial
from pathlib import PurePosixPath
from typing import Any

from tdbook.build import baseline
from tdbook.build.project import Project
from tdbook.build.reproduction import reproduction_table
from tdbook.build.results import Result, about
from tdbook.build.sources import Cell, Inline, Page
from tdbook.records.entries import Entries, Entry

_DISPLAYS = {"print", "display", "Markdown", "HTML", "listing", "table", "widget", "reference"}


def _valid_svg(svg: str) -> str:
    """EPUB forbids Matplotlib's DOCTYPE, and the path without data that it draws for a space."""
    return re.sub(r'<path (?![^>]*\bd=")', '<path d="" ', re.sub(r"<!DOCTYPE[^>]*>\n", "", svg))


def _markdown(text: str) -> dict[str, Any]:
    return {"output_type": "display_data", "data": {"text/markdown": text}, "metadata": {}}


def _only_displays(cell: Cell) -> bool:
    """Whether a cell surely leaves nothing behind for later ones."""
    try:
        tree = ast.parse(cell.code)
    except SyntaxError:  # IPython's own syntax
        return False
    called = {ast.unparse(node.func) for node in ast.walk(tree) if isinstance(node, ast.Call)}
    return called <= _DISPLAYS and all(isinstance(node, ast.Expr) for node in tree.body)


def has_notebook(page: Page) -> bool:
    """A download holds only the code that its page shows, so that must be enough to run it."""
    cells = [cell for cell in page.cells if cell.needs_kernel]
    hidden = [cell for cell in cells if not cell.shows_code]
    return len(hidden) < len(cells) and all(map(_only_displays, hidden))


class Handover:
    """`files` holds the page's JSON and the data that the page links to, by path in the book."""

    def __init__(self, project: Project, page: Page, result: Result, recorded: Entries) -> None:
        self.page = page
        self.files = dict[str, bytes]()
        self.outputs = dict(zip(map(id, page.steps), result.outputs, strict=True))
        self.names = {
            "__builtins__": {},
            "ledger": result.numbers,
            "recorded": recorded,
            "reproduction_table": partial(reproduction_table, root=page.root),
        }
        values: list[list[dict[str, Any]]] = [[] for _ in range(len(page.cells) + 1)]
        for inline in page.inline:
            cells_above = sum(cell.line < inline.line for cell in page.cells)
            values[cells_above].append({"expression": inline.code, "result": self._value(inline)})
        content = {
            "cells": [self._cell(cell) for cell in page.cells],
            "values": values,
            "draft": project.settings.draft,
            "links": self._links(project.course.repository) if has_notebook(page) else "",
        }
        self.files[f"_tdbook/{page.path}.json"] = json.dumps(content).encode()

    def _from_ledger(self, part: Cell | Inline) -> dict[str, Any]:
        try:
            value = eval(part.code, self.names)
            if not isinstance(value, Entry | str | int | float):
                raise TypeError(
                    f"it gives a {type(value).__name__}, not an entry, a number or text"
                )
        except Exception as error:
            raise self.page.error(part.line, f"cannot evaluate `{part.code}`: {error}") from None
        return _markdown(f"{value:,}" if isinstance(value, int) else str(value))

    def _value(self, inline: Inline) -> dict[str, Any]:
        return self.outputs[id(inline)][-1] if inline.needs_kernel else self._from_ledger(inline)

    def _cell(self, cell: Cell) -> dict[str, Any]:
        outputs = [o for o in self.outputs.get(id(cell), []) if "saved" not in (about(o) or {})]
        if cell.options.get("from-ledger") is True and not cell.commented:
            outputs = [self._from_ledger(cell)]
        made = [found for output in outputs if "figure" in (found := about(output) or {})]
        if made and cell.shows_output and not cell.options.get("fig-alt"):
            raise self.page.error(
                cell.line, "a figure needs alt text: add `#| fig-alt:` to its cell"
            )
        return {
            "code": cell.code,
            "commented": cell.commented,
            "eval": bool(cell.options.get("eval", True)),
            "outputs": list(map(self._output, outputs)),
            "figures": list(map(self._beside_figure, made)),
        }

    def _beside_figure(self, made: dict[str, Any]) -> dict[str, str]:
        """The paths of a figure's data and of its form for phones. Either may be empty."""
        name = made["figure"]
        csv = made["csv"]
        phone = made["phone"]
        return {
            "csv": csv and self._file(f"{name}.csv", csv),
            "phone": phone and self._file(f"{name}-phone.svg", phone),
        }

    def _output(self, output: dict[str, Any]) -> dict[str, Any]:
        made = about(output) or {}
        if "figure" in made:
            picture = {"image/svg+xml": _valid_svg(output["data"]["image/svg+xml"])}
            size = {"image/svg+xml": {"width": made["width"]}} if "width" in made else {}
            return output | {"data": picture, "metadata": size}
        if "widget" in made:
            path = self._file(f"{made['widget']}.json", made["json"])
            link = f'<a href="{path}">The data of this interactive figure</a>'
            holder = f'<div class="widget" data-widget="{made["widget"]}">{link}</div>'
            online = '::: {.content-visible when-format="html:js"}'
            return _markdown(f"{online}\n```{{=html}}\n{holder}\n```\n:::")
        return output

    def _file(self, name: str, content: str) -> str:
        """Keep a file beside the page, and give the path by which the page links to it."""
        relative = f"assets/{self.page.section}-{name}"
        self.files[str(PurePosixPath(self.page.path).parent / relative)] = content.encode()
        return relative

    def _links(self, repository: str) -> str:
        path = f"notebooks/{self.page.name}.ipynb"
        up = "../" * self.page.path.count("/")
        # Without the query, Quarto takes the notebook for a page that it failed to render.
        links = f'<a href="{up}{path}?download" download>Download this notebook</a>'
        if github := re.fullmatch("https://github.com/(.+)", repository):
            colab = f"https://colab.research.google.com/github/{github[1]}/blob/gh-pages/{path}"
            links += f' <a href="{colab}">Open in Colab</a>'
        return f'<p class="run-links">{links}</p>'


def write_cell_outputs(
    project: Project, results: Mapping[Page, Result]
) -> dict[Page, dict[str, bytes]]:
    """Each page's files. Sections that this build leaves out lend their accepted numbers."""
    recorded = Entries()
    for page in [*project.dropped, *project.pages]:
        recorded |= results[page].numbers if page in results else baseline.accepted(page).numbers
    return {p: Handover(project, p, result, recorded).files for p, result in results.items()}
