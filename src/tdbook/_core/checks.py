"""Argument checks whose errors name the argument."""

import math
from collections.abc import Collection
from numbers import Integral, Real

from tdbook._core.optional import optional

psutil = optional("psutil")


def number(name: str, value: object, low: float = -math.inf, high: float = math.inf) -> float:
    """`value` as a finite float in [low, high]."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, got {value!r}")
    if not math.isfinite(value):
        raise ValueError(f"{name} must be finite, got {value}")
    if not low <= float(value) <= high:
        bounds = f"at least {low:g}" if high == math.inf else f"in [{low:g}, {high:g}]"
        raise ValueError(f"{name} must be {bounds}, got {value}")
    return float(value)


def fraction(name: str, value: object) -> float:
    return number(name, value, 0, 1)


def positive(name: str, value: object, high: float = math.inf) -> float:
    checked = number(name, value)
    if not 0 < checked <= high:
        bounds = "above 0" if high == math.inf else f"in (0, {high:g}]"
        raise ValueError(f"{name} must be {bounds}, got {value}")
    return checked


def count(name: str, value: object, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be a whole number, got {value!r}")
    if int(value) < least:
        raise ValueError(f"{name} must be at least {least}, got {value}")
    return int(value)


def count_or_none(name: str, value: object) -> int | None:
    return None if value is None else count(name, value)


def index(name: str, value: object, size: int) -> int:
    if (checked := count(name, value, least=0)) >= size:
        raise ValueError(f"{name} must be below {size}, got {value}")
    return checked


def choice(name: str, value: object, options: Collection[object]) -> None:
    if value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, got {value!r}")


def fits_in_memory(what: str, size: float, advice: str) -> None:
    """Refuse at once a job whose arrays, `size` bytes in all, could not be held."""
    free = psutil.virtual_memory().available if psutil else math.inf
    if size > free:
        raise MemoryError(
            f"{what} would take {size / 1e9:,.1f} GB of memory and {free / 1e9:,.1f} GB is free: "
            f"{advice}"
        )
