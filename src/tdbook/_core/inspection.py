"""What a function reads, and whose it is."""

import inspect
from types import CodeType
from typing import Any


def names_in(code: CodeType) -> set[str]:
    inner = (names_in(constant) for constant in code.co_consts if isinstance(constant, CodeType))
    return set(code.co_names).union(*inner)


def package_of(value: Any) -> str:
    name = value.__name__ if inspect.ismodule(value) else getattr(value, "__module__", "")
    return (name or "").partition(".")[0]


def is_ours(value: Any) -> bool:
    return package_of(value) == "tdbook"
