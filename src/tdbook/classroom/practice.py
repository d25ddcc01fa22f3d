"""Running the check for a task. A student's notebook and the grader run the very same one."""

import sys
import time
import traceback
from collections.abc import Callable, Container, Mapping
from typing import Any, NamedTuple

import numpy as np

from tdbook.classroom.hints import Wrong
from tdbook.classroom.own_work import own_work
from tdbook.classroom.tasks import check_for

SLOW_SECONDS = 5


class Verdict(NamedTuple):
    status: str
    message: str = ""


def attempt(action: Callable[[], Any]) -> Verdict:
    """A status and a message for a student, whatever their code does."""
    try:
        with own_work():
            action()
    except Wrong as wrong:
        return Verdict("wrong", str(wrong))
    except NotImplementedError:
        return Verdict("not done", "This is not written yet.")
    except MemoryError:
        return Verdict("out of memory", "Your code asked for too much memory.")
    except (Exception, SystemExit) as error:
        return Verdict("error", f"Your code raised {described(error)}")
    return Verdict("passed")


def described(error: BaseException) -> str:
    return traceback.format_exception_only(error)[-1].strip()


def built_in(name: str, work: Any) -> Callable[[], None]:
    test = check_for(name)
    assert test
    return lambda: test(work, np.random.default_rng(0))


def asserting(assertions: Callable[[], Any]) -> Callable[[], None]:
    """An instructor's check, whose failed assertion's message is the hint."""

    def run() -> None:
        try:
            assertions()
        except AssertionError as error:
            raise Wrong(str(error) or "This is not the right answer.") from None

    return run


def name_of(work: Any, names: Mapping[str, Any], known: Container[str]) -> str | None:
    """The task that this is, by the variable that holds it: a decorator may have renamed it."""
    held = [name for name, value in names.items() if value is work and name in known]
    own = getattr(work, "__name__", "")
    return own if own in held or not held and own in known else next(iter(held), None)


class _BuiltIn:
    def __contains__(self, name: Any) -> bool:
        return check_for(name) is not None


def check(work: Any, assertions: Callable[[], Any] | None = None) -> None:
    """Check one of an assignment's functions or classes, found by its name, and print a hint.

    An instructor's own task comes with its `assertions`.
    """
    if assertions:
        name = assertions.__name__.removeprefix("check_")
        action = asserting(assertions)
    elif found := name_of(work, sys._getframe(1).f_globals, _BuiltIn()):
        name = found
        action = built_in(found, work)
    else:
        raise ValueError(f"there is no check for {work!r}: keep the task's own name")
    started = time.thread_time()
    mark = attempt(action)
    if mark.status == "passed" and time.thread_time() - started > SLOW_SECONDS:
        mark = Verdict(
            "too slow", f"It is right, but the grader may stop it after {SLOW_SECONDS} seconds."
        )
    print(f"{name}: {mark.status}. {mark.message}".strip())
