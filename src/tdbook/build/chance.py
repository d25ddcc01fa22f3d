"""How far trained networks' results may move by chance. It follows from the accepted runs alone.

On another processor, rounding acts like new seeds. docs/drift.md gives the reasons for these rules.
"""

import math
import statistics
from collections.abc import Sequence

from tdbook.records.entries import Entry

# A correct book may fail once in 100. The rest of that allows for skewed runs, and for curves.
MEAN_ALARMS, CLAIM_ALARMS = 0.001, 0.003  # each for the whole book
LEAST_SPREAD = 0.03  # of the accepted value, since runs that reach a ceiling hardly differ
STRAYS, DEAD = 1 / 8, 1 / 4  # shares of the runs
MARGINS = 4  # by which a point of a trained curve may move


def _spread(old: Entry) -> float:
    """The standard deviation between runs."""
    return max(old.se * math.sqrt(old.runs), LEAST_SPREAD * abs(old.value), 1e-9)


def tolerance(old: Entry, numbers: int) -> float:
    """How far a second study's value may lie from the first's, when `numbers` share the risk."""
    from scipy.special import stdtrit  # slow to import, and an idle build does without

    runs = max(old.runs, 2)
    critical = -stdtrit(runs - 1, MEAN_ALARMS / max(numbers, 1) / 2)
    return max(critical * _spread(old) * math.sqrt(2 / runs), old.reach)


def mean_without_strays(old: Entry, new: Entry) -> float:
    """The new mean, with a few runs from outside the accepted range moved to its edge.

    A failure that strikes one run in fifty may well be absent from the accepted runs.
    """
    if not (old.samples and new.samples):
        return new.value
    low = min(old.samples)
    high = max(old.samples)
    beyond = sorted((x - min(max(x, low), high) for x in new.samples), key=abs, reverse=True)
    return new.value - sum(beyond[: int(STRAYS * new.runs)]) / new.runs


def dead_runs(old: Entry, new: Entry) -> int:
    """How many runs lie below every accepted run, if that is a quarter of them or more.

    Among 64 runs, that happens by chance 5 times in a million. Fewer must lie well below.
    """
    if not (old.samples and new.samples):
        return 0
    spreads = max(2 * math.log2(64 / old.runs), 0.05)  # above 0, as stored runs are rounded
    floor = min(old.samples) - spreads * _spread(old)
    dead = sum(x < floor for x in new.samples)
    return dead if dead >= max(DEAD * new.runs, 4) else 0


def point_tolerances(values: Sequence[float], margins: Sequence[float]) -> list[float]:
    """For each point of a curve. One whose runs happened to agree gets the curve's usual margin."""
    usual = math.sqrt(statistics.fmean(margin**2 for margin in margins))
    return [
        max(MARGINS * max(margin, usual), LEAST_SPREAD * abs(value))
        for value, margin in zip(values, margins, strict=True)
    ]


def flip_chance(claim: Entry) -> float:
    """The chance that a second study finds the other sign."""
    from scipy.special import stdtr

    if not claim.se:
        return float(claim.value <= 0)
    return float(stdtr(claim.runs - 1, -claim.value / claim.se / math.sqrt(2)))
