"""The settings that the learners on tiles share, checked."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tdbook._core import checks
from tdbook.envs.points import Boxed
from tdbook.linear.tiles import Tiling, tile_coding
from tdbook.tabular.results import Runs
from tdbook.tabular.schedules import Schedule
from tdbook.tabular.starts import Initial, is_table, require_usable, rows_of


def by_episode(name: str, schedule: Schedule, episodes: int) -> np.ndarray:
    if schedule.power:
        raise ValueError(f"{name} cannot be per_visit here: tiles have no one count of visits")
    return schedule.by_episode(checks.count("episodes", episodes))


def _corner(name: str, given: ArrayLike | None, own: np.ndarray) -> np.ndarray:
    corner = own if given is None else np.asarray(given, dtype=float).ravel()
    if len(corner) not in (1, len(own)):
        raise ValueError(f"{name} must be a number, or {len(own)} of them, got {given!r}")
    return np.broadcast_to(corner, own.shape)


def tiling_over(
    box: Boxed,
    remedy: str,
    low: ArrayLike | None = None,
    high: ArrayLike | None = None,
    **grids: int,
) -> Tiling:
    """Tiles over the environment's own box, or between the bounds that are given."""
    bottom = _corner("low", low, box.low)
    top = _corner("high", high, box.high)
    if unbounded := np.flatnonzero(np.isinf(bottom) | np.isinf(top)).tolist():
        raise ValueError(
            f"tiles need a bounded box, but an observation's parts {unbounded[:9]} have no bounds: "
            f"pass {remedy}, with the usual range of each part. Points beyond it use its edge"
        )
    if high is None:
        top = np.where(top == bottom, bottom + 1, top)  # a part that never changes
    return tile_coding(bottom, top, **grids)


def _describe(tiling: Tiling) -> str:
    high = tiling.low + tiling.tiles / tiling.scale
    box = f"low={tiling.low.round(9).tolist()}, high={high.round(9).tolist()}"
    return f"tiles={tiling.tiles}, tilings={len(tiling.shifts)}, {box}"


def _same(one: Tiling, other: Tiling) -> bool:
    """But for rounding, as between a Box's single precision and a simulator's double."""
    if (one.tiles, one.shifts.shape) != (other.tiles, other.shifts.shape):
        return False
    moved = np.abs(one.low - other.low) * one.scale + np.abs(one.scale / other.scale - 1)
    return bool(moved.max() < 1e-4)


def first_weights(
    initial: Initial, kind: Any, tiling: Tiling, shape: tuple[int, ...], runs: int
) -> np.ndarray:
    """Weights of this shape, with a row for every run or one for all."""
    if not is_table(initial):
        # A value is the sum of one weight from each grid.
        return np.full((1, *shape), checks.number("initial", initial) / len(tiling.shifts))
    if isinstance(initial, kind):
        require_usable(initial)
        if not _same(initial.tiling, tiling):
            raise ValueError(
                f"initial learned on other tiles, so pass the same: {_describe(initial.tiling)}"
            )
        initial = initial.weights
    elif isinstance(initial, Runs) or hasattr(initial, "loc"):
        raise TypeError(
            f"initial must be a number, an array of weights or a {kind.__name__}, "
            f"got a {type(initial).__name__}"
        )
    weights = rows_of(initial, shape, runs)
    if not np.isfinite(weights).all():
        raise ValueError("initial must hold finite weights")
    return weights


def require_room(runs: int, numbers_a_run: int) -> None:
    size = 16.0 * runs * numbers_a_run
    checks.fits_in_memory("the weights and results", size, "use fewer tiles or runs")
