"""Marking update rules, so that one which is called as a learner names the right call."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from tdbook._core.rules import MARKED, Marked


def rule_for[Function: Callable[..., Any]](
    learner: str, first: type = np.ndarray
) -> Callable[[Function], Function]:
    """Mark a rule that `learner` runs, whose own first argument is a `first`.

    Only a call from Python is checked. Loops and compiled rules get the rule itself.
    """

    def mark(rule: Function) -> Any:
        @functools.wraps(rule, updated=())
        def checked(*arguments: Any, **keywords: Any) -> Any:
            given = arguments[:1] or keywords.values()
            if not any(isinstance(argument, first) for argument in given):
                raise TypeError(
                    f"{rule.__name__} is an update rule: its first argument is the "
                    f"{first.__name__} that it works on. " + _advice(MARKED[checked])
                )
            return rule(*arguments, **keywords)

        # Tracebacks and profilers then show the rule's own name.
        checked.__code__ = checked.__code__.replace(co_name=rule.__name__)  # type: ignore[attr-defined]
        MARKED[checked] = Marked(rule, learner)
        return checked

    return mark


def _advice(marked: Marked) -> str:
    package = marked.learner.partition(".")[0]
    problem = "chain" if package == "linear" else "env"
    return (
        f"To learn with it, call {marked.learner}({problem}, {package}.{marked.rule.__name__}, ...)"
    )


def require_rule_for(learner: str, method: Any) -> None:
    """Refuse one of the library's rules that another learner runs."""
    if callable(method) and method in MARKED and MARKED[method].learner != learner:
        raise TypeError(f"{learner} cannot run {method.__name__}. {_advice(MARKED[method])}")
