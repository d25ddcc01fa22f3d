"""The other problems. A grey square ends the episode, and a blue state begins it."""

from collections.abc import Mapping
from itertools import permutations

import numpy as np
from matplotlib.figure import Figure

from tdbook.book.diagrams.sketch import WIDTH, Point, Sketch, tint
from tdbook.plot.style import BLUE, GREEN, GREY, INK, PALE, RED


def _circle(centre: Point, radius: float, count: int) -> list[Point]:
    angles = 2 * np.pi * np.arange(count) / count
    return [(centre[0] + radius * np.sin(a), centre[1] - radius * np.cos(a)) for a in angles]


def machine() -> Figure:
    sketch = Sketch(5)
    good = (2, 2.7)
    worn = (10, 2.7)
    run = (6, 1.9)
    sketch.state(good, "Good", BLUE, 0.75)
    sketch.state(worn, "Worn", radius=0.75)
    sketch.line(good, run)
    sketch.text((4.6, 2.7), "run: +10")
    sketch.dot(run)
    sketch.arrow(run, (9.3, 2.45), "half the time", gap=0.05, aside=0.5)
    sketch.arrow(run, (2.3, 2), "half the time", -0.45, gap=0.05, aside=-0.35)
    sketch.arrow(worn, good, "mend: −4", bend=0.36, gap=0.77)
    sketch.loop(worn, "run: +1", 0.75)
    return sketch.figure


def loop() -> Figure:
    sketch = Sketch(2.7)
    sketch.state((4, 2), colour=BLUE)
    sketch.loop((4, 2), "+1, nine times in ten")
    sketch.arrow((4, 2), (9.4, 2), "+1, one time in ten")
    sketch.end((9.4, 2))
    return sketch.figure


def blackjack() -> Figure:
    sketch = Sketch(3.2)
    for x, face in [(2.3, "A"), (3.7, "2"), (8.3, "2"), (9.7, "?")]:
        sketch.box((x, 1.6), (1.15, 1.6), face, INK, fc=PALE if face == "?" else "white")
    sketch.text((3, 0.35), "The player")
    sketch.text((9, 0.35), "The dealer")
    sketch.text((3, 2.85), "13: draw, or stick?")
    sketch.text((9, 2.85), "draws up to 17")
    return sketch.figure


def grid(cells: np.ndarray, words: Mapping[str, str] | None = None) -> Figure:
    """A map of letters, as a gridworld has. `words` replaces what some of them show."""
    rows, columns = cells.shape
    side = min(11.6 / columns, 1)
    sketch = Sketch(rows * side + 0.2)
    faces = {".": "white", "#": GREY, "S": tint(BLUE), "C": tint(RED, 0.35)}
    for (row, column), letter in np.ndenumerate(cells):
        at = WIDTH / 2 + side * (column - (columns - 1) / 2), 0.1 + side * (row + 0.5)
        shown = (words or {}).get(letter, letter.strip(".#"))
        sketch.box(at, (side, side), shown, fc=faces.get(letter, PALE), lw=0.7)
    return sketch.figure


def mountain_car() -> Figure:
    def at(position: float, lift: float = 0) -> Point:
        return 0.6 + 6 * (position + 1.2), 2.9 - 1.5 * np.sin(3 * position) - lift

    sketch = Sketch(5.2)
    sketch.line(*map(at, np.linspace(-1.2, 0.6, 60)), lw=2)
    x, y = at(-0.52, 0.5)
    sketch.box((x, y), (1.2, 0.5), colour=BLUE)
    for side in (-1, 1):
        sketch.dot((x + 0.35 * side, y + 0.3), radius=0.14)
        sketch.arrow((x, y - 0.75), (x + 1.1 * side, y - 0.75), gap=0.1)
    sketch.text((x, y - 1.3), "push, or coast")
    sketch.line(at(0.5), at(0.5, 1.1))
    sketch.box((at(0.5)[0] + 0.3, at(0.5, 0.9)[1]), (0.6, 0.4), colour=GREEN)
    sketch.text((at(0.5)[0] - 0.8, at(0.5, 0.9)[1]), "Goal")
    return sketch.figure


def star() -> Figure:
    sketch = Sketch(5.6)
    hub = (6, 4.2)
    for number, x in enumerate(np.linspace(1.1, 10.9, 6), 1):
        sketch.state((x, 1.7), str(number))
        sketch.text((x, 0.65), f"$2w_{number}$\n$+\\, w_8$")
        sketch.arrow((x, 1.7), hub)
    sketch.state(hub, "7", RED)
    sketch.arrow((6.27, 4.52), (5.73, 4.52), bend=2, gap=0)
    sketch.text((8, 4.6), "$w_7 + 2w_8$")
    return sketch.figure


