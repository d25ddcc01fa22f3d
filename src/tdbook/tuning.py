"""Choosing among settings by a grid search, on seeds that results should then avoid."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from tdbook import stats

if TYPE_CHECKING:
    import pandas as pd

TUNING_SEED = 1000
TUNING_RUNS = 8
MOST_TRIALS = 1000

Grid = Mapping[str, Iterable[Any]]
Measure = Callable[[Any], np.ndarray]  # from a learner's runs to a number for each: more is better


def score(runs: Any) -> np.ndarray:
    """The usual measure: the mean height of each run's learning curve."""
    return runs.score


def combinations(grid: Grid) -> list[dict[str, Any]]:
    """Every way to take one value of each setting."""
    if not isinstance(grid, Mapping) or not grid:
        raise TypeError(f'grid must be like {{"gamma": [0.9, 0.99]}}, got {grid!r}')
    choices = {}
    for name, values in grid.items():
        if isinstance(values, str) or not isinstance(values, Iterable):
            raise TypeError(f"grid needs a list of values for {name}, got {values!r}")
        choices[name] = list(values)
        if not choices[name]:
            raise ValueError(f"grid has no values for {name}")
    trials = list(itertools.islice(itertools.product(*choices.values()), MOST_TRIALS + 1))
    if len(trials) > MOST_TRIALS:
        raise ValueError(f"grid has over {MOST_TRIALS:,} combinations: try fewer values")
    return [dict(zip(choices, values, strict=True)) for values in trials]


@dataclass(frozen=True, repr=False)
class Tuning:
    """The `settings` that were tried, and their `scores` as (settings, runs).

    A run that diverged scores NaN, and rules its settings out.
    """

    settings: list[dict[str, Any]]
    scores: np.ndarray

    @classmethod
    def of(cls, settings: list[dict[str, Any]], measured: Sequence[Any], runs: int) -> Tuning:
        for found in measured:
            if np.shape(found) != (runs,):
                raise ValueError(
                    f"measure must give one number for each of {runs} runs, "
                    f"got the shape {np.shape(found)}"
                )
        return cls(settings, np.array(measured, dtype=float))

    def __repr__(self) -> str:
        return self.table().to_string()

    @property
    def best(self) -> dict[str, Any]:
        """The settings with the highest mean score, or the first of those that tie.

        Their score here is flattered by the choice, so measure them again on another seed.
        """
        means = self.scores.mean(axis=1)
        if not np.isfinite(means).any():
            raise ValueError("a run diverged under each of these settings: try smaller steps")
        # In single precision, so that rounding does not break a tie.
        return self.settings[int(np.nanargmax(means.astype(np.float32)))]

    def table(self) -> pd.DataFrame:
        """A row for each choice of settings, with its mean score and that mean's 95% interval."""
        import pandas as pd

        rows = []
        for settings, scores in zip(self.settings, self.scores, strict=True):
            row = {**settings, "score": np.nan, "low": np.nan, "high": np.nan}
            if np.isfinite(scores).all():
                mean = stats.mean(scores)
                row |= {"score": mean.value, "low": mean.low, "high": mean.high}
            rows.append(row)
        return pd.DataFrame(rows)
