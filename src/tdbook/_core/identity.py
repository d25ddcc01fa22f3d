"""Telling one piece of a reader's code from another, in a way that holds between processes."""

import functools
import inspect
from collections.abc import Iterator
from types import CodeType
from typing import Any

import numpy as np

from tdbook._core.fingerprints import content_digest, digest


def names_in(code: CodeType) -> set[str]:
    inner = (names_in(constant) for constant in code.co_consts if isinstance(constant, CodeType))
    return set(code.co_names).union(*inner)


def package_of(value: Any) -> str:
    name = value.__name__ if inspect.ismodule(value) else getattr(value, "__module__", "")
    return (name or "").partition(".")[0]


def is_ours(value: Any) -> bool:
    return package_of(value) == "tdbook"


def _is_installed(value: Any) -> bool:
    return "-packages" in (getattr(inspect.getmodule(value), "__file__", None) or "")


def _parts(value: Any) -> list[Any]:
    """What a value's behaviour depends on. Lists and dictionaries may be logs, so they are out."""
    if isinstance(value, functools.partial):
        return [value.func, value.args, tuple(sorted(value.keywords.items()))]
    if isinstance(value, tuple):
        return list(value)
    if isinstance(value, CodeType):
        return [value.co_names, value.co_consts]
    if inspect.isfunction(value) and not _is_installed(value):
        read = sorted(names_in(value.__code__) & value.__globals__.keys())
        held = [cell.cell_contents for cell in value.__closure__ or ()]
        return [value.__code__, value.__defaults__, *held, *map(value.__globals__.get, read)]
    if inspect.isclass(value) and not _is_installed(value):
        own = (part for name, part in vars(value).items() if name[:2] != "__" or callable(part))
        return [*value.__bases__, *own]
    if callable(value) and not inspect.isclass(value) and hasattr(value, "__dict__"):
        return [type(value), *vars(value).values(), *getattr(value, "children", tuple)()]
    return []


def _facts(value: Any, seen: dict[int, Any]) -> Iterator[str]:
    if isinstance(value, int | float | str | np.generic | None):
        yield repr(value)
    elif isinstance(value, np.ndarray) and value.dtype != object:
        yield content_digest(value.tobytes())
    elif not isinstance(value, tuple) and id(value) in seen:
        return
    else:
        seen[id(value)] = value
        yield getattr(value, "__qualname__", type(value).__name__)
        for part in _parts(value):
            yield from _facts(part, seen)


def identity(code: Any) -> str:
    """A function, class or module's name, and a digest of the constants and names that it uses."""
    facts = list(_facts(code, {}))
    return f"{facts[0]} ({digest(facts)[:8]})"