def three_states() -> Figure:
    sketch = Sketch(3.7)
    places = _circle((3.2, 2.1), 1.5, 3)
    for number, place in enumerate(places):
        sketch.state(place, str(number + 1))
        sketch.arrow(place, places[number - 1], bend=-0.2)
    sketch.text((8.4, 1.9), "Each state stays\nor moves on, with\nequal chance")
    return sketch.figure


def cart_pole() -> Figure:
    sketch = Sketch(5)
    sketch.line((0.6, 4), (11.4, 4), lw=2)
    sketch.box((6.6, 3.5), (2, 0.7), colour=BLUE)
    for side in (-1, 1):
        sketch.dot((6.6 + 0.6 * side, 3.85), radius=0.14)
        sketch.arrow((6.6 + side, 3.5), (6.6 + 2.6 * side, 3.5), gap=0.1)
        sketch.line((6 + 5.4 * side, 3.5), (6 + 5.4 * side, 4), colour=RED, lw=2)
    sketch.text((8.5, 3.05), "force $F$")
    sketch.line((6.6, 3.15), (6.6, 0.3), colour=GREY, ls=":")
    sketch.line((6.6, 3.15), (7.4, 0.4), lw=4)
    sketch.text((6.92, 0.95), "θ")
    sketch.arrow((6, 4.4), (6.6, 4.4), gap=0)
    sketch.text((8, 4.45), "position $y$")
    return sketch.figure


def catch() -> Figure:
    def at(row: int, column: float) -> Point:
        return 4.25 + 0.7 * column, 0.45 + 0.7 * row

    sketch = Sketch(4.4)
    for cell in np.ndindex(6, 6):
        face = INK if cell in [(1, 3), (5, 1)] else "white"
        sketch.box(at(*cell), (0.7, 0.7), fc=face, ec=PALE, zorder=1)
    sketch.arrow(at(1, 3), at(3, 5), gap=0, colour=RED)
    sketch.arrow(at(3, 5), at(5, 3), gap=0, colour=RED)
    for side in (-1, 1):
        sketch.arrow(at(5, 1), at(5, 1 + 1.4 * side), gap=0, colour=BLUE)
    sketch.text(at(1, 7), "Ball", RED)
    sketch.text(at(5, -2.2), "Paddle", BLUE)
    return sketch.figure


def lottery() -> Figure:
    sketch = Sketch(4.4)
    places = _circle((2.6, 2.35), 1.7, 5)
    for pair in permutations(places, 2):
        sketch.arrow(*pair, colour=GREY)
    for place in places:
        sketch.state(place)
    sketch.text((8.4, 2.2), "Each of $m$ actions leads to\nany state, and pays\n−0.1 plus noise")
    return sketch.figure


def ring() -> Figure:
    sketch = Sketch(4.8)
    places = _circle((2.6, 2.4), 1.9, 48)
    for number, place in enumerate(places):
        pay = np.sin(3 * 2 * np.pi * number / len(places))
        sketch.dot(place, BLUE if pay > 0 else RED, 0.02 + 0.1 * abs(pay))
    sketch.arrow((2, 1.3), (3.7, 2.2), bend=0.3, gap=0)
    sketch.text((8.4, 1.9), "three stretches that pay", BLUE)
    sketch.text((8.4, 2.7), "and three that cost", RED)
    return sketch.figure


def quiz() -> Figure:
    sketch = Sketch(3.6)
    answers = ["ABBAAB", "BBABAA", "ABABBA"]
    for row, key in enumerate(answers):
        sketch.text((0.4, 1.3 + 0.9 * row), f"From step {200 * row}", ha="left")
        for column, answer in enumerate(key):
            colour = BLUE if answer == "A" else RED
            sketch.box((4.8 + column, 1.3 + 0.9 * row), (0.75, 0.7), answer, colour)
        sketch.text((10.9, 1.3 + 0.9 * row), "⋯")
    sketch.text((7.6, 0.45), "The right answer to each question")
    return sketch.figure


def cue() -> Figure:
    sketch = Sketch(3)
    seen = ["±1", "0", "0", "⋯", "0", "?"]
    for step, (x, sign) in enumerate(zip(np.linspace(1, 11, 6), seen, strict=True)):
        sketch.box((x, 1.9), (1, 0.9), sign, GREY if step else BLUE, fc="white", lw=sign != "⋯")
        if step:
            sketch.arrow((x - 2, 1.9), (x, 1.9), gap=0.55)
    sketch.arrow((1, 1.4), (11, 1.4), "Which was it, ten steps ago?", 0.12, 0.1, BLUE)
    return sketch.figure
