"""What a course seed varies, for assignments' variant cells to call."""

import numpy as np


def between(rng: np.random.Generator, low: float, high: float, step: float) -> float:
    """A tidy random number from low to high."""
    value = round(low + step * int(rng.integers(round((high - low) / step) + 1)), 6)
    return int(value) if value == int(value) else value


def cliff_map(rng: np.random.Generator) -> str:
    """A cliff of random length, with some walls. The top row and both sides stay open."""
    rows = int(rng.integers(4, 6))
    columns = int(rng.integers(7, 12))
    cells = np.full((rows, columns), ".")
    cells[-1] = ["S", *"C" * (columns - 2), "G"]
    for _ in range(2):
        cells[rng.integers(1, rows - 2), rng.integers(1, columns - 1)] = "#"
    return "\n".join("".join(row) for row in cells)
