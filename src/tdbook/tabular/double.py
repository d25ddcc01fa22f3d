"""Double Q-learning."""

from typing import NamedTuple, Unpack

import numpy as np

from tdbook._core.checks import formerly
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
def double_target(
    chooser: np.ndarray, judge: np.ndarray, reward: float, gamma: float, rng: np.ndarray
) -> float:
    """One table's row picks the next action, and the other's says what it is worth."""
    return reward + gamma * judge[greedy(chooser, rng)]


@compiled
def double_episode(world: World, agent: Agent, halves: tuple[Half, Half]) -> None:
    rng = agent.rng
    state, over = reset(world, rng), False
    while not over:
        action = act(agent, state)
        reward, next_state, terminated, truncated = step(world, state, action, rng)
        coin = int(uniform(rng) < 0.5)
        own, other = halves[coin], halves[1 - coin]
        target = reward
        if not terminated:
            target = double_target(own.q[next_state], other.q[next_state], reward, agent.gamma, rng)
        alpha = visit(Rate(agent.alpha.scale, agent.alpha.power, own.visits), (state, action))
        add(own.q, state, action, alpha * (target - own.q[state, action]))
        agent.q[state, action] = own.q[state, action] / 2 + other.q[state, action] / 2
        state, over = next_state, terminated or truncated


@formerly(mdp="env")
def double_q_learning(env: Env, **settings: Unpack[ControlSettings]) -> Control:
    """Double Q-learning, acting on the mean of its two tables, which is the `q` returned."""

    def prepare(space: Workspace) -> tuple[Half, Half]:
        return Half(space.table(), space.zeros()), Half(space.table(), space.zeros())

    return run_control(env, double_episode, prepare, **settings)
