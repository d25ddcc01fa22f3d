"""Problems laid out in a row. A grey square ends the episode, and a blue state begins it."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from matplotlib.figure import Figure

from tdbook.book.diagrams.sketch import Point, Sketch
from tdbook.plot.style import BLUE, GREY

GAP = "⋯"
END = "end"


def _row(sketch: Sketch, y: float, names: Sequence[str], start: int | None) -> list[Point]:
    places = [(float(x), y) for x in np.linspace(0.8, 11.2, len(names))]
    for index, (place, name) in enumerate(zip(places, names, strict=True)):
        if name == END:
            sketch.end(place)
        elif name == GAP:
            sketch.text(place, GAP)
        else:
            sketch.state(place, name, BLUE if index == start else None)
    return places


def _both_ways(sketch: Sketch, places: Sequence[Point], right: str = "", left: str = "") -> None:
    for here, there in pairwise(places):
        sketch.arrow(here, there, right, bend=0.3)
        sketch.arrow(there, here, left, bend=0.3)


def _one_way(sketch: Sketch, places: Sequence[Point]) -> None:
    for here, there in pairwise(places):
        sketch.arrow(here, there, "+1" if there == places[-1] else "")


def walk(states: int, left_reward: str) -> Figure:
    sketch = Sketch(1.9)
    middle = (states + 1) // 2
    names = "1 2 3 4 5" if states == 5 else f"1 {GAP} {middle} {GAP} {states}"
    first, *inner, last = _row(sketch, 1, [END, *names.split(), END], start=3)
    _both_ways(sketch, inner)
    sketch.arrow(inner[0], first, left_reward, aside=-0.45)
    sketch.arrow(inner[-1], last, "+1", aside=0.45)
    return sketch.figure


def long_jumps() -> Figure:
    sketch = Sketch(3.1)
    sketch.box((6, 2), (9.2, 0.3))
    sketch.dot((6, 2), BLUE, 0.2)
    for side, pay, name in [(-1, "−1", "1"), (1, "+1", "200")]:
        sketch.end((6 + 5.1 * side, 2))
        sketch.text((6 + 5.1 * side, 1.3), pay)
        sketch.text((6 + 4.3 * side, 2.6), name)
        sketch.arrow((6, 1.85), (6 + 1.1 * side, 1.85), bend=0.9 * side, gap=0)
    sketch.text((6, 0.7), "up to 20 places, either way")
    return sketch.figure


def corridor(coin: bool = False) -> Figure:
    sketch = Sketch(3.3)
    *cells, goal = _row(sketch, 2, [END] * coin + ["A", "B", "C", END], start=int(coin))
    if coin:
        sketch.arrow(cells[1], cells.pop(0), "left: 1", aside=-0.38)
    else:
        sketch.loop(cells[0], "left: 0")
    _both_ways(sketch, cells, "right: 0", "left: 0")
    sketch.arrow(cells[-1], goal, "right: 10", aside=0.6)
    sketch.text(goal, "G")
    return sketch.figure


def trap() -> Figure:
    sketch = Sketch(3.5)
    worse, b, a, out = _row(sketch, 1.4, [END, "B", "A", END], start=2)
    sketch.arrow(a, out, "right: 0")
    sketch.arrow(a, b, "left: 0", aside=-0.38)
    for bend in (-0.5, -0.25, 0, 0.25, 0.5):
        sketch.arrow(b, worse, bend=bend)
    sketch.text((0.4, 2.9), "ten actions, each paying −0.1 plus noise", ha="left")
    return sketch.figure


def belt() -> Figure:
    sketch = Sketch(1.6)
    _one_way(sketch, _row(sketch, 1, ["1", "2", "3", GAP, "40", END], start=0))
    return sketch.figure


def road() -> Figure:
    sketch = Sketch(3)
    places = _row(sketch, 1.2, ["1", "2", GAP, "20", END], None)
    for pair in pairwise(places):
        for bend in (-0.5, -0.25, 0, 0.25, 0.5):
            sketch.arrow(*pair, bend=bend)
    sketch.text((6, 2.5), "$m$ actions in each cell, which all pay about 1")
    return sketch.figure


def blind_cliffwalk() -> Figure:
    sketch = Sketch(3.8)
    places = _row(sketch, 0.9, ["1", "2", "3", GAP, "$N$", END], start=0)
    _one_way(sketch, places)
    for x, y in (*places[:3], places[4]):
        sketch.arrow((x, y), (x, 2.7), colour=GREY)
        sketch.end((x, 2.6))
    sketch.text((5, 3.4), "the wrong action ends the episode with 0")
    return sketch.figure


def chain() -> Figure:
    sketch = Sketch(2.9)
    places = _row(sketch, 2, ["1", "2", "3", "4", GAP, "$N$"], start=1)
    _both_ways(sketch, places)
    sketch.loop(places[0], "+0.001")
    sketch.loop(places[-1], "+1")
    return sketch.figure


def deep_sea(length: int = 4) -> Figure:
    sketch = Sketch(1.3 * length + 1.3)

    def at(time: int, place: int) -> Point:
        return 2.6 + 1.8 * place, 0.6 + 1.3 * time

    for time in range(length):
        for place in range(time + 1):
            sketch.state(at(time, place), colour=None if time else BLUE, radius=0.3)
            for there, colour in [(max(place - 1, 0), GREY), (place + 1, BLUE)]:
                sketch.arrow(at(time, place), at(time + 1, there), gap=0.3, colour=colour)
    for place in range(length + 1):
        sketch.end(at(length, place), 0.45)
    sketch.text(at(length, length), "      +1", ha="left")
    sketch.text((8.6, 1), "right: a small cost", BLUE)
    sketch.text((8.6, 1.7), "left: free", GREY)
    sketch.arrow((1.4, 0.6), (1.4, 1.3 * length + 0.6), gap=0)
    sketch.text((0.95, 0.65 * length + 0.6), "Time", rotation=90)
    return sketch.figure


def stretch() -> Figure:
    sketch = Sketch(3.4)
    sketch.arrow((0.5, 2.1), (11.6, 2.1), gap=0)
    sketch.text((11.5, 2.6), "$x$")
    sketch.box((3.25, 2.1), (2, 0.3), colour=BLUE)
    sketch.box((8.5, 2.1), (4.4, 0.3), colour=GREY)
    sketch.text((3.25, 2.8), "trained here", BLUE)
    sketch.text((8.5, 2.8), "bootstraps from here", GREY)
    sketch.arrow((3.25, 1.9), (8.5, 1.9), "to $kx$, paying 0", bend=0.35, gap=0.05)
    return sketch.figure
