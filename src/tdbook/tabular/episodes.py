"""Whole episodes under a fixed policy."""

from typing import NamedTuple

import numpy as np

from tdbook._core.jit import as_if_compiled, compiled, inlined
from tdbook._core.streams import pick, streams
from tdbook.envs.policies import Policy, by_label, probabilities, require_legal, row_of
from tdbook.envs.world import World, reset, step
from tdbook.tabular.tasks import Env, Task


class Episode(NamedTuple):
    """Action t, taken in states[t], paid rewards[t] and led to states[t + 1].

    A terminated episode's last state is an extra one, past the MDP's own, whose value stays 0. A
    truncated episode's last state is a real one, so a rule that bootstraps from it is right.
    """

    states: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray


def room_for(steps: int) -> Episode:
    return Episode(np.empty(steps + 1, np.int64), np.empty(steps + 1, np.int64), np.empty(steps))


def running_totals(chances: np.ndarray) -> np.ndarray:
    """Ending at exactly 1, so that rounding never picks an illegal action."""
    totals = np.cumsum(chances, axis=-1)
    return totals / np.maximum(totals[..., -1:], 1e-300)


class FixedPolicy:
    """A policy as arrays. With no table, a state's row is filled in when the state is met."""

    def __init__(self, task: Task, policy: Policy, name: str = "policy") -> None:
        self.problem = task.problem
        self.policy = policy
        self.name = name
        postponed = task.mdp is None and by_label(policy)
        self.chances = probabilities(task.problem, None if postponed else policy, name)
        self.cumulative = running_totals(self.chances)

    def meet(self, state: int, legal: np.ndarray) -> None:
        if self.policy is None:
            self.chances[state] = legal / legal.sum()
        elif by_label(self.policy):
            self.chances[state] = row_of(self.problem, self.policy, state, self.name)
        require_legal(self.problem, np.array([state]), self.chances[[state]], legal, self.name)
        self.cumulative[state] = running_totals(self.chances[state])


@compiled
def _record(world: World, cumulative_policy: np.ndarray, room: Episode, rng: np.ndarray) -> int:
    terminal_state, n_actions = cumulative_policy.shape
    state = reset(world, rng)
    room.states[0] = state
    t = 0
    over = False
    while not over:
        action = pick(rng, cumulative_policy[state], 0, n_actions - 1)
        room.rewards[t], state, terminated, truncated = step(world, state, action, rng)
        room.actions[t] = action
        t = t + 1
        over = terminated or truncated
        room.states[t] = terminal_state if terminated else state
    return t


@inlined  # so that references to the views are counted as the caller counts
def play(world: World, cumulative_policy: np.ndarray, room: Episode, rng: np.ndarray) -> Episode:
    """Sample one episode into `room`."""
    t = _record(world, cumulative_policy, room, rng)
    return Episode(room.states[: t + 1], room.actions[:t], room.rewards[:t])


def follow(task: Task, policy: FixedPolicy) -> list[Episode]:
    rngs = streams(task.seed, 1)
    played = []
    with task.open(rngs, policy.meet) as (world, _), as_if_compiled():
        room = room_for(world.step_limit)
        for _ in range(task.episodes):
            t = _record(world, policy.cumulative, room, rngs[0])
            parts = room.states[: t + 1], room.actions[:t], room.rewards[:t]
            played.append(Episode(*map(np.copy, parts)))
    return played


def sample_episodes(
    env: Env,
    policy: Policy = None,
    *,
    episodes: int = 1,
    seed: int = 0,
    max_steps: int | None = None,
) -> list[Episode]:
    """The episodes that run 0 of `predict` sees with this seed, with states and actions as numbers.

    `collect_log` gives the same steps under their own labels, and in the task's own rewards.
    """
    task = Task(env, episodes, 1, seed, max_steps)
    return follow(task, FixedPolicy(task, policy))
