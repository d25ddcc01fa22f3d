"""Markdown tables."""

from collections.abc import Sequence


def pipe_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """Labels align left and anything else right. Rule lengths share out a wide table's width."""
    rules = []
    for i, title in enumerate(header):
        column = [row[i] for row in rows]
        width = 3 + max(
            *map(len, title.split() or [""]), *(min(len(str(cell)), 32) for cell in column)
        )
        rules.append(
            ":" + "-" * width if all(isinstance(c, str) for c in column) else "-" * width + ":"
        )
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in [header, rules, *rows])
