"""A page's source, with its includes, split into prose and code cells as Quarto splits it."""

import ast
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml

from tdbook.build.errors import BuildError
from tdbook.build.lines import Line, read_page

CELL = re.compile(
    r"^(?P<open>(?P<fence>[ \t]*`{3,})[ \t]*\{python(?:[ ,].*)?\}[ \t]*\n)"
    r"(?P<body>(?:.*\n)*?)(?P<close>(?P=fence)[ \t]*$)",
    re.M | re.I,
)
_OPENING = r"(?mi)^[ \t]*`{3,}\s*\{python"
_UNCLOSED = "a cell opens with ```{python} and closes with ```"
_FENCED = r"^(?P<fence>[ \t]*`{3,})[^`\n]*\n.*?^(?P=fence)[ \t]*$"
_CODE_OR_COMMENT = re.compile(rf"{_FENCED}|(?P<ticks>`+)[^`\n]+(?P=ticks)|<!--.*?-->", re.M | re.S)
_OPTIONS = re.compile(r"\A(?:#\s*\|.*\n)*")
_FRONT_MATTER = re.compile(r"\A\s*---[ \t]*\n(.*?)\n---[ \t]*$", re.M | re.S)
_INLINE = re.compile(r"(?<!`)`\{python\}\s([^`]+)`")
INHERITED = ("eval", "error", "echo", "include", "output", "fig-alt")
LEDGER_NAMES = {"ledger", "recorded", "reproduction_table"}


@dataclass(frozen=True)
class Prose:
    line: int
    text: str

    def line_at(self, offset: int) -> int:
        return self.line + self.text.count("\n", 0, offset)


@dataclass(frozen=True)
class Cell:
    line: int  # of the first line of code
    code: str
    options: dict[str, Any]
    commented: bool = False  # whether it lies in an HTML comment

    @property
    def needs_kernel(self) -> bool:
        """A `from-ledger` cell is evaluated later, from the ledger, or never if "skip"."""
        skipped = self.commented or self.options.get("from-ledger") or not self.code
        return bool(self.options.get("eval", True)) and not skipped

    @property
    def may_fail(self) -> bool:
        return bool(self.options.get("error"))

    @property
    def shows_code(self) -> bool:
        return False not in (self.options.get("echo"), self.options.get("include"))

    @property
    def shows_output(self) -> bool:
        return False not in (self.options.get("output"), self.options.get("include"))


@dataclass(frozen=True)
class Inline:
    """An expression whose value stands in the prose."""

    line: int
    code: str
    may_fail = False
    shows_output = True

    @cached_property
    def needs_kernel(self) -> bool:
        """One that reads only the ledger needs none, so editing the prose runs nothing."""
        try:
            names = {node.id for node in ast.walk(ast.parse(self.code)) if type(node) is ast.Name}
        except SyntaxError:
            return False  # evaluating it reports the error
        return not (names and names <= LEDGER_NAMES)


