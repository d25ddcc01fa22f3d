"""Keeping the library's machine code on disk, so that only the first process compiles it.

numba's own cache misses a change to a helper in another file, and never finds a function that takes
another as an argument. Here each entry is sealed with a digest of all that its code reads.
"""

import contextlib
import inspect
import io
import pickle
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from types import CodeType
from typing import Any

import numba
import numpy as np
from numba.core.caching import FunctionCache, NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys

from tdbook._core.files import write_atomically
from tdbook._core.fingerprints import content_digest, digest
from tdbook._core.inspection import is_ours, names_in

_VERSIONS = [sys.version, numba.__version__, np.__version__]
_SWITCHES = ("BOUNDSCHECK", "OPT")


class _ForeignCode(Exception):
    """A reader's code takes part, so nothing is kept."""


def _contents(value: Any) -> Any:
    """All that compiling takes from a value, as it stands in memory."""
    if hasattr(value, "py_func"):
        contents = [_options(value), _contents(value.py_func)]
        if getattr(value._cache, "compiled_from", None) not in (None, contents):
            raise _ForeignCode  # patched since, so its machine code in memory says otherwise
        return contents
    if inspect.isfunction(value) and is_ours(value):
        read = sorted(names_in(value.__code__) & value.__globals__.keys())
        outside = (*_held_by(value), *map(value.__globals__.get, read))
        return _contents((value.__code__, value.__defaults__, *outside))
    if isinstance(value, CodeType):
        return _contents((value.co_code, value.co_names, value.co_consts))
    if isinstance(value, tuple):
        return [getattr(value, "_fields", None), *map(_contents, value)]
    if isinstance(value, int | float | str | bytes | np.generic | None):
        return repr(value)
    if inspect.ismodule(value) and value.__name__ in ("numpy", "math", "random"):
        return value.__name__
    if inspect.isclass(value) and is_ours(value):
        return [value.__qualname__, getattr(value, "_fields", None)]
    raise _ForeignCode


def _options(function: Any) -> str:
    return repr(sorted(function.targetoptions.items()))


def _held_by(function: Any) -> tuple[Any, ...]:
    return tuple(cell.cell_contents for cell in function.__closure__ or ())


def _within(kind: Any) -> Iterator[Any]:
    """A numba type, and those of its members."""
    yield kind
    for member in getattr(kind, "types", ()):
        yield from _within(member)


def _name(kind: Any) -> str:
    """A type's name, without the memory address that a function's has."""
    if isinstance(kind, numba.types.Dispatcher):
        return kind.dispatcher.py_func.__qualname__
    if isinstance(kind, numba.types.BaseTuple):
        return f"{_contents(getattr(kind, 'instance_class', None))} of {len(kind)}"
    return f"{kind} {getattr(kind, 'sig', '')}"


class _Entry:
    """The file for one function and one set of argument types. A new version replaces the old."""

    def __init__(self, function: Any, arguments: tuple[Any, ...], codegen: Any) -> None:
        kinds = [kind for argument in arguments for kind in _within(argument)]
        self.passed = [kind for kind in kinds if isinstance(kind, numba.types.Dispatcher)]
        machine = codegen.magic_tuple(), sys.version_info[:2]
        use = digest([*map(_name, kinds)], _options(function), machine)
        source = function.py_func
        name = f"{source.__module__}.{source.__qualname__}-{use}.nbc".replace("<locals>.", "")
        self.path = Path(FunctionCache(source).cache_path, name)
        code = _contents((function, *(kind.dispatcher for kind in self.passed)))
        self.version = digest(code, _VERSIONS, [str(getattr(numba.config, n)) for n in _SWITCHES])

    def _seal(self, content: bytes) -> bytes:
        return content_digest(self.version.encode() + content).encode()

    def read(self) -> Any:
        """None if the entry is outdated or damaged."""
        seal, _, content = self.path.read_bytes().partition(b"\n")
        if seal != self._seal(content):
            return None
        reader = pickle.Unpickler(io.BytesIO(content))
        reader.persistent_load = self.passed.__getitem__  # type: ignore[method-assign]
        return reader.load()

    def write(self, payload: Any) -> None:
        places = {id(kind): place for place, kind in enumerate(self.passed)}
        writer: Any = numba.core.serialize.NumbaPickler(file := io.BytesIO())
        writer.persistent_id = lambda value: places.get(id(value))
        writer.dump(payload)
        write_atomically(self.path, self._seal(file.getvalue()) + b"\n" + file.getvalue())


class _Cache(NullCache):
    """It only saves time, so a folder that cannot be written is no error."""

    def __init__(self, function: Any) -> None:
        self.function = function
        self.compiled_from: Any = None

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            self.compiled_from = _contents(self.function)
        except _ForeignCode:
            self.compiled_from = "a reader's code"
        with contextlib.suppress(_ForeignCode, OSError, RuntimeError):
            if payload := _Entry(self.function, sig, target_context.codegen()).read():
                rtsys.initialize(target_context)
                return CompileResult._rebuild(target_context, *payload)
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        if not cres.library.has_dynamic_globals:  # addresses, which hold for one process
            with contextlib.suppress(_ForeignCode, OSError, RuntimeError):
                _Entry(self.function, sig, cres.codegen).write(cres._reduce())


def kept_on_disk(jit: Callable[..., Any], function: Any) -> Any:
    """`jit(function)`, which looks on the disk before it compiles."""
    if not is_ours(function):
        return jit(function)
    if function.__closure__:  # machine code is linked by name, so each closure needs its own
        try:
            function.__qualname__ += f"_{digest(_contents(_held_by(function)))[:12]}"
        except _ForeignCode:
            return jit(function)
    compiled = jit(function)
    compiled._cache = _Cache(compiled)
    return compiled
