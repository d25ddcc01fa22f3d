"""Curves and intervals. Each mark remembers its data, so that the book can check and publish it."""

from collections.abc import Mapping
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from tdbook import stats
from tdbook._core import checks
from tdbook.plot.style import BLUE, GREY, legend, styled, subplots


class Series(NamedTuple):
    label: str
    x: np.ndarray  # numbers along a curve, or the names of rows
    y: stats.Estimate  # of arrays; runs is 0 for exact values


DRAWN: WeakKeyDictionary[Axes, list[Series]] = WeakKeyDictionary()


def remember(ax: Axes, label: str, x: ArrayLike, y: Any) -> None:
    if not isinstance(y, stats.Estimate):
        values = np.asarray(y, dtype=float)
        y = stats.Estimate(values, np.zeros_like(values), values, values, 0)
    DRAWN.setdefault(ax, []).append(Series(label, np.asarray(x), y))


def _estimate(samples: Any) -> stats.Estimate:
    return samples if isinstance(samples, stats.Estimate) else stats.mean(samples)


def band(ax: Axes, x: ArrayLike, samples: Any, label: str, **style: Any) -> None:
    """The mean of (runs, points) samples, or a ready `Estimate`, with its 95% interval."""
    y = _estimate(samples)
    if np.shape(y.value) != np.shape(x):
        raise ValueError(
            f"the samples of {label!r} must be (runs, {np.size(x)} points), as x is, but a run has "
            f"the shape {np.shape(y.value)}: for one run alone, use plot.single"
        )
    (curve,) = ax.plot(x, y.value, label=label, **style)
    ax.fill_between(x, y.low, y.high, color=curve.get_color(), alpha=0.22, linewidth=0)
    remember(ax, label, x, y)


def line(ax: Axes, x: ArrayLike, y: ArrayLike, label: str, **style: Any) -> None:
    """A curve that is exact, and so has no band."""
    ax.plot(x, y, label=label, **style)
    remember(ax, label, x, y)


def single(ax: Axes, x: ArrayLike, y: ArrayLike, label: str, **style: Any) -> None:
    """Points or a curve from single runs, which have no interval."""
    ax.plot(x, y, label=label, **style)
    remember(ax, label, x, stats.Estimate(y, np.nan, np.nan, np.nan, 1))


def level(ax: Axes, y: float, label: str, **style: Any) -> None:
    """A horizontal line for a reference value."""
    ax.axhline(y, label=label, **{"color": GREY, "linestyle": ":", "linewidth": 1.2, **style})


def intervals(
    ax: Axes, rows: Mapping[str, Any], label: str = "mean", shift: float = 0, **style: Any
) -> None:
    """One dot and 95% interval for each named sample or `Estimate`, from top to bottom."""
    if not isinstance(rows, Mapping) or not rows:
        raise TypeError("rows must be a dict with at least one entry, as in {'SARSA': scores}")
    estimates = {name: _estimate(samples) for name, samples in rows.items()}
    for name, estimate in estimates.items():
        if np.ndim(estimate.value):
            raise ValueError(f"{name!r} must hold one number a run: take each run's mean, say")
    value, se, low, high, runs = np.array(list(estimates.values())).T
    places = np.arange(len(rows))
    style = {"color": BLUE, "marker": "o", **style}
    whiskers = np.maximum([value - low, high - value], 0)
    ax.errorbar(
        value, places + shift, xerr=whiskers, linestyle="none", capsize=2, label=label, **style
    )
    ax.set_yticks(places, list(rows))
    ax.set_ylim(len(rows) - 0.5, -0.5)
    remember(ax, label, list(rows), stats.Estimate(value, se, low, high, int(runs.min())))


def _as_curves(name: Any, given: Any) -> np.ndarray:
    """Plain numbers as (runs, points)."""
    try:
        array = np.asarray(given, dtype=float)
    except TypeError, ValueError:
        array = np.zeros(())
    # A DataFrame's points usually run down its rows, which would be taken for runs.
    if array.ndim not in (1, 2) or not array.size or hasattr(given, "columns"):
        shape = f" of shape {array.shape}" if array.ndim else ""
        raise TypeError(
            f"cannot draw {name!r}, which is of type {type(given).__name__}{shape}: pass a "
            "learner's result, an array of (runs, points) with runs of one length, or one curve. "
            "For several of those, pass a dict by name"
        )
    if not np.isfinite(array).all():
        raise ValueError(f"{name!r} holds NaN or infinity: leave out those runs or points")
    return np.atleast_2d(array)


@styled()
def curves(results: Any, *, window: int = 1, ax: Axes | None = None) -> Axes:
    """Learning curves with 95% bands, for one learner's runs or a dict of them by name.

    An array of (runs, points), or a single curve, will do for a learner's runs: label its axes
    yourself. `window` smooths each run first. A learner with any diverged run is named as such,
    not drawn.
    """
    window = checks.count("window", window)
    given = results if isinstance(results, Mapping) else {"mean": results}
    if given is not results and not hasattr(results, "curves"):
        given = {"mean": _as_curves("results", results)}
    if not given:
        raise ValueError("results is empty: pass at least one learner's runs")
    named = {k: v if hasattr(v, "curves") else _as_curves(k, v) for k, v in given.items()}
    ax = ax or subplots()[1]
    for name, runs in named.items():
        label = str(name).replace("$", r"\$")
        if isinstance(runs, np.ndarray):
            smooth = stats.moving_mean(runs, window)
            band(ax, np.arange(1, smooth.shape[1] + 1), smooth, label)
            continue
        if failed := np.sum(getattr(runs, "diverged", 0)):
            ax.plot([], [], label=f"{label}: {failed} of {len(runs.curves)} runs diverged")
            continue
        smooth = stats.moving_mean(runs.curves, window)
        if hasattr(runs, "curve_steps"):
            band(ax, runs.curve_steps, stats.bootstrap_mean(smooth), label)
            ax.set(xlabel="Steps", ylabel="Training return")
        else:
            band(ax, np.arange(1, smooth.shape[1] + 1), smooth, label)
            ax.set(xlabel="Episode", ylabel="RMS error" if hasattr(runs, "errors") else "Return")
    if len(ax.figure.axes) == 1:
        legend(ax.figure)
    return ax
