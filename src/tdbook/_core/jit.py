"""Compiling with numba. Without it, every function here leaves the code as plain Python."""

import contextlib
import ctypes
from collections.abc import Callable
from typing import Any

import numpy as np

from tdbook._core.optional import optional

numba = optional("numba")
COMPILING = numba is not None and not numba.config.DISABLE_JIT


def _jit(function: Callable[..., Any], **options: Any) -> Any:
    if not COMPILING:
        return function
    from tdbook._core.jit_cache import kept_on_disk

    jit = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)
    return kept_on_disk(jit, function)


def compiled(function: Callable[..., Any]) -> Any:
    """Compile a function that neither creates nor returns an array.

    Without numba's runtime no references are counted, which more than doubles a loop's speed.
    """
    return _jit(function, _nrt=False, forceinline=True)


def inlined(function: Callable[..., Any]) -> Any:
    """As `compiled`, but only as part of each caller, which may know how long its loops are."""
    return _jit(function, _nrt=False, forceinline=True, inline="always")


def allocating(function: Callable[..., Any]) -> Any:
    """Compile a function that may create arrays."""
    return _jit(function, _nrt=True)


def vectorized(function: Callable[..., Any]) -> Any:
    """Compile arithmetic in which a product and a sum may be rounded as one."""
    return _jit(function, _nrt=False, fastmath={"contract"})


def guarded(function: Callable[..., Any]) -> Any:
    """Compile a reader's function, with every index checked."""
    return _jit(function, _nrt=True, boundscheck=True)


def plain(function: Any) -> Any:
    """The Python function behind a compiled one."""
    return getattr(function, "py_func", function)


def callback(function: Callable[[int], int]) -> Any:
    """A function from integer to integer, as compiled code can call it. It must not raise."""
    return ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)(function) if COMPILING else function


def as_if_compiled() -> contextlib.AbstractContextManager:
    """Compiled arithmetic wraps and overflows in silence. Plain NumPy must be told to."""
    return contextlib.nullcontext() if COMPILING else np.errstate(all="ignore")
