"""One learner on a painted map, beside the exact answer."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from tdbook import envs, exact, tabular
from tdbook.envs.grid import Gridworld
from tdbook.tabular import planning

LOOKS = 40
STEP_LIMIT = 500


def picture(q: np.ndarray) -> dict[str, Any]:
    """What a map shows of a table: each cell's value, and a bit for each of its greedy actions."""
    values = [None if np.isnan(v) else round(v, 4) for v in q.max(axis=-1).tolist()]
    return {"values": values, "greedy": ((exact.greedy(q) > 0) @ [1, 2, 4, 8]).tolist()}


def _earned(world: Gridworld, q: np.ndarray, gamma: float) -> float | None:
    """The greedy policy's exact return, or None if it may never reach a goal."""
    policy = exact.greedy(q)
    try:
        world.require_an_end(policy)
    except ValueError:
        return None
    return exact.start_value(world, policy, gamma=gamma)


def watch(
    rule: Callable[..., Any],
    *,
    cells: str,
    slip: float,
    step: float,
    goal: float,
    cliff: float,
    gamma: float,
    episodes: int,
    **settings: Any,
) -> dict[str, Any]:
    """The exact answer, and the learner's table at up to `LOOKS` moments, closest early on."""
    if "G" not in cells:
        raise ValueError("the map has no goal: paint one")
    rewards = {"step_reward": step, "goal_reward": goal, "cliff_reward": cliff}
    world = envs.gridworld(cells, slip=slip, time_limit=STEP_LIMIT, **rewards)
    if not world.can_end(exact.greedy(exact.blank_q(world)))[world.start > 0].all():
        raise ValueError("no goal can be reached from the start: open a way there")
    *_, v_star = planning.policy_iteration(world, gamma)
    q_star = exact.look_ahead(world, v_star, gamma)
    counts = np.unique(np.r_[0, np.geomspace(1, episodes, LOOKS).round()].astype(int))
    with warnings.catch_warnings(action="ignore", category=tabular.DivergenceWarning):
        run = tabular.control(
            world, rule, gamma=gamma, episodes=episodes, snapshots=counts, **settings
        )
    if run.diverged[0]:
        raise OverflowError("the values diverged: they grew far past any return in this world")
    frames = [
        {"episodes": count, "earned": _earned(world, q, gamma), **picture(q)}
        for count, q in zip(counts.tolist(), run.history[0], strict=True)
    ]
    best = float(v_star[world.start > 0].mean())
    return {"frames": frames, "exact": {"earned": best, **picture(q_star)}}
