"""Collecting written answers, wherever under its question a student has put one."""

import ast
import contextlib
import re
from collections.abc import Sequence
from difflib import SequenceMatcher

from tdbook.build.sources import Prose
from tdbook.classroom.assignment import Assignment, Written
from tdbook.classroom.handouts import RUBRIC
from tdbook.classroom.submissions import NotebookCell

ALIKE = 0.8  # another course seed, or a mended typo, changes a few of a cell's words


def _after(text: str, prose: str) -> str | None:
    """What has been added to a cell of the handout's, or None if this is no such cell."""
    words = text.split()
    own = prose.split()
    head = words[: len(own)]
    if own and SequenceMatcher(None, head, own, autojunk=False).ratio() >= ALIKE:
        return " ".join(words[len(own) :])
    return None


def _words(cell: NotebookCell) -> str:
    """A code cell counts if it holds nothing but comments or a string."""
    if cell.kind != "code":
        return cell.source
    with contextlib.suppress(SyntaxError, ValueError, MemoryError, RecursionError):
        tree = ast.parse(cell.source)
        if not tree.body:
            return re.sub(r"(?m)^\s*#+ ?", "", cell.source)
        return ast.get_docstring(tree) or "" if len(tree.body) == 1 else ""
    # Words in a code cell are a syntax error.
    return cell.source if re.fullmatch(r"\s*(\S+ +){5}[^=]*", cell.source, re.S) else ""


def _label(written: Written) -> re.Pattern[str]:
    return re.compile(
        rf"(?i)[*_#\s]*{re.escape(written.label.removesuffix(':'))}[*_]*(:|$)[*_]*", re.M
    )


def collect(assignment: Assignment, cells: Sequence[NotebookCell]) -> dict[str, str]:
    """Each question's answer: all that was written from its prompt to the handout's next prose."""
    questions = list(assignment.written.values())
    prompts = [question.prompt for question in questions]
    prose = [b.text.strip() for b in assignment.blocks if isinstance(b, Prose)]
    others = [text for text in prose if text not in prompts]
    found: dict[str, list[str]] = {question.name: [] for question in questions}
    current = None
    stray = []
    for cell in cells:
        text = _words(cell)
        for question in questions:
            if (added := _after(text, question.prompt)) is not None:
                current = question
                text = added
            if cell.written == question.name or _label(question).search(text):
                current = question
                text = _label(question).sub(" ", text, count=1)
        if text.lstrip().startswith(RUBRIC) and "| Points |" in text:
            current = None
            stray = [""]
        elif any(_after(text, other) is not None for other in others):
            current = None
        elif current:
            found[current.name].append(text)
        elif stray:
            stray.append(text)
    answers = {name: " ".join(" ".join(texts).split()) for name, texts in found.items()}
    if questions and not answers[questions[-1].name]:  # it may lie at the very end
        answers[questions[-1].name] = " ".join(" ".join(stray).split())
    return answers
