"""Backup diagrams: what an update looks at, from the entry that it changes at the top."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from tdbook.book.diagrams.sketch import WIDTH, Point, Sketch
from tdbook.plot.style import BLUE, GREY, INK, RED

LEVEL = 0.8  # from one row of nodes to the next
BRANCHES = {"states": 2, "actions": 3, "best": 3, "taken": 3}


def _node(sketch: Sketch, at: Point, kind: str, colour: str | None) -> None:
    if kind == "end":
        sketch.end(at, 0.4)
    elif kind == "...":
        sketch.box(at, (0.5, 0.62), "⋮", fc="white", ec="none")
    elif kind.startswith("state"):
        sketch.state(at, colour=colour, radius=0.2)
    else:
        sketch.dot(at, colour or INK)


def tree(sketch: Sketch, top: Point, rows: str, spread: float = 0.7) -> None:
    """`rows` names each row in turn: a sampled "state" or "action"; all "states" or "actions";
    the "best" action; all actions, of which one is "taken" further; "..." for more of the same; or
    the "end" of the episode.
    """
    root, *kinds = rows.split()
    _node(sketch, top, root, RED)
    xs = [top[0]]
    y = top[1]
    for depth, kind in enumerate(kinds, 1):
        offsets = np.linspace(-spread, spread, BRANCHES[kind]) if kind in BRANCHES else np.zeros(1)
        for x in xs:
            for offset in offsets:
                sketch.line((x, y), (x + offset, y + LEVEL))
                is_leaf = depth == len(kinds) or kind == "taken" and offset != 0
                _node(sketch, (x + offset, y + LEVEL), kind, BLUE if is_leaf else None)
            if kind == "best":
                across = np.linspace(-0.5, 0.5, 9)
                arc = zip(x + across * spread, y + LEVEL * (0.62 - across**2 / 2), strict=True)
                sketch.line(*arc)
        if kind == "taken":
            offsets = np.zeros(1)
        elif kind in BRANCHES:
            spread *= 0.75 / BRANCHES[kind] if kind == "actions" else 0.55
        xs = [x + offset for x in xs for offset in offsets]
        y = y + LEVEL


def side_by_side(named: Mapping[str, str], spread: float = 0.7) -> Figure:
    """Some `tree`s side by side, each under its name."""
    title = 0.5 + 0.45 * max(name.count("\n") + 1 for name in named)
    sketch = Sketch(title + LEVEL * max(len(rows.split()) for rows in named.values()) - 0.3)
    for place, (name, rows) in enumerate(named.items()):
        x = WIDTH * (place + 0.5) / len(named)
        sketch.text((x, 0.1), name, va="top")
        tree(sketch, (x, title), rows, spread)
    return sketch.figure


def lambda_return() -> Figure:
    sketch = Sketch(7.3)
    blended = {
        "$1 - \\lambda$": "state action state",
        "$(1 - \\lambda)\\lambda$": "state" + 2 * " action state",
        "$(1 - \\lambda)\\lambda^2$": "state" + 3 * " action state",
        "the rest": "state action state action state ... action end",
    }
    for x, (weight, rows) in zip([1.5, 4.2, 6.9, 10.5], blended.items(), strict=True):
        tree(sketch, (x, 0.5), rows)
        sketch.text((x, 0.4 + LEVEL * len(rows.split())), weight)
    sketch.text((8.8, 2.9), "⋯")
    return sketch.figure


def double_q(method: str = "Q-learning", tables: tuple[str, ...] = ("Q", "Q_1", "Q_2")) -> Figure:
    sketch = Sketch(3.6)
    only, chooser, judge = tables
    for x, name in [(3, method), (9, f"Double {method}")]:
        sketch.text((x, 0.3), name)
        tree(sketch, (x, 0.95), "action state best")
    sketch.text((3, 3.2), f"${only}$ picks and values", BLUE)
    sketch.text((9, 3.2), f"${chooser}$ picks, ${judge}$ values", BLUE)
    return sketch.figure


def method_map() -> Figure:
    sketch = Sketch(11.6)
    sketch.arrow((0.9, 0.9), (11.8, 0.9), "Width: from one sample to every branch", gap=0)
    sketch.arrow((0.9, 0.9), (0.9, 11.4), gap=0)
    sketch.text((0.4, 6.1), "Depth: from one step to the end", rotation=90)
    corners = {
        "TD(0),\nSARSA": ((2.3, 2.5), "state action state"),
        "Expected SARSA,\nQ-learning, DQN": ((5.8, 2.5), "action state actions"),
        "Dynamic\nprogramming": ((9.9, 2.5), "state actions states"),
        "Monte Carlo": ((2.6, 7.9), "state action state ... end"),
        "Exhaustive search": ((9.4, 7.9), "state actions states ... end"),
    }
    for name, ((x, y), rows) in corners.items():
        sketch.text((x, y - 0.4), name, va="bottom")
        tree(sketch, (x, y), rows, 1.25 if "states" in rows else 0.7)
    sketch.box((2.6, 5.7), (2.8, 1.3), "$n$-step TD,\nTD(λ)", GREY)
    sketch.box((6, 5.7), (3.3, 1.3), "Q(λ), Retrace,\nRainbow", GREY)
    return sketch.figure
