"""Batch learning: present the same episodes again and again until the estimates settle."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tdbook._core.jit import allocating, compiled
from tdbook._core.rules import bare
from tdbook._core.workers import Pulse, beat
from tdbook.envs.world import World
from tdbook.tabular.episodes import Episode, FixedPolicy, play, room_for
from tdbook.tabular.prediction_rules import returns
from tdbook.tabular.results import Prediction
from tdbook.tabular.rules import rule_for
from tdbook.tabular.starts import Initial, is_table
from tdbook.tabular.tasks import Task
from tdbook.tabular.truth import Truth

MAX_STATES = 1000  # the counts are a dense table of states by states
MAX_SWEEPS = 1_000_000


class Counts(NamedTuple):
    """All that batch learning needs from the episodes so far, summed for each state."""

    visits: np.ndarray
    rewards: np.ndarray
    returns: np.ndarray
    moves: np.ndarray  # to each next state


@rule_for("tabular.predict")
@allocating
def batch_mc(v: np.ndarray, seen: Counts, gamma: float) -> None:
    """Where repeated every-visit Monte Carlo settles: at each state's mean return."""
    for s in range(len(seen.visits)):
        if seen.visits[s]:
            v[s] = seen.returns[s] / seen.visits[s]


@compiled
def mean_td_error(v: np.ndarray, seen: Counts, s: int, gamma: float) -> float:
    targets = seen.rewards[s]
    for following in range(len(v)):
        targets += gamma * seen.moves[s, following] * v[following]
    return targets / seen.visits[s] - v[s]


@rule_for("tabular.predict")
@allocating
def batch_td(v: np.ndarray, seen: Counts, gamma: float) -> None:
    """Add each state's mean TD error over the batch, until none is left."""
    visited = np.flatnonzero(seen.visits)
    for _ in range(MAX_SWEEPS):
        settled = True
        for s in visited:
            delta = mean_td_error(v, seen, s, gamma)
            v[s] += delta
            settled &= abs(delta) <= 1e-13 * (1 + abs(v[s]))
        if settled:
            return
    raise RuntimeError("batch TD did not settle: use gamma < 1")


METHODS = (batch_td, batch_mc)


@allocating
def _learn(
    rule: Any,
    world: World,
    policy: np.ndarray,
    room: Episode,
    gamma: float,
    rngs: np.ndarray,
    pulse: Pulse,
    history: np.ndarray,
) -> None:
    n = len(policy)
    for run in range(len(rngs)):
        v = history[run, 0].copy()
        seen = Counts(np.zeros(n), np.zeros(n), np.zeros(n), np.zeros((n, n + 1)))
        for done in range(1, history.shape[1]):
            states, _, rewards = play(world, policy, room, rngs[run])
            g = returns(rewards, v[states[-1]], gamma)
            for t, s in enumerate(states[:-1]):
                seen.visits[s] += 1
                seen.rewards[s] += rewards[t]
                seen.returns[s] += g[t]
                seen.moves[s, states[t + 1]] += 1
            rule(v, seen, gamma)
            beat(pulse)
            for s in range(n):
                history[run, done, s] = v[s]


def require_no_steps(rule: Callable[..., None], alpha: Any, initial: Initial) -> None:
    reason = f"{rule.__name__} goes straight to where its episodes would settle"
    if alpha is not None:
        raise TypeError(f"{reason}, so it has no alpha: leave it out")
    if is_table(initial):
        raise TypeError(f"{reason}, which would wipe initial: give a number, or use td_zero")


def learn(
    task: Task,
    rule: Callable[..., None],
    policy: FixedPolicy,
    truth: Truth,
    gamma: float,
    start: np.ndarray,
    slots: np.ndarray,
) -> Prediction:
    """After each episode, run the rule on all the episodes so far."""
    if task.n_states > MAX_STATES:
        raise ValueError(f"batch learning takes up to {MAX_STATES} states, got {task.n_states}")
    task.require_room(16 * task.n_states)

    def work(rngs: np.ndarray, _: slice, pulse: Pulse) -> tuple[np.ndarray, ...]:
        history = np.tile(start, (len(rngs), task.episodes + 1, 1))
        with task.open(rngs, policy.meet) as (world, seen):
            room = room_for(world.step_limit)
            _learn(bare(rule), world, policy.cumulative, room, gamma, rngs, pulse, history)
        v = history[..., :-1]
        squares = (v[:, 1:] - truth.values)[..., truth.scored] ** 2
        errors = np.sqrt(squares.sum(axis=-1) / (len(truth.scored) or np.nan))
        return errors, v[:, -1], v[:, slots >= 0], seen

    errors, v, history, seen = task.over_runs(work)
    diverged = np.zeros(task.runs, bool)
    labels = task.problem.labels
    return Prediction(errors, v, history, diverged=diverged, labels=labels, seen=seen, env=task.env)
