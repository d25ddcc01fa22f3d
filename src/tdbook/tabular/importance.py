"""Importance sampling: one policy's value from another policy's episodes."""

import numpy as np

from tdbook._core import checks
from tdbook._core.jit import allocating
from tdbook._core.workers import Pulse, beat
from tdbook.envs.graphs import reachable
from tdbook.envs.policies import Policy
from tdbook.envs.world import World
from tdbook.tabular.episodes import Episode, FixedPolicy, play, room_for
from tdbook.tabular.tasks import Env, Task


def ordinary_importance(ratios: np.ndarray, returns: np.ndarray) -> np.ndarray:
    """The ordinary estimate after each episode, along the last axis."""
    episodes = np.arange(1, ratios.shape[-1] + 1)
    return np.cumsum(ratios * returns, axis=-1) / episodes


def weighted_importance(ratios: np.ndarray, returns: np.ndarray) -> np.ndarray:
    """The weighted estimate after each episode. It is 0 until some ratio is positive."""
    weight = np.cumsum(ratios, axis=-1)
    return np.cumsum(ratios * returns, axis=-1) / np.where(weight > 0, weight, 1)


@allocating
def _sample(
    world: World,
    policy: np.ndarray,
    room: Episode,
    odds: np.ndarray,
    gamma: float,
    rngs: np.ndarray,
    pulse: Pulse,
    ratios: np.ndarray,
    returns: np.ndarray,
) -> None:
    for run, i in np.ndindex(ratios.shape):
        states, actions, rewards = play(world, policy, room, rngs[run])
        beat(pulse)
        for t in range(len(rewards) - 1, -1, -1):
            ratios[run, i] *= odds[states[t], actions[t]]
            returns[run, i] = rewards[t] + gamma * returns[run, i]


def off_policy_returns(
    env: Env,
    target: Policy,
    behaviour: Policy = None,
    *,
    gamma: float,
    episodes: int,
    runs: int = 1,
    seed: int = 0,
    max_steps: int | None = None,
    progress: bool = True,
) -> tuple[np.ndarray, np.ndarray]:
    """Follow `behaviour`, and give each episode's ratio and return, both (runs, episodes).

    Pass them to `ordinary_importance` or `weighted_importance`. With a step limit, those estimate
    the return up to the limit.
    """
    task = Task(env, episodes, runs, seed, max_steps, progress, task_rewards=True)
    gamma = checks.fraction("gamma", gamma)
    task.require_room(16)
    wanted = FixedPolicy(task, target, "target")
    followed = FixedPolicy(task, behaviour, "behaviour")
    odds = np.zeros_like(wanted.chances)

    def weigh(states: np.ndarray) -> None:
        pi = wanted.chances[states]
        b = followed.chances[states]
        if (uncovered := (pi > 0) & (b == 0)).any():
            row, action = np.argwhere(uncovered)[0]
            raise ValueError(
                f"behaviour never takes action {task.problem.labels.actions[action]!r} in "
                f"{task.problem.describe(states[row])}, but target does"
            )
        odds[states] = pi / np.where(b > 0, b, 1)

    def meet(state: int, legal: np.ndarray) -> None:
        wanted.meet(state, legal)
        followed.meet(state, legal)
        weigh(np.array([state]))

    def work(rngs: np.ndarray, _runs: slice, pulse: Pulse) -> tuple[np.ndarray, np.ndarray]:
        ratios = np.ones((len(rngs), episodes))
        returns = np.zeros((len(rngs), episodes))
        with task.open(rngs, meet) as (world, _):
            room = room_for(world.step_limit)
            _sample(world, followed.cumulative, room, odds, gamma, rngs, pulse, ratios, returns)
        return ratios, returns

    if task.mdp:  # an episode that reaches any other state has a ratio of 0 already
        weigh(np.flatnonzero(reachable(task.mdp.chain(wanted.chances), task.mdp.start > 0)))
    ratios, returns = task.over_runs(work)
    return ratios, returns
