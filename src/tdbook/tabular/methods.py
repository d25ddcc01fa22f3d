"""`control`, the one call that runs any control method."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from tdbook._core.rules import compile_rule, seeder_for
from tdbook.tabular.loop import run_control
from tdbook.tabular.one_step import one_step_episode
from tdbook.tabular.results import Control
from tdbook.tabular.rules import require_rule_for
from tdbook.tabular.tasks import Env


def _is_whole_method(method: Any) -> bool:
    """A rule takes its arguments by position, and a whole method takes settings by name."""
    if not callable(method):
        return False
    return any(p.kind is p.VAR_KEYWORD for p in inspect.signature(method).parameters.values())


def control(env: Env, method: Callable[..., Any], **settings: Any) -> Control:
    """Learn to act with any control method of this module, or with your own rule.

    `env` is a `FiniteMDP`, a Gymnasium id or environment, or a function or class that makes one.
    Its observations must be discrete, and its masks of legal actions are honoured.

    A rule, such as `q_learning`, is a plain function
    ``rule(q, reward, next_state, next_action, epsilon, gamma)`` that returns the target; the loop
    handles terminal states and the step size. States and actions are numbers here, and in q,
    illegal actions hold -inf.

    The settings are `alpha` and `epsilon` (numbers or schedules), `gamma`, `episodes`, the method's
    own such as `n`, and optionally `runs`, `seed`, `initial`, `snapshots` (episode counts at which
    to keep q), `max_steps` (which cuts an episode short) and `progress`.

    `initial` is q's first value, or an array, a `.table()` or earlier results to go on from. Those
    are matched to `env` by their labels, and what they lack begins at 0. Run i goes on from run i,
    or all from one.
    """
    require_rule_for("tabular.control", method)
    if _is_whole_method(method):
        return method(env, **settings)
    example = (np.zeros((1, 1)), 0.0, 0, 0, 0.0, 0.0)
    signature = "(q, reward, next_state, next_action, epsilon, gamma)"
    rule = compile_rule(method, example, signature, gives_number=True)
    return run_control(env, one_step_episode, lambda _: rule, seeder_for(method), **settings)
