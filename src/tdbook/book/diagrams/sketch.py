"""The shapes that every diagram is made of."""

import math
from typing import Any

import matplotlib.pyplot as plt
from matplotlib.colors import to_rgba
from matplotlib.patches import Circle, Rectangle

from tdbook.plot.style import GREY, INK, PALE

Point = tuple[float, float]

UNIT = 0.4  # inches
WIDTH = 12  # units across: narrow enough to read on a phone
RADIUS = 0.42  # of a state


def tint(colour: str, strength: float = 0.25) -> tuple[float, ...]:
    """The colour mixed with white, so that it hides what lies behind it."""
    return tuple(1 - strength * (1 - part) for part in to_rgba(colour)[:3])


class Sketch:
    """A page on which x runs from 0 to `WIDTH`, and y from 0 at the top down to `height`."""

    def __init__(self, height: float) -> None:
        self.figure = plt.figure(figsize=(UNIT * WIDTH, UNIT * height))
        self.ax = self.figure.add_axes((0, 0, 1, 1), xlim=(0, WIDTH), ylim=(height, 0))
        self.ax.axis("off")

    def text(self, at: Point, words: str, colour: str = INK, **style: Any) -> None:
        style = {"ha": "center", "va": "center", "size": 12, "zorder": 4, **style}
        self.ax.text(*at, words, color=colour, **style)

    def state(self, at: Point, name: str = "", colour: Any = None, radius: float = RADIUS) -> None:
        face = tint(colour) if colour else "white"
        self.ax.add_patch(Circle(at, radius, fc=face, ec=colour or INK, lw=1.3, zorder=3))
        self.text(at, name)

    def dot(self, at: Point, colour: str = INK, radius: float = 0.13) -> None:
        self.ax.add_patch(Circle(at, radius, fc=colour, ec=colour, zorder=3))

    def box(self, at: Point, size: Point, words: str = "", colour: str = GREY, **look: Any) -> None:
        corner = at[0] - size[0] / 2, at[1] - size[1] / 2
        look = {"fc": tint(colour, 0.18), "ec": colour, "lw": 1.3, "zorder": 3, **look}
        self.ax.add_patch(Rectangle(corner, *size, **look))
        self.text(at, words)

    def end(self, at: Point, side: float = 0.6) -> None:
        """A terminal state."""
        self.box(at, (side, side), fc=PALE, ec=INK)

    def line(self, *points: Point, colour: str = INK, **style: Any) -> None:
        self.ax.plot(*zip(*points, strict=True), color=colour, **{"ls": "-", "lw": 1.2, **style})

    def arrow(
        self,
        tail: Point,
        tip: Point,
        label: str = "",
        bend: float = 0,
        gap: float = RADIUS,
        colour: str = INK,
        aside: float = 0.38,
    ) -> None:
        """It stops `gap` short of each end. It bends, and its label lies, to its own left."""
        shrink = 72 * UNIT * gap
        shape = {"arrowstyle": "-|>", "connectionstyle": f"arc3,rad={-bend}", "color": colour}
        sizes = {"shrinkA": shrink, "shrinkB": shrink, "lw": 1.2, "mutation_scale": 11}
        self.ax.annotate("", tip, tail, arrowprops={**shape, **sizes}, zorder=2)
        across = tip[0] - tail[0]
        down = tip[1] - tail[1]
        away = bend / 2 + aside / math.hypot(across, down)
        self.text((tail[0] + across / 2 + away * down, tail[1] + down / 2 - away * across), label)

    def loop(self, at: Point, label: str = "", radius: float = RADIUS) -> None:
        """An arrow from a state back to itself, above it."""
        x, y = at
        half = 0.27
        rim = y - math.sqrt(radius**2 - half**2)
        self.arrow((x - half, rim), (x + half, rim), bend=2, gap=0)
        self.text((x, rim - 0.95), label)
