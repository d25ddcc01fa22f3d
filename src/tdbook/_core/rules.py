"""Compiling a reader's rule so that it behaves as it would in Python.

numba freezes the outside variables that a function reads. So each call copies the rule and its
helpers as they now stand, and compiles them again if anything that they read has changed.
"""

import contextlib
import functools
import inspect
import random
import re
from collections.abc import Callable, Iterator
from types import CellType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from tdbook._core.inspection import is_ours, names_in, package_of
from tdbook._core.jit import COMPILING, compiled, guarded, numba, plain
from tdbook._core.optional import optional

joblib = optional("joblib")
MOST_REMEMBERED = 64
_KNOWN_TO_NUMBA = {"numpy", "numba", "scipy", "math", "cmath", "random", "operator", "heapq"}
_remembered: dict[tuple, Any] = {}
_compiled_once = functools.cache(compiled)


class Marked(NamedTuple):
    rule: Any
    learner: str  # the function that runs it


MARKED: dict[Any, Marked] = {}  # the library's rules, by the checking functions that readers see


def bare(function: Any) -> Any:
    """One of the library's rules without the check on its call, or any other function as it is."""
    return MARKED[function].rule if function in MARKED else function


class _Snapshot:
    """Copies of functions and of all that they read. `key` tells one snapshot from another."""

    def __init__(self) -> None:
        self.key: list[object] = []
        self.copies: dict[object, Any] = {}

    def of(self, value: Any, names: set[str]) -> Any:
        is_module = inspect.ismodule(value)
        is_function = inspect.isfunction(plain(value))
        if package_of(value) in _KNOWN_TO_NUMBA and (is_module or callable(value)):
            self.key.append(repr(value))
            return value
        if is_function:
            return self.function(value)
        if is_module:
            return self.module(value, names)
        try:
            self.key.append(joblib.hash(value))
        except Exception:  # what cannot be pickled cannot be compiled, and numba will say why
            self.key.append(object())
        return value

    def module(self, module: ModuleType, names: set[str]) -> ModuleType:
        place = (module, frozenset(names))
        if place not in self.copies:
            copy = self.copies[place] = ModuleType(module.__name__)
            for name in sorted(names & vars(module).keys()):
                setattr(copy, name, self.of(getattr(module, name), names))
        return self.copies[place]

    def function(self, function: Any) -> Any:
        function = bare(function)
        if is_ours(function):
            self.key.append(function)
            return function if function is not plain(function) else guarded(function)
        source = plain(function)
        self.key.append(source.__code__)
        if source not in self.copies:
            names = names_in(source.__code__)
            scope = dict(source.__globals__)
            cells = tuple(CellType() for _ in source.__closure__ or ())
            defaults = tuple(self.of(value, names) for value in source.__defaults__ or ())
            copy = FunctionType(source.__code__, scope, source.__name__, defaults or None, cells)
            self.copies[source] = guarded(copy)  # before its helpers, which may call it in turn
            for name in sorted(names & scope.keys()):
                scope[name] = self.of(scope[name], names)
            for cell, old in zip(cells, source.__closure__ or (), strict=True):
                cell.cell_contents = self.of(old.cell_contents, names)
        return self.copies[source]


def _as_it_stands(rule: Callable[..., Any]) -> Any:
    snapshot = _Snapshot()
    copy = snapshot.function(rule)
    if len(_remembered) >= MOST_REMEMBERED:
        _remembered.clear()
    return _remembered.setdefault(tuple(snapshot.key), copy)


def _reason(error: Exception) -> str:
    """The few lines of numba's message that say what and where."""
    lines = [line for line in re.sub(r"\x1b\[\d+m", "", str(error)).splitlines() if line.strip()]
    reason = [line for line in lines if not line.startswith(("Failed in", "During:"))]
    place = next((i for i, line in enumerate(reason) if line.startswith('File "')), len(reason))
    return "\n".join(reason[: min(place, 3)] + reason[place : place + 5])


def _giving_numbers(rule: Callable[..., Any]) -> Callable[..., Any]:
    """In plain Python, a rule's result can only be checked as it comes."""

    @functools.wraps(rule)
    def checked(*step: Any) -> Any:
        target = rule(*step)
        if isinstance(target, float) or target is not None and np.ndim(target) == 0:
            return target
        raise TypeError(f"rule {rule.__name__} must return one number, the target, not {target!r}")

    return checked


def compile_rule(
    rule: Callable[..., Any], example: tuple[Any, ...], signature: str, gives_number: bool = False
) -> Any:
    """Compile a rule for arguments like `example`, or say why we cannot."""
    if not inspect.isfunction(plain(rule)):
        raise TypeError(f"rule must be a function {signature}, got {rule!r}")
    rule = bare(rule)
    name = rule.__name__
    found = inspect.signature(rule)
    try:
        found.bind(*example)
    except TypeError:
        raise TypeError(f"rule {name} must take {signature}, not {found}") from None
    if not COMPILING:
        return _giving_numbers(rule) if gives_number and not is_ours(rule) else rule
    if is_ours(rule):
        return rule if rule is not plain(rule) else _compiled_once(rule)
    left_out = [numba.types.Omitted(p.default) for p in found.parameters.values()][len(example) :]
    jitted = _as_it_stands(rule)
    types = (*map(numba.typeof, example), *left_out)
    try:
        jitted.compile(types)
    except Exception as error:  # numba raises many kinds, some outside its own hierarchy
        raise TypeError(
            f"rule {name} cannot be compiled. A rule and its helpers may use numbers, loops and "
            f"NumPy. numba says:\n{_reason(error)}"
        ) from None
    result = jitted.overloads[types].signature.return_type
    if gives_number and not isinstance(result, numba.types.Float | numba.types.Integer):
        raise TypeError(f"rule {name} must return one number, the target, not {result}")
    return jitted


@compiled
def _seed_globals(rng: np.ndarray) -> None:
    seed = int(rng[0] >> np.uint64(32))
    np.random.seed(seed)  # noqa: NPY002 (this is the generator that a rule can reach)
    random.seed(seed)


def seeder_for(rule: Any) -> Any:
    """What to call as a run begins, so that a reader's rule draws by that run's seed."""
    return None if is_ours(rule) else _seed_globals


@contextlib.contextmanager
def globals_kept() -> Iterator[None]:
    """Compiled code has its own generators. In plain Python, seeding would reach the reader's."""
    states = np.random.get_state(), random.getstate()  # noqa: NPY002
    try:
        yield
    finally:
        if not COMPILING:
            np.random.set_state(states[0])  # noqa: NPY002
            random.setstate(states[1])
