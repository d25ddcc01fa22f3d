"""Step sizes and exploration rates that change as learning goes on."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tdbook._core import checks
from tdbook._core.jit import compiled


@dataclass(frozen=True)
class Schedule:
    """A value for alpha or epsilon. Make one with `per_visit`, `linear` or `exponential`."""

    start: float
    end: float
    span: int = 1  # episodes from start to end, in a straight line
    decay: float | None = None  # or else the factor for each episode
    power: float = 0.0  # of the visit count that divides the value
    prior: float = 0.0  # the count before the first visit

    def by_episode(self, episodes: int) -> np.ndarray:
        """The value in each episode, before any division by visits."""
        passed = np.arange(episodes)
        if self.decay is not None:
            return np.maximum(self.start * self.decay**passed, self.end)
        return np.interp(passed, [0, self.span], [self.start, self.end])


def per_visit(power: float = 1.0, scale: float = 1.0, prior: float = 0.0) -> Schedule:
    """scale / n^power on the nth visit: to the entry for alpha, and to the state for epsilon.

    The count begins at `prior`, which is how many visits the `initial` values are worth.
    """
    power = checks.positive("power", power, high=1)
    return Schedule(scale, scale, power=power, prior=checks.number("prior", prior, low=0))


def linear(start: float, end: float, episodes: int) -> Schedule:
    """A straight line from start to end over so many episodes, then constant."""
    return Schedule(start, end, span=checks.count("episodes", episodes))


def exponential(start: float, decay: float, floor: float) -> Schedule:
    """From start, times `decay` after each episode, but never below the floor."""
    if checks.number("floor", floor) > checks.number("start", start):
        raise ValueError(f"floor must not exceed start, got {floor} and {start}")
    return Schedule(start, floor, decay=checks.positive("decay", decay, high=1))


def _as_schedule(value: Any) -> Schedule:
    return value if isinstance(value, Schedule) else Schedule(value, value)


def alpha_schedule(alpha: float | Schedule | None) -> Schedule:
    schedule = _as_schedule(alpha)
    for bound in (schedule.start, schedule.end):
        checks.positive("alpha", bound, high=1)
    return schedule


def epsilon_schedule(epsilon: float | Schedule) -> Schedule:
    schedule = _as_schedule(epsilon)
    for bound in (schedule.start, schedule.end):
        checks.fraction("epsilon", bound)
    return schedule


class Rate(NamedTuple):
    """A schedule within one episode, as compiled rules see it."""

    scale: float
    power: float
    visits: np.ndarray


@compiled
def visit(rate: Rate, entry: int | tuple[int, ...]) -> float:
    """Count one more visit to an entry, and give the rate for that visit."""
    if rate.power == 0:
        return rate.scale
    rate.visits[entry] += 1
    count = rate.visits[entry]
    return rate.scale / (count if rate.power == 1 else count**rate.power)
