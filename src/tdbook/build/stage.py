"""A page with its results written in: Markdown and files that Quarto only has to typeset."""

import base64
import html
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import PurePosixPath
from typing import Any

from tdbook.build import references
from tdbook.build.reproduction import reproduction_table
from tdbook.build.results import Result, about
from tdbook.build.sources import INLINE, Cell, Page, Prose
from tdbook.entries import Entries, Entry
from tdbook.fingerprints import digest

DRAFT_NOTICE = """
::: {.callout-warning title="Draft"}
This page comes from a few short runs. Its numbers are rough and its claims are unchecked.
:::
"""


def _valid_svg(svg: str) -> str:
    """EPUB forbids Matplotlib's DOCTYPE, and the path without data that it draws for a space."""
    return re.sub(r'<path (?![^>]*\bd=")', '<path d="" ', re.sub(r"<!DOCTYPE[^>]*>\n", "", svg))


@dataclass
class Filled:
    """A page's source, with what it needs to fill in its inline values and its cells."""

    page: Page
    result: Result
    recorded: Entries  # the whole book's numbers
    absent: Mapping[str, str]  # words for references to pages that are left out
    files: dict[str, bytes] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.names = {
            "__builtins__": {},
            "ledger": self.result.numbers,
            "recorded": self.recorded,
            "reproduction_table": partial(reproduction_table, root=self.page.root),
        }
        self.outputs = {
            cell.line: outputs
            for cell, outputs in zip(self.page.cells, self.result.outputs, strict=True)
        }

    def evaluate(self, expression: str, line: int) -> str:
        try:
            value = eval(expression, self.names)
            if not isinstance(value, Entry | str | int):
                raise TypeError(f"it gives a {type(value).__name__}, not a ledger entry or text")
        except Exception as error:
            raise self.page.error(line, f"cannot evaluate `{expression}`: {error}") from None
        return f"{value:,}" if isinstance(value, int) else str(value)

    def prose(self, block: Prose) -> str:
        filled = INLINE.sub(lambda m: self.evaluate(m[1], block.line_at(m.start())), block.text)
        return references.replace(filled, self.absent.get)

    def markdown(self, edition: str, notice: str = "") -> str:
        """The page for "html", "typst" or "epub", with a notice under its title."""
        text = "".join(
            self.prose(block) if isinstance(block, Prose) else self._cell(block, edition)
            for block in self.page.blocks
        )
        return re.sub(r"(?m)^# .*\n", lambda title: title[0] + notice, text, count=1)

    def _cell(self, cell: Cell, edition: str) -> str:
        if cell.options.get("from-ledger") is True:
            return self.evaluate(cell.code, cell.line)
        parts = [self._output(cell, output, edition) for output in self.outputs.get(cell.line, [])]
        listing = f"````python\n{cell.code}\n````"
        if cell.options.get("echo", True) and cell.options.get("code-fold") in (False, "show"):
            parts.insert(0, listing)
        elif cell.options.get("echo", True) and edition == "html":
            summary = html.escape(str(cell.options.get("code-summary", "Code")))
            fold = f'```{{=html}}\n<details class="code-fold"><summary>{summary}</summary>\n```'
            parts.insert(0, f"{fold}\n\n{listing}\n\n```{{=html}}\n</details>\n```")
        return "\n" + "\n\n".join(filter(None, parts)) + "\n"

    def _file(self, name: str, content: str | bytes) -> str:
        """Keep a file beside the page, and give the path by which the page links to it."""
        relative = f"assets/{self.page.section}-{name}"
        data = content.encode() if isinstance(content, str) else content
        self.files[str(PurePosixPath(self.page.path).parent / relative)] = data
        return relative

    def _output(self, cell: Cell, output: dict[str, Any], edition: str) -> str:
        data, made = output.get("data", {}), about(output) or {}
        alt = " ".join(str(cell.options.get("fig-alt", "")).replace('"', "'").split())
        if "figure" in made:
            if not alt:
                raise self.page.error(
                    cell.line, "a figure needs alt text: add `#| fig-alt:` to its cell"
                )
            path = self._file(f"{made['figure']}.svg", _valid_svg(data["image/svg+xml"]))
            text = f'![]({path}){{.plot fig-alt="{alt}" width="100%"}}'
            if made["csv"] and edition == "html":
                table = self._file(f"{made['figure']}.csv", made["csv"])
                text += f'\n\n[[Data (CSV)]({table}){{download=""}}]{{.figure-data}}'
            return text
        if "widget" in made:
            if edition != "html":
                return ""
            path = self._file(f"{made['widget']}.json", made["json"])
            link = f'<a href="{path}">The data of this interactive figure</a>'
            holder = f'<div class="widget" data-widget="{made["widget"]}">{link}</div>'
            return f"```{{=html}}\n{holder}\n```"
        if "text/markdown" in data:
            return data["text/markdown"]
        if "image/png" in data:
            picture = base64.b64decode(data["image/png"])
            return f'![]({self._file(f"{digest(data)}.png", picture)}){{fig-alt="{alt}"}}'
        if output.get("name") == "stderr":  # warnings name files on this machine
            return ""
        return f"````text\n{(output.get('text') or data.get('text/plain', '')).rstrip()}\n````"
