"""Compiling the library's loops, and the reader's rules, with numba."""

import functools
import gc
import inspect
from collections.abc import Callable
from typing import Any

import joblib
import numba
from numba.core import event
from numba.extending import is_jitted

njit: Any = numba.njit  # its type stubs leave out options that we use
_ALWAYS = {"nogil": True, "no_cfunc_wrapper": True, "error_model": "numpy"}


class _PauseCollector(event.Listener):
    """Compiling makes so many objects that collecting them as it goes would slow it by a fifth."""

    def __init__(self) -> None:
        self.paused_for: object = None

    def on_start(self, compiling: event.Event) -> None:
        function = compiling.data["dispatcher"]
        if gc.isenabled() and (function.__module__ or "").startswith("tdbook."):
            self.paused_for = compiling.data
            gc.disable()

    def on_end(self, compiling: event.Event) -> None:
        if compiling.data is self.paused_for:
            self.paused_for = None
            gc.enable()


event.register("numba:compile", _PauseCollector())


def compiled(function: Callable[..., Any], inline: str = "never") -> Any:
    """Compile a function that neither creates nor returns an array.

    Without numba's runtime no references are counted, which more than doubles a loop's speed.
    Nothing is cached on disk: numba's cache misses changes to helpers in other files.
    """
    return njit(_nrt=False, forceinline=True, inline=inline, **_ALWAYS)(function)


def inlined(function: Callable[..., Any]) -> Any:
    """As `compiled`, but only as part of each caller, which may know how long its loops are."""
    return compiled(function, inline="always")


def allocating(function: Callable[..., Any]) -> Any:
    """Compile a function that may create arrays."""
    return njit(_nrt=True, **_ALWAYS)(function)


@functools.lru_cache(maxsize=64)
def _compile_once(rule: Callable[..., Any], frozen: tuple[str, ...]) -> Any:
    return njit(nogil=True, _nrt=True, error_model="numpy", boundscheck=True)(rule)


def compile_rule(rule: Callable[..., Any], example: tuple[Any, ...], signature: str) -> Any:
    """Compile a reader's plain function for arguments like `example`, or say why we cannot."""
    if not (is_jitted(rule) or inspect.isfunction(rule)):
        raise TypeError(f"rule must be a function {signature}, got {rule!r}")
    name = getattr(rule, "__name__", "")
    try:
        inspect.signature(rule).bind(*example)
    except TypeError:
        found = inspect.signature(rule)
        raise TypeError(f"rule {name} must take {signature}, not {found}") from None
    jitted: Any = rule
    if not is_jitted(rule):
        # numba freezes the outside variables that a function reads, so a new value needs new code.
        outside = inspect.getclosurevars(rule)
        values = {**outside.globals, **outside.nonlocals}.values()
        frozen = tuple(
            repr(v) if callable(v) or inspect.ismodule(v) else joblib.hash(v) for v in values
        )
        jitted = _compile_once(rule, frozen)
    try:
        jitted.compile(tuple(numba.typeof(argument) for argument in example))
    except Exception as error:  # numba raises many kinds, some outside its own hierarchy
        lines = [line for line in str(error).splitlines() if line.strip()]
        reason = [line for line in lines if not line.startswith(("Failed in", "During:"))]
        place = next((i for i, line in enumerate(reason) if line.startswith('File "')), len(reason))
        shown = "\n".join(reason[: min(place, 3)] + reason[place : place + 5])
        raise TypeError(
            f"rule {name} cannot be compiled. A rule may use numbers, loops, NumPy and other "
            f"functions marked @numba.njit. numba says:\n{shown}"
        ) from None
    return jitted
