"""Greedy episodes, with no learning."""

import numpy as np

from tdbook._core.jit import compiled
from tdbook._core.workers import Pulse, beat
from tdbook.acting import greedy
from tdbook.envs.policies import LOWEST, only_legal
from tdbook.envs.world import World, reset, step
from tdbook.tabular.tasks import Task

EVALUATION = 1  # the purpose of its random streams, where training's is 0


@compiled
def _play(world: World, q: np.ndarray, rngs: np.ndarray, pulse: Pulse, returns: np.ndarray) -> None:
    for run in range(len(rngs)):
        rng = rngs[run]
        for episode in range(returns.shape[1]):
            state = reset(world, rng)
            terminated = truncated = False
            while not (terminated or truncated):
                action = greedy(q[run, state], rng)
                _, state, terminated, truncated = step(world, state, action, rng)
            returns[run, episode] = world.total[0]
            beat(pulse)


def greedy_returns(task: Task, tables: np.ndarray) -> np.ndarray:
    """Each table's returns, as (runs, episodes). Ties are broken at random."""
    task.require_room(8)

    def work(rngs: np.ndarray, runs: slice, pulse: Pulse) -> tuple[np.ndarray]:
        q = task.allowed(tables[runs], newly_legal=LOWEST)
        returns = np.empty((len(rngs), task.episodes))

        def meet(state: int, legal: np.ndarray) -> None:
            q[:, state] = only_legal(q[:, state], legal, LOWEST)

        with task.open(rngs, meet) as (world, _):
            _play(world, q, rngs, pulse, returns)
        return (returns,)

    return task.over_runs(work, EVALUATION)[0]
