"""Tile coding: features for points in a box."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tdbook._core import checks
from tdbook._core.jit import compiled

MAX_FEATURES = 50_000_000


class Tiling(NamedTuple):
    """Overlapping grids over a box, each shifted by a fraction of a tile."""

    low: np.ndarray
    scale: np.ndarray  # tiles for each unit of each dimension
    tiles: int
    shifts: np.ndarray  # (tilings, dimensions)
    size: int  # the number of features


def tile_coding(low: ArrayLike, high: ArrayLike, *, tiles: int = 8, tilings: int = 8) -> Tiling:
    """`tilings` grids of `tiles` tiles a side over a box. Points outside it use its edge."""
    corner, far = np.broadcast_arrays(np.ravel(low).astype(float), np.ravel(high))
    width = far - corner
    if not (np.isfinite(width) & (width > 0)).all():
        raise ValueError(f"high must be finite and above low, got {high!r} and {low!r}")
    tiles = checks.count("tiles", tiles)
    size = checks.count("tilings", tilings) * (tiles + 1) ** len(corner)
    if size > MAX_FEATURES:
        raise ValueError(
            f"{tilings} grids of {tiles} tiles a side in {len(corner)} dimensions make more than "
            f"{MAX_FEATURES:,} features: use fewer tiles or dimensions, or deep.train"
        )
    # Odd multiples shift each dimension differently, which avoids diagonal artefacts.
    shifts = np.outer(np.arange(tilings), 2 * np.arange(len(corner)) + 1) % tilings / tilings
    return Tiling(corner.copy(), tiles / width, tiles, shifts, size)


@compiled
def activate(tiling: Tiling, point: np.ndarray, active: np.ndarray) -> None:
    """Write the index of the point's tile in each grid into `active`."""
    for grid, shift in enumerate(tiling.shifts):
        index = grid
        for i in range(len(point)):
            place = min(max((point[i] - tiling.low[i]) * tiling.scale[i], 0.0), tiling.tiles)
            index = index * (tiling.tiles + 1) + int(place + shift[i])
        active[grid] = index


def tiles_of(tiling: Tiling, points: np.ndarray) -> np.ndarray:
    """Each point's active tiles, as (points, tilings)."""
    tiles = np.empty((len(points), len(tiling.shifts)), np.uintp)
    for point, active in zip(points, tiles, strict=True):
        activate(tiling, point, active)
    return tiles


@compiled
def value(w: np.ndarray, active: np.ndarray) -> float:
    total = 0.0
    for feature in active:
        total += w[feature]
    return total


@compiled
def semi_gradient_step(w: np.ndarray, active: np.ndarray, target: float, alpha: float) -> None:
    """The gradient is 1 on the active tiles, which share the step."""
    change = alpha / len(active) * (target - value(w, active))
    for feature in active:
        w[feature] += change