def execute_options(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Quarto takes the cells' defaults from the top level, from `execute` and from the format."""
    formats = settings.get("format")
    html = formats.get("html") if isinstance(formats, dict) else None
    options = {key: value for key, value in settings.items() if key not in ("format", "execute")}
    if isinstance(execute := settings.get("execute"), dict):
        options |= execute
    elif execute is False:
        options["enabled"] = False
    return options | (execute_options(html) if isinstance(html, dict) else {})


@dataclass(frozen=True)
class Page:
    """Line numbers count from the top of `text`. `place` gives the file and line behind one."""

    root: Path
    path: str  # as _quarto.yml lists it
    defaults: Mapping[str, Any] = field(default_factory=dict, compare=False)

    @property
    def name(self) -> str:
        return Path(self.path).stem

    @property
    def section(self) -> str:
        """The leading number of a numbered page, and the name of any other."""
        number = self.name.split("-")[0]
        return number if number.isdigit() else self.name

    @cached_property
    def _lines(self) -> list[Line]:
        return read_page(self.root, self.path)

    @cached_property
    def text(self) -> str:
        return "\n".join(line.text for line in self._lines)

    @property
    def files(self) -> set[str]:
        """The page, and all that it includes."""
        return {self.path, *(line.file for line in self._lines)}

    @cached_property
    def front_matter(self) -> dict[str, Any]:
        head = _FRONT_MATTER.match(self.text)
        return self._yaml(head[1], 1, "the front matter is") if head else {}

    @cached_property
    def options(self) -> dict[str, Any]:
        """The settings that hold for every cell."""
        return {**self.defaults, **execute_options(self.front_matter)}

    @cached_property
    def _comments(self) -> list[range]:
        found = _CODE_OR_COMMENT.finditer(self.text)
        return [range(*match.span()) for match in found if match[0].startswith("<!--")]

    @cached_property
    def blocks(self) -> list[Prose | Cell]:
        blocks: list[Prose | Cell] = []
        done = 0
        for match in CELL.finditer(self.text):
            blocks.append(Prose(self.line_at(done), self.text[done : match.start()]))
            blocks.append(self._cell(match))
            done = match.end()
        blocks.append(Prose(self.line_at(done), self.text[done:]))
        for prose in (block for block in blocks if isinstance(block, Prose)):
            if opened := re.search(_OPENING, prose.text):
                raise self.error(prose.line_at(opened.start()), _UNCLOSED)
        return blocks

    @cached_property
    def inline(self) -> list[Inline]:
        in_cells = [range(*match.span()) for match in CELL.finditer(self.text)]
        return [
            Inline(self.line_at(match.start()), match[1].strip())
            for match in _INLINE.finditer(self.text)
            if not any(match.start() in span for span in self._comments + in_cells)
        ]

    @property
    def cells(self) -> list[Cell]:
        return [block for block in self.blocks if isinstance(block, Cell) and block.code]

    @property
    def steps(self) -> list[Cell | Inline]:
        """What a kernel must run, in order."""
        parts: list[Cell | Inline] = [*self.cells, *self.inline]
        return sorted((part for part in parts if part.needs_kernel), key=lambda part: part.line)

    @property
    def prose(self) -> list[Prose]:
        return [block for block in self.blocks if isinstance(block, Prose)]

    def line_at(self, offset: int) -> int:
        return self.text.count("\n", 0, offset) + 1

    def place(self, line: int) -> str:
        return self._lines[min(line, len(self._lines)) - 1].place

    def error(self, line: int, message: str) -> BuildError:
        return BuildError(f"{self.place(line)}: {message}")

    def _yaml(self, text: str, line: int, what: str) -> dict[str, Any]:
        try:
            return dict(yaml.safe_load(text) or {})
        except (yaml.YAMLError, ValueError, TypeError) as error:
            raise self.error(line, f"{what} not valid YAML: {error}") from None

    def _cell(self, match: re.Match[str]) -> Cell:
        line = self.line_at(match.start("body"))
        indent = match["fence"].rstrip("`")
        body = re.sub(f"(?m)^{indent}", "", match["body"])
        if match["fence"].count("`") == 3 and re.search(_OPENING, body):
            raise self.error(line - 1, _UNCLOSED)
        head = _OPTIONS.findall(body)[0]
        own = self._yaml(re.sub(r"(?m)^#\s*\| ?", "", head), line, "the cell's #| options are")
        shared = {k: v for k, v in self.options.items() if k in INHERITED}
        commented = any(match.start() in span for span in self._comments)
        return Cell(line + head.count("\n"), body[len(head) :].rstrip(), shared | own, commented)


def without_code(text: str) -> str:
    """The text with code and comments blanked, so that offsets still hold."""
    return _CODE_OR_COMMENT.sub(lambda match: re.sub(r"[^\n]", " ", match[0]), text)
