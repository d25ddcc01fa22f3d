"""Choosing a linear method's settings on your own environment."""

from collections.abc import Callable
from functools import partial
from typing import Any

from tdbook.tabular.results import Runs
from tdbook.tabular.tasks import Env
from tdbook.tabular.tuning import search
from tdbook.tuning import TUNING_RUNS, TUNING_SEED, Grid, Measure, Tuning, score


def tune(
    env: Env,
    method: Callable[..., Runs],
    grid: Grid,
    *,
    runs: int = TUNING_RUNS,
    seed: int = TUNING_SEED,
    measure: Measure = score,
    **settings: Any,
) -> Tuning:
    """As `tabular.tune`, for the method `tiled_sarsa` or `tiled_td`."""
    return search(partial(method, env), grid, measure, settings | {"runs": runs, "seed": seed})
