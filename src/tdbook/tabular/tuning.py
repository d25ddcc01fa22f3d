"""Choosing a tabular method's settings on your own environment."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from tdbook.tabular.methods import control
from tdbook.tabular.results import DivergenceWarning, Runs
from tdbook.tabular.tasks import Env
from tdbook.tuning import TUNING_RUNS, TUNING_SEED, Grid, Measure, Tuning, combinations, score


def _measured(runs: Runs, measure: Measure) -> Any:
    return np.full(len(runs), np.nan) if runs.diverged.any() else measure(runs)


def search(
    learn: Callable[..., Runs], grid: Grid, measure: Measure, settings: dict[str, Any]
) -> Tuning:
    """Measure ``learn(**settings, **trial)`` for each trial of the grid."""
    trials = combinations(grid)
    if twice := sorted(grid.keys() & settings.keys()):
        raise ValueError(
            f"{twice[0]} is in grid, but also has one value for all trials: take it out of one. "
            "The runs and the seed are always shared"
        )
    with warnings.catch_warnings(action="ignore", category=DivergenceWarning):  # it scores NaN
        measured = [_measured(learn(**settings, **trial), measure) for trial in trials]
    return Tuning.of(trials, measured, settings["runs"])


def tune(
    env: Env,
    method: Callable[..., Any],
    grid: Grid,
    *,
    runs: int = TUNING_RUNS,
    seed: int = TUNING_SEED,
    measure: Measure = score,
    learner: Callable[..., Runs] = control,
    **settings: Any,
) -> Tuning:
    """Try each combination in `grid`, such as ``{"alpha": [0.1, 0.5]}``, on the same seeds.

    `settings` are those that stay fixed. `measure` gives a number for each run of a trial's
    results, where more is better. For a prediction rule, pass ``learner=tabular.predict``. The
    result has the `best` settings, and a `table()` of all.
    """
    learn = partial(learner, env, method)
    return search(learn, grid, measure, settings | {"runs": runs, "seed": seed})
