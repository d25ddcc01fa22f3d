"""A cell as its top-level statements, so that one that fails need not stop the rest."""

import ast
import re
from collections.abc import Iterator

from IPython.core.inputtransformer2 import TransformerManager


def _split(source: str) -> list[str]:
    lines = source.split("\n")
    starts = []
    end = 0
    for node in ast.parse(source).body:
        first = min(part.lineno for part in [node, *getattr(node, "decorator_list", ())])
        if first > end:  # or it shares a line with the one before
            starts.append(first - 1)
        end = node.end_lineno or first
    return ["\n".join(lines[a:b]) for a, b in zip(starts, [*starts[1:], None], strict=False)]


def _salvaged(source: str) -> Iterator[str]:
    """What can be told apart in a cell with a syntax error. The broken part will report it."""
    for piece in re.split(r"(?m)^(?=def |class |import |from |\w+ *=)", source):
        try:
            yield from _split(piece)
        except SyntaxError, ValueError:
            yield piece


def statements(cell: str) -> list[str]:
    """IPython's own syntax becomes Python first."""
    try:
        cell = TransformerManager().transform_cell(cell)
        return _split(cell)
    except SyntaxError, ValueError, RuntimeError, MemoryError:
        return list(_salvaged(cell))


def defined_by(statement: str) -> str | None:
    found = re.match(r"(?:@.*\n)*(?:def |class )?(\w+) *[(:=]", statement)
    return found and found[1]


def is_stub(statement: str) -> bool:
    """Whether this is a handout's function or answer, left as it was."""
    body = r'def \w+\(.*\):\s+(""".*"""\s+)?raise NotImplementedError\s*'
    return bool(re.fullmatch(rf"{body}|\w+ = None\s*(# type your answer.*)?\s*", statement, re.S))
