"""Curves and intervals. Each mark remembers its data, so that the book can check and publish it."""

from collections.abc import Mapping
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from tdbook import stats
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
    value, se, low, high, runs = np.array([_estimate(samples) for samples in rows.values()]).T
    places, style = np.arange(len(rows)), {"color": BLUE, "marker": "o", **style}
    whiskers = np.maximum([value - low, high - value], 0)
    ax.errorbar(
        value, places + shift, xerr=whiskers, linestyle="none", capsize=2, label=label, **style
    )
    ax.set_yticks(places, list(rows))
    ax.set_ylim(len(rows) - 0.5, -0.5)
    remember(ax, label, list(rows), stats.Estimate(value, se, low, high, int(runs.min())))


@styled()
def curves(results: Any, *, window: int = 1, ax: Axes | None = None) -> Axes:
    """Learning curves with 95% bands, for one learner's runs or a dict of them by name.

    `window` smooths each run first. A learner with any diverged run is named as such, not drawn.
    """
    ax = ax or subplots()[1]
    for name, runs in (results if isinstance(results, Mapping) else {"mean": results}).items():
        label = str(name).replace("$", r"\$")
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
