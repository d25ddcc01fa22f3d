"""Double Q-learning."""

from typing import NamedTuple, Unpack

import numpy as np

from tdbook._core.jit import compiled
from tdbook._core.streams import uniform
from tdbook.acting import greedy
from tdbook.envs.world import World, reset, step
from tdbook.tabular.agent import Agent, act, add
from tdbook.tabular.loop import ControlSettings, Workspace, run_control
from tdbook.tabular.results import Control
from tdbook.tabular.schedules import Rate, visit
from tdbook.tabular.tasks import Env


class Half(NamedTuple):
    """One of the two tables, which counts its own visits."""

    q: np.ndarray
    visits: np.ndarray


@compiled
def learn_half(agent: Agent, half: Half, state: int, action: int, target: float) -> None:
    alpha = visit(Rate(agent.alpha.scale, agent.alpha.power, half.visits), (state, action))
    add(half.q, state, action, alpha * (target - half.q[state, action]))


@compiled
def double_episode(world: World, agent: Agent, halves: tuple[Half, Half]) -> None:
    state, over = reset(world, agent.rng), False
    while not over:
        action = act(agent, state)
        reward, next_state, terminated, truncated = step(world, state, action, agent.rng)
        coin = int(uniform(agent.rng) < 0.5)
        own, other = halves[coin], halves[1 - coin]
        target = reward
        if not terminated:
            best = greedy(own.q[next_state], agent.rng)
            target += agent.gamma * other.q[next_state, best]
        learn_half(agent, own, state, action, target)
        agent.q[state, action] = own.q[state, action] / 2 + other.q[state, action] / 2
        state, over = next_state, terminated or truncated


def double_q_learning(env: Env, **settings: Unpack[ControlSettings]) -> Control:
    """Double Q-learning, acting on the mean of its two tables, which is the `q` returned.

    Both tables begin as `initial`.
    """

    def prepare(space: Workspace) -> tuple[Half, Half]:
        return Half(space.table(), space.visits()), Half(space.table(), space.visits())

    return run_control(env, double_episode, prepare, **settings)
