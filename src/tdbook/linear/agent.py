"""Acting on tile features."""

from typing import NamedTuple

import numpy as np

from tdbook._core.jit import allocating, compiled
from tdbook._core.workers import Pulse, beat
from tdbook.acting import epsilon_greedy
from tdbook.envs.points import Placed
from tdbook.envs.policies import LOWEST
from tdbook.envs.world import reset, step
from tdbook.linear.tiles import Tiling, activate, value


class TiledAgent(NamedTuple):
    w: np.ndarray  # (actions, features)
    tiling: Tiling
    alpha: float
    epsilon: float
    gamma: float
    rng: np.ndarray
    points: np.ndarray  # each state's place in the box
    legal: np.ndarray  # and its actions
    values: np.ndarray  # of each action, in the state where it last chose one


@compiled
def choose(agent: TiledAgent, state: int, active: np.ndarray) -> int:
    for action in range(len(agent.w)):
        estimate = max(value(agent.w[action], active), LOWEST)  # even overflow is not illegal
        agent.values[action] = estimate if agent.legal[state, action] else -np.inf
    return epsilon_greedy(agent.values, agent.epsilon, agent.rng)


@allocating
def play_greedily(
    placed: Placed,
    tiling: Tiling,
    weights: np.ndarray,
    rngs: np.ndarray,
    pulse: Pulse,
    returns: np.ndarray,
) -> None:
    world, points, legal = placed
    values = np.empty(weights.shape[1])
    active = np.empty(len(tiling.shifts), np.uintp)
    for run, episode in np.ndindex(returns.shape):
        agent = TiledAgent(weights[run], tiling, 0.0, 0.0, 1.0, rngs[run], points, legal, values)
        state = reset(world, agent.rng)
        terminated = truncated = False
        while not (terminated or truncated):
            activate(tiling, points[state], active)
            action = choose(agent, state, active)
            _, state, terminated, truncated = step(world, state, action, agent.rng)
        returns[run, episode] = world.total[0]
        beat(pulse)
