"""Values, policies and paths on a gridworld's map."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, ListedColormap
from numpy.typing import ArrayLike

from tdbook import exact
from tdbook.envs.grid import MOVES, Gridworld
from tdbook.plot.marks import remember
from tdbook.plot.style import GREY, INK, PALE, SKY, styled, subplots

SHADES = LinearSegmentedColormap.from_list("shades", ["#FFFFFF", SKY, "#2A8FCB"])
MOST_ANNOTATED = 40  # cells a side: beyond it, letters and arrows would be specks


def board(ax: Axes, mdp: Gridworld) -> None:
    """The empty map: walls dark, cliffs and goals tinted, start and goal lettered."""
    cells = mdp.cells
    kinds = np.ma.masked_equal((cells == "#") + 2 * (cells == "C") + 3 * (cells == "G"), 0)
    _paint(ax, kinds, cmap=ListedColormap([GREY, "#F3C9A8", "#B5E3D3"]), vmin=1, vmax=3)
    if max(cells.shape) <= MOST_ANNOTATED:
        for row, column in np.argwhere(np.isin(cells, ["S", "G", "C"])):
            ax.text(column - 0.42, row - 0.4, cells[row, column], va="top", size=7.5, color=INK)
    rows, columns = cells.shape
    ax.set(xlim=(-0.5, columns - 0.5), ylim=(rows - 0.5, -0.5), xticks=[], yticks=[], aspect=1)
    ax.spines[:].set_visible(True)


def _paint(ax: Axes, values: np.ndarray, **colours: Any) -> Any:
    if max(values.shape) > MOST_ANNOTATED:
        return ax.imshow(values, **colours)
    edges = [np.arange(size + 1) - 0.5 for size in reversed(values.shape)]
    return ax.pcolormesh(*edges, values, edgecolors=PALE, linewidth=0.4, **colours)


@styled()
def grid(
    mdp: Gridworld,
    values: ArrayLike,
    *,
    ax: Axes | None = None,
    label: str | None = "Value",
    **colours: Any,
) -> Axes:
    """Draw state values, or action values with their greedy arrows, on a gridworld's map."""
    if not isinstance(mdp, Gridworld):
        raise TypeError(f"mdp must come from envs.gridworld or envs.cliff, got {mdp!r}")
    table = np.asarray(values, dtype=float)
    shape = mdp.cells.shape
    if table.shape not in ((mdp.n_states,), mdp.legal.shape):
        raise ValueError(
            f"values must have shape ({mdp.n_states},) or {mdp.legal.shape}, "
            f"got {table.shape}: for many runs, pick one or take their mean"
        )
    ax = ax or subplots(height=float(np.clip(0.4 + 5.6 * shape[0] / shape[1], 1.5, 5)))[1]
    v = table if table.ndim == 1 else table.max(axis=1)
    shown = mdp.live & np.isfinite(v)
    mesh = _paint(ax, np.ma.array(v, mask=~shown).reshape(shape), cmap=SHADES, **colours)
    board(ax, mdp)
    if label:
        colour_bar = ax.figure.colorbar(mesh, cax=ax.inset_axes((1.02, 0, 0.025, 1)), label=label)
        colour_bar.solids.set_rasterized(False)  # type: ignore[union-attr]
    if table.ndim == 2 and max(shape) <= MOST_ANNOTATED:
        states, actions = np.nonzero(exact.greedy(table) * shown[:, None])
        row, column = np.unravel_index(states, shape)
        down, right = 0.36 * MOVES[actions].T
        arrows: Any = dict(angles="xy", scale_units="xy", scale=1, units="xy", width=0.04)
        ax.quiver(column, row, right, down, color=INK, headlength=4, headaxislength=4, **arrows)
    remember(ax, "value", np.flatnonzero(shown), v[shown])
    return ax


def path(
    ax: Axes, mdp: Gridworld, states: list[int], label: str, offset: float = 0, **style: Any
) -> None:
    """A walk through the map. `offset` moves it off centre, so that several can be told apart."""
    row, column = np.unravel_index(states, mdp.cells.shape)
    ax.plot(column + offset, row + offset, label=label, **style)
    remember(ax, label, np.arange(len(states)), states)
