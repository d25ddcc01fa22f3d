"""Pictures of the ideas behind tabular and linear methods."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Polygon

from tdbook.book.diagrams.sketch import Sketch, tint
from tdbook.plot.style import BLUE, GREEN, GREY, PALE, RED


def agent_and_world() -> Figure:
    sketch = Sketch(4)
    sketch.box((2, 2), (3, 1.5), "Agent", BLUE)
    sketch.box((10, 2), (3, 1.5), "World", GREEN)
    sketch.arrow((2.6, 1.2), (9.4, 1.2), "action $A_t$", bend=0.14, gap=0.1)
    sketch.arrow((9.4, 2.8), (2.6, 2.8), "reward $R_{t+1}$, next state $S_{t+1}$", 0.14, 0.1)
    return sketch.figure


def policy_iteration() -> Figure:
    sketch = Sketch(4)
    sketch.box((2, 2), (3, 1.5), "Policy $\\pi$", BLUE)
    sketch.box((10, 2), (3, 1.5), "Values $Q$", GREEN)
    sketch.arrow((2.6, 1.2), (9.4, 1.2), "evaluate: move $Q$ toward $q_\\pi$", 0.14, 0.1)
    sketch.arrow((9.4, 2.8), (2.6, 2.8), "improve: make $\\pi$ greedy on $Q$", 0.14, 0.1)
    return sketch.figure


def fading_trace(visits: tuple[int, ...] = (1, 3, 4, 12), fade: float = 0.8) -> Figure:
    """One state's trace, in units of the step size."""
    sketch = Sketch(5.6)
    floor = 4.2
    steps = range(20)
    for name, colour, kept, dash in [("Accumulating", BLUE, 1, "-"), ("Replacing", RED, 0, "--")]:
        points = []
        z = 0.0
        for t in steps:
            points.append((1.4 + t / 2, floor - 1.4 * z))
            z = kept * z + 1 if t in visits else z
            points.append((1.4 + t / 2, floor - 1.4 * z))
            z *= fade
        sketch.line(*points, colour=colour, ls=dash, lw=1.7, label=name)
    sketch.ax.legend(loc="upper right", fontsize=12)
    sketch.arrow((1.2, floor), (11.6, floor), gap=0)
    sketch.arrow((1.2, floor), (1.2, 0.3), gap=0)
    sketch.text((0.3, 2.3), "The state's trace", rotation=90)
    sketch.text((0.9, floor - 1.4), "α")
    sketch.text((11, floor + 0.5), "Time")
    for t in visits:
        sketch.dot((1.4 + t / 2, floor + 0.45))
    sketch.text((4.9, floor + 1.05), "Visits to the state")
    return sketch.figure


def tile_coding() -> Figure:
    """Three grids over a line, and the tiles of two nearby states."""
    sketch = Sketch(5.2)
    width = 2.4
    states = {"$s$": (5.4, BLUE), "$s'$": (6.3, RED)}
    for grid in range(3):
        y = 1.5 + grid
        sketch.text((0.9, y), f"Grid {grid + 1}")
        edges = np.clip(2 + width * (np.arange(6) - grid / 3), 2, 11.6)
        for left, right in zip(edges[:-1], edges[1:], strict=True):
            lit = [colour for x, colour in states.values() if left <= x < right]
            face = "white" if not lit else PALE if len(lit) == 2 else tint(lit[0], 0.4)
            sketch.box(((left + right) / 2, y), (right - left, 0.7), fc=face)
    for name, (x, colour) in states.items():
        sketch.line((x, 0.75), (x, 4.3), colour=colour, zorder=3.5)
        sketch.text((x, 0.4), name, colour)
    sketch.arrow((2, 4.3), (11.9, 4.3), "The state, such as a position", gap=0, aside=-0.5)
    return sketch.figure


def projection() -> Figure:
    sketch = Sketch(7.4)
    plane = [(0.2, 6.5), (2.6, 3.7), (11.8, 3.7), (9.4, 6.5)]
    sketch.ax.add_patch(Polygon(plane, fc=tint(BLUE, 0.13), ec=BLUE))
    sketch.text((5, 7), "All the values that the features can express", BLUE)
    now = (2.3, 5.6)
    backed = (5.2, 1.9)
    dropped = (5.2, 5)
    truth = (9.2, 0.9)
    best = (9.2, 4.4)
    sketch.arrow(now, backed, "back up", gap=0.15, aside=1)
    sketch.arrow(backed, dropped, "project", gap=0.15, aside=0.9)
    sketch.line(now, dropped, colour=RED, lw=2.2)
    sketch.line(truth, best, colour=GREY, ls=":")
    sketch.line(dropped, (7.3, 5.2), colour=GREY, ls=":")
    names = {
        now: ("$V$", -0.5, 0.1),
        backed: ("$B_\\pi V$", 0, -0.5),
        dropped: ("$\\Pi B_\\pi V$", 0, 0.55),
        (7.3, 5.2): ("TD's limit", 0.5, 0.55),
        truth: ("$v_\\pi$", 0, -0.5),
        best: ("best fit", 1.05, -0.25),
    }
    for (x, y), (name, right, down) in names.items():
        sketch.dot((x, y), radius=0.1)
        sketch.text((x + right, y + down), name)
    return sketch.figure


def triad() -> Figure:
    sketch = Sketch(9.2)
    for centre, colour in [((4.55, 3.7), BLUE), ((7.45, 3.7), GREEN), ((6, 5.8), RED)]:
        sketch.ax.add_patch(Circle(centre, 2.8, fc=colour, alpha=0.13))
        sketch.ax.add_patch(Circle(centre, 2.8, fill=False, ec=colour, lw=1.3))
    sketch.text((3, 0.45), "Approximation", BLUE)
    sketch.text((9, 0.45), "Bootstrapping", GREEN)
    sketch.text((6, 8.95), "Off-policy updates", RED)
    sketch.text((6, 2.4), "Linear\nTD")
    sketch.text((6, 4.3), "DQN", weight="bold")
    sketch.text((4.3, 5.7), "Monte\nCarlo")
    sketch.text((7.7, 5.7), "Q in a\ntable")
    return sketch.figure
