"""An assignment's one source, filled in for a course seed. docs/teaching.md has the format."""

import ast
import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from tdbook.build.sources import Cell, Page, Prose
from tdbook.classroom.tasks import NEED_TORCH, check_for

ROLES = ("given", "task", "starter", "answer", "variant", "check", "hidden-check", "model-answer")
Definition = ast.FunctionDef | ast.ClassDef | ast.Assign


@dataclass
class Question:
    name: str
    line: int
    points: float
    is_task: bool  # code to write, and not a number to work out
    built_in: bool  # whether the library has a check for it
    visible: list[str] = field(default_factory=list)  # the instructor's own checks
    hidden: list[str] = field(default_factory=list)
    starter: str = ""


@dataclass
class Written:
    """A question that the instructor marks."""

    name: str
    points: float
    rubric: str
    prompt: str  # the prose just before it
    model: str

    @property
    def label(self) -> str:
        first = self.name == "interpretation"
        return "Your interpretation:" if first else f"Your answer ({self.name}):"


@dataclass
class Assignment:
    name: str
    blocks: list[Prose | Cell] = field(default_factory=list)
    questions: dict[str, Question] = field(default_factory=dict)
    written: dict[int, Written] = field(default_factory=dict)  # by the line of its cell

    @property
    def number(self) -> str:
        return self.name.split("-")[0]

    @property
    def points(self) -> float:
        marked = sum(question.points for question in self.questions.values())
        return marked + sum(question.points for question in self.written.values())


def defined_by(cell: Cell) -> Definition:
    """What a task or answer asks for: its cell's last statement."""
    body = ast.parse(cell.code).body
    if not body or not isinstance(body[-1], Definition):
        raise ValueError("this cell must end with a function, a class or an assignment")
    return body[-1]


def name_of(cell: Cell) -> str:
    node = defined_by(cell)
    return ast.unparse(node.targets[0]) if isinstance(node, ast.Assign) else node.name


def _section_titles(root: Path) -> dict[str, str]:
    pages = (path.read_text(encoding="utf-8-sig") for path in root.glob("chapters/*.qmd"))
    headings = (re.findall(r"(?m)^#+ (.+?) *\{[^}]*#(sec-[\w-]+)", text) for text in pages)
    return {label: title for found in headings for title, label in found}


def _option(cell: Cell, name: str) -> Any:
    if name not in cell.options:
        raise ValueError(f"this cell needs `#| {name}:`")
    return cell.options[name]


def _note_written(assignment: Assignment, cell: Cell) -> None:
    count = len(assignment.written)
    name = str(cell.options.get("name", f"written_{count + 1}" if count else "interpretation"))
    if name in [written.name for written in assignment.written.values()]:
        raise ValueError(f"two written questions are called {name}")
    before = assignment.blocks[-2]
    assignment.written[cell.line] = Written(
        name,
        float(_option(cell, "points")),
        str(_option(cell, "rubric")),
        before.text.strip() if isinstance(before, Prose) else "",
        str(ast.literal_eval(cell.code)).strip(),
    )


def _note(assignment: Assignment, cell: Cell) -> None:
    role = cell.options.get("role")
    questions = assignment.questions
    if role not in ROLES:  # never a default, which could leak a solution
        raise ValueError(f"every cell needs `#| role:`, one of {', '.join(ROLES)}")
    if role in ("task", "answer") and (points := float(_option(cell, "points"))):
        if (name := name_of(cell)) in questions:
            raise ValueError(f"two questions are called {name}")
        built_in = role == "task" and (name in NEED_TORCH or check_for(name) is not None)
        questions[name] = Question(name, cell.line, points, role == "task", built_in)
    elif role == "model-answer":
        _note_written(assignment, cell)
    elif role in ("check", "hidden-check", "starter"):
        if (question := questions.get(_option(cell, "for"))) is None:
            raise ValueError(f"no task or answer above this is called {cell.options['for']}")
        if role == "check":
            question.built_in = False
        if role == "starter":
            question.starter = cell.code
        else:
            (question.visible if role == "check" else question.hidden).append(cell.code)


def _read(page: Page, seed: int, titles: dict[str, str]) -> Assignment:
    assignment = Assignment(Path(page.path).parent.name)
    rng = np.random.default_rng([seed, *assignment.name.encode()])
    values: dict[str, Any] = {"np": np, "rng": rng}

    @contextlib.contextmanager
    def placed(block: Prose | Cell) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # a variant cell may raise anything
            raise page.error(block.line, f"{type(error).__name__}: {error}") from None

    def value(match: re.Match[str]) -> str:
        if match[1] not in values:
            raise ValueError(f"no variant cell sets {match[0]}")
        return str(values[match[1]])

    def title(match: re.Match[str]) -> str:
        if match[1] not in titles:
            raise ValueError(f"a handout can refer only to the book's sections, not to {match[0]}")
        return f"“{titles[match[1]]}”"

    variants = [cell for cell in page.cells if cell.options.get("role") == "variant"]
    for cell in variants:
        with placed(cell):
            exec(cell.code, values)
    for block in (block for block in page.blocks if block not in variants):
        with placed(block):
            if isinstance(block, Cell):
                assignment.blocks.append(
                    cell := replace(block, code=re.sub(r"<<(\w+)>>", value, block.code))
                )
                _note(assignment, cell)
                continue
            # A fence that is mistyped would otherwise pass a solution on as prose.
            if re.search(r"(?m)^\s*#\s*\|", block.text):
                raise ValueError("cell options lie outside a ```{python} cell")
            text = re.sub(r"(?<![\w`])@((?:sec|fig|eq|tbl|exr)-[\w-]*\w)", title, block.text)
            assignment.blocks.append(replace(block, text=re.sub(r"<<(\w+)>>", value, text)))
    for question in assignment.questions.values():
        if not (question.built_in or question.visible or question.hidden):
            role = "check" if question.is_task else "hidden-check"
            raise page.error(question.line, f"nothing checks {question.name}: add a {role} cell")
    return assignment


def names_in(root: Path) -> list[str]:
    names = [path.parent.name for path in sorted(root.glob("assignments/*/assignment.qmd"))]
    if not names:
        raise ValueError(f"{root.resolve()} has no assignments/: go to the book's folder")
    return names


def read(root: Path, name: str, seed: int) -> Assignment:
    return _read(Page(root, f"assignments/{name}/assignment.qmd"), seed, _section_titles(root))


def read_all(root: Path, seed: int) -> list[Assignment]:
    return [read(root, name, seed) for name in names_in(root)]
