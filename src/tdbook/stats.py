"""Means and intervals over independent runs, which lie along the first axis."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tdbook._core import checks

__all__ = [
    "Estimate",
    "mean",
    "bootstrap_mean",
    "bootstrap",
    "difference",
    "interquartile_mean",
    "unanimous",
    "moving_mean",
    "wrong_ranking",
]

RESAMPLES = 2000


class Estimate(NamedTuple):
    """A value with its standard error, its 95% interval and the number of runs behind it."""

    value: Any
    se: Any
    low: Any
    high: Any
    runs: int


def _finite(samples: ArrayLike) -> np.ndarray:
    array = np.asarray(samples, dtype=float)
    if array.ndim == 0 or len(array) == 0:
        raise ValueError("samples must hold one row a run, and at least one run")
    bad = ~np.isfinite(array.reshape(len(array), -1)).all(axis=1)
    if bad.any():
        raise ValueError(
            f"{bad.sum()} of {len(array)} runs diverged or hold NaN (first: run {bad.argmax()}), "
            "so their mean would mislead"
        )
    return array


def with_interval(value: Any, se: Any, runs: int, freedom: float | None = None) -> Estimate:
    """Student's 95% interval around a value."""
    from scipy.special import stdtrit  # here, so that the rest runs in a browser

    half = stdtrit(runs - 1 if freedom is None else freedom, 0.975) * se
    return Estimate(value, se, value - half, value + half, runs)


def mean(samples: ArrayLike) -> Estimate:
    """The mean over runs, with Student's 95% interval. One run has no interval: it is NaN."""
    array = _finite(samples)
    runs = len(array)
    spread = array.std(axis=0, ddof=1) if runs > 1 else array[0] * np.nan
    return with_interval(array.mean(axis=0), spread / np.sqrt(runs), runs)


def unanimous(value: float, runs: int) -> Estimate:
    """A percentage that was 0 in every run, or 100, with Clopper and Pearson's 95% interval."""
    if checks.number("value", value) not in (0, 100):
        raise ValueError(f"value must be 0 or 100, got {value}: if the runs differ, use stats.mean")
    runs = checks.count("runs", runs)
    doubt = 100 * (1 - 0.025 ** (1 / runs))
    return Estimate(value, 0.0, max(value - doubt, 0), min(value + doubt, 100), runs)


def bootstrap(
    statistic: Callable[..., Any], *samples: ArrayLike, resamples: int = RESAMPLES
) -> Estimate:
    """Any statistic of independent samples, with a 95% percentile interval from resampled runs."""
    resamples = checks.count("resamples", resamples, least=2)
    if not callable(statistic):
        raise TypeError("statistic must be a function, and come first: bootstrap(np.median, runs)")
    if not samples:
        raise ValueError("there are no samples: pass at least one array, with a row for each run")
    arrays = [_finite(sample) for sample in samples]
    rng = np.random.default_rng(0)
    replicas = [
        statistic(*(array[rng.integers(len(array), size=len(array))] for array in arrays))
        for _ in range(resamples)
    ]
    low, high = np.quantile(replicas, [0.025, 0.975], axis=0)
    se = np.std(replicas, axis=0, ddof=1)
    return Estimate(statistic(*arrays), se, low, high, min(map(len, arrays)))


def bootstrap_mean(samples: ArrayLike) -> Estimate:
    """The mean with a bootstrap interval, which suits a few runs of a bounded, skewed score."""
    resampled = bootstrap(lambda runs: runs.mean(axis=0), samples)
    return mean(samples)._replace(low=resampled.low, high=resampled.high)


def interquartile_mean(*by_task: ArrayLike) -> Estimate:
    """The mean of the middle half of all tasks' runs, which must be on one scale.

    Its interval is a stratified bootstrap: each task's runs are drawn from that task alone
    (Agarwal et al., 2021).
    """
    return bootstrap(middle_half, *by_task)


def middle_half(*by_task: np.ndarray) -> np.ndarray:
    """The same with no interval. A quarter of the runs, rounded down, go at each end."""
    runs = np.sort(np.concatenate(by_task), axis=0)
    return runs[len(runs) // 4 : len(runs) - len(runs) // 4].mean(axis=0)


def welch(se_a: Any, runs_a: int, se_b: Any, runs_b: int) -> tuple[Any, Any]:
    """The standard error of a difference of independent means, and its degrees of freedom."""
    variance = se_a**2 + se_b**2
    with np.errstate(divide="ignore", invalid="ignore"):  # no spread, or a single run
        freedom = variance**2 / (np.divide(se_a**4, runs_a - 1) + np.divide(se_b**4, runs_b - 1))
    return variance**0.5, np.where(variance == 0, runs_a + runs_b - 2, freedom)[()]


def difference(a: ArrayLike, b: ArrayLike | float) -> Estimate:
    """The mean of a minus that of b. With equal run counts, runs are compared in pairs.

    Pairing is right when run i of both shares a seed, and costs little when they are independent.
    """
    first = np.asarray(a, dtype=float)
    second = np.asarray(b, dtype=float)
    if first.ndim and second.ndim and first.ndim != second.ndim:
        raise ValueError(
            f"a has the shape {first.shape} and b {second.shape}: give both the same axes, "
            "with runs along the first"
        )
    if second.ndim == 0 or first.ndim == 0 or len(first) == len(second):
        return mean(first - second)
    x = mean(first)
    y = mean(second)
    se, freedom = welch(x.se, x.runs, y.se, y.runs)
    return with_interval(x.value - y.value, se, min(x.runs, y.runs), freedom)


def moving_mean(curves: ArrayLike, window: int) -> np.ndarray:
    """Each point's mean with the window - 1 before it (fewer at the start), along the last axis."""
    window = checks.count("window", window)
    if np.ndim(curves) == 0:
        raise ValueError(f"curves must be an array with points along its last axis, got {curves!r}")
    totals = np.cumsum(curves, axis=-1, dtype=float)
    totals[..., window:] = totals[..., window:] - totals[..., :-window]
    return totals / np.minimum(np.arange(1, totals.shape[-1] + 1), window)


@lru_cache(maxsize=8)
def _draws(sizes: tuple[int, int], seeds: int, trials: int) -> list[np.ndarray]:
    """For each agent, how often each trial draws each run. A bootstrap asks for the same again."""
    rng = np.random.default_rng(seeds)
    counts = [np.zeros((trials, size)) for size in sizes]
    for table in counts:
        drawn = rng.integers(table.shape[1], size=(trials, seeds))
        np.add.at(table, (np.arange(trials)[:, None], drawn), 1)
    return counts


def wrong_ranking(better: ArrayLike, worse: ArrayLike, seeds: int, trials: int = 4000) -> float:
    """How often a study with this many seeds an agent puts the worse agent first."""
    seeds = checks.count("seeds", seeds)
    trials = checks.count("trials", trials)
    first = _finite(better)
    second = _finite(worse)
    if first.ndim != 1 or second.ndim != 1:
        raise ValueError(
            f"better and worse must hold one score a run, got the shapes {first.shape} and "
            f"{second.shape}: take each run's mean, or its last point"
        )
    size = 8.0 * trials * (len(first) + len(second) + 2 * seeds)
    checks.fits_in_memory("these studies", size, "use fewer trials or seeds")
    of_better, of_worse = _draws((len(first), len(second)), seeds, trials)
    return float(np.mean(of_better @ first < of_worse @ second))
