"""The ledger, through which a notebook reports every result."""

import math
import os
import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tdbook import stats
from tdbook.records.entries import Entries, Entry


def slug(text: object) -> str:
    """A label as part of a ledger name: "TD, α = 0.1" becomes "td_alpha_0.1"."""
    spelled = re.sub("[α-ω]", lambda m: f" {unicodedata.name(m[0]).split()[-1]} ", str(text))
    spelled = (
        spelled.lower().replace("lamda", "lambda").replace("+", " plus ").replace("−", " minus ")
    )
    return re.sub(r"[^a-z0-9.]+", "_", spelled).strip("_")


def _gaps(larger: ArrayLike, smaller: ArrayLike) -> np.ndarray:
    """Run by run, or if one side has more runs, each run of the other against that side's mean."""
    a = np.asarray(larger, dtype=float)
    b = np.asarray(smaller, dtype=float)
    if a.ndim and b.ndim and len(a) != len(b):
        return a - b.mean() if len(a) < len(b) else a.mean() - b
    return a - b


def _reach(statistic: Callable[..., Any], samples: Sequence[ArrayLike]) -> float:
    """How far a skewed statistic can stray, which its standard error does not tell.

    Studies a quarter of the size scatter twice as widely, so a few hundred show the rare extremes.
    """
    rng = np.random.default_rng(0)
    arrays = [np.asarray(sample, dtype=float) for sample in samples]
    smaller = [
        statistic(*(rng.choice(array, max(len(array) // 4, 2)) for array in arrays))
        for _ in range(400)
    ]
    return float(np.nanmax(np.abs(np.subtract(smaller, statistic(*arrays)))))


class Ledger:
    """Records results by name. Prose reads them back with ``ledger["name"]``."""

    def __init__(self, entries: Entries, kind: str = "seeded") -> None:
        self.entries = entries
        self.kind = kind

    def __getitem__(self, name: str) -> Entry:
        return self.entries[name]

    def record(
        self, name: str, estimate: stats.Estimate, kind: str | None = None, samples: ArrayLike = ()
    ) -> Entry:
        """Record a ready estimate. Of trained networks, the runs behind a mean are kept too."""
        if not re.fullmatch(r"[a-z][a-z0-9_.@-]*", name):
            raise ValueError(
                f"a ledger name uses lower-case letters, digits and _ . @ -, got {name!r}"
            )
        value, se, low, high = map(float, estimate[:4])
        kept = np.asarray(samples if self.kind == "chaotic" else (), dtype=float).tolist()
        entry = Entry(name, kind or self.kind, value, se, low, high, estimate.runs, kept)
        if name in self.entries and BUILDING:
            raise ValueError(f"the ledger already has an entry {name!r}")
        self.entries[name] = entry
        return entry

    def exact(self, name: str, value: float, kind: str = "exact") -> Entry:
        """A value with no sampling error, or (as "seeded") one with no standard error."""
        return self.record(name, stats.Estimate(value, 0, value, value, 0), kind)

    def worked(self, **values: ArrayLike) -> None:
        """The exact numbers of an example or an answer, as "worked.NAME". A list's end _1, _2..."""
        for name, value in values.items():
            for place, number in enumerate(np.ravel(value), 1):
                self.exact(f"worked.{name}" + f"_{place}" * bool(np.ndim(value)), float(number))

    def probe(self, name: str, loss: float) -> Entry:
        """A deep agent's loss on fixed data, from `deep.probe`."""
        return self.exact(name, loss, "probe")

    def mean(self, name: str, samples: ArrayLike) -> Entry:
        """The mean of one number for each run."""
        if not np.isfinite(samples).all():  # let the page render, and the check name it
            return self.exact(name, math.nan, self.kind)
        estimator = stats.bootstrap_mean if self.kind == "chaotic" else stats.mean
        return self.record(name, estimator(samples), samples=samples)

    def percent(self, name: str, samples: ArrayLike) -> Entry:
        """A `mean` of percentages. It has an interval even if every run gave 0, or 100."""
        if (values := np.unique(samples).tolist()) in ([0], [100]):
            return self.record(name, stats.unanimous(values[0], np.size(samples)), samples=samples)
        return self.mean(name, samples)

    def statistic(self, name: str, statistic: Callable[..., Any], *samples: ArrayLike) -> Entry:
        """Any other function of the runs, with a bootstrap interval."""
        entry = self.record(name, stats.bootstrap(statistic, *samples, resamples=400))
        if self.kind == "chaotic":
            entry = self.entries[name] = replace(entry, reach=_reach(statistic, samples))
        return entry

    def difference(self, name: str, a: ArrayLike, b: ArrayLike) -> Entry:
        """The mean of a minus that of b, paired by run where the run counts match."""
        if np.shape(a) == np.shape(b):
            return self.mean(name, np.subtract(a, b, dtype=float))
        return self.record(name, stats.difference(a, b))

    def gain(self, name: str, better: ArrayLike, worse: ArrayLike) -> Entry:
        """A `difference` that the prose also claims to be positive."""
        self.claim(f"{name}.is_positive", better, worse)
        return self.difference(name, better, worse)

    def claim(self, name: str, larger: ArrayLike, smaller: ArrayLike) -> None:
        """The prose says that one mean exceeds another. Either may be a plain number."""
        self.record(name, stats.difference(larger, smaller), "claim", _gaps(larger, smaller))

    def fact(self, name: str, holds: object) -> None:
        """The prose says something that involves no chance, and this is whether it is so."""
        self.exact(name, bool(holds), "fact")


# A build runs each cell once, so a repeated name is a mistake. A reader may run a cell again.
BUILDING = "TDBOOK_BUILDING" in os.environ

ledger = Ledger(Entries())
"""Where a page enters each result that it quotes, and each claim that it makes."""

trained = Ledger(ledger.entries, "chaotic")
"""The same ledger, for results of trained networks, which rounding alone can change."""
