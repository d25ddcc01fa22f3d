"""Checking a pure function on random inputs, and telling which mistake explains its results.

A task's model takes the name of a mistake to make, or None, and then the task's own arguments.
"""

import copy
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tdbook.classroom.hints import Wrong

Check = Callable[[Callable[..., Any], np.random.Generator], None]

CASES = 40
FALSE_FAILURE = 1e-6  # for one task, shared among its frequency tests
MOST_FREQUENCY_TESTS = 50


def same(got: Any, wanted: Any) -> bool:
    """Equal in shape and, to rounding, in value. Lists, arrays and tensors are all welcome."""
    if isinstance(wanted, tuple):
        whole = isinstance(got, tuple | list) and len(got) == len(wanted)
        return whole and all(map(same, got, wanted, strict=True))
    try:
        array = np.asarray(got.detach() if hasattr(got, "detach") else got, dtype=float)
    except TypeError, ValueError:
        return False
    alike = got is not None and array.shape == np.shape(wanted)
    return alike and np.allclose(array, wanted, rtol=1e-5, atol=1e-5, equal_nan=True)


def margin(draws: int) -> float:
    """How far a frequency may stray, by Hoeffding's inequality."""
    return math.sqrt(math.log(2 * MOST_FREQUENCY_TESTS / FALSE_FAILURE) / (2 * draws))


def diagnose(
    explains: Callable[[str | None], bool], mistakes: Iterable[str], otherwise: str
) -> None:
    """Pass if making no mistake explains the results. Else raise, with the mistake that does."""
    if not explains(None):
        raise Wrong(otherwise, next(filter(explains, mistakes), None))


def _brief(value: Any) -> str:
    with np.printoptions(legacy="1.25", precision=3):
        return " ".join(repr(value).split())[:300]


def _advice(case: tuple[Any, ...], got: Any, wanted: Any) -> str:
    """For a mistake that we do not recognize. It never gives the right values."""
    seen = f"Given {', '.join(map(_brief, case))}, you return {_brief(got)}."
    if hasattr(got, "shape") and not isinstance(wanted, tuple) and got.shape != np.shape(wanted):
        return f"{seen} Its shape should be {np.shape(wanted)}."
    return f"{seen} That is wrong: work through the case by hand."


@dataclass(frozen=True)
class Pure:
    model: Callable[..., Any]
    inputs: Callable[[np.random.Generator], tuple[Any, ...]]
    mistakes: Sequence[str]
    convert: Callable[[Any], Any] = copy.deepcopy  # each argument, before the student gets it
    in_place: bool = False  # whether the function may change its first argument

    def __call__(self, function: Callable[..., Any], rng: np.random.Generator) -> None:
        cases = [self.inputs(rng) for _ in range(CASES)]
        given = [list(map(self.convert, case)) for case in cases]
        results = [function(*arguments) for arguments in given]
        if all(result is None for result in results):
            raise Wrong("Your function returns nothing.")

        def misses(mistake: str | None) -> list[tuple[tuple[Any, ...], Any]]:
            pairs = zip(cases, results, strict=True)
            with np.errstate(all="ignore"):  # a mistake may divide by zero
                return [(c, got) for c, got in pairs if not same(got, self.model(mistake, *c))]

        advice = "".join(_advice(c, got, self.model(None, *c)) for c, got in misses(None)[:1])
        diagnose(lambda mistake: not misses(mistake), self.mistakes, advice)
        for case, arguments in zip(cases, given, strict=True):
            if not all(map(same, arguments[self.in_place :], case[self.in_place :], strict=True)):
                raise Wrong(mistake="changed argument")


def numbers(rng: np.random.Generator, *shape: int) -> Any:
    """Values that are easy to work with by hand: one, or an array."""
    values = rng.integers(-40, 41, shape) / 8
    return values if shape else float(values)


def rewards(rng: np.random.Generator, count: int) -> np.ndarray:
    """Environments often pay whole numbers, and then an array of rewards holds integers."""
    return rng.integers(-5, 6, count) if rng.random() < 0.4 else numbers(rng, count)


def size(rng: np.random.Generator, least: int = 1) -> int:
    return int(rng.integers(least, 8))


def rate(rng: np.random.Generator) -> float:
    return int(rng.integers(1, 10)) / 10


def flags(rng: np.random.Generator) -> tuple[bool, bool]:
    """terminated and truncated. Gymnasium may set both."""
    return bool(rng.random() < 0.35), bool(rng.random() < 0.45)


def discount(
    mistake: str | None, gamma: float, terminated: Any = False, truncated: Any = False
) -> Any:
    """The weight on the next value, for someone who makes this mistake."""
    stops = terminated & (mistake != "terminal") | truncated & (mistake == "truncation")
    return (1.0 if mistake == "no gamma" else gamma) * (1 - stops)


def moved(mistake: str | None, estimate: Any, target: Any, alpha: float) -> Any:
    return estimate + alpha * (target - (0 if mistake == "no estimate" else estimate))
