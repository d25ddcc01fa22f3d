"""What every control method has: a table, two rates, a discount and a source of randomness."""

from typing import NamedTuple

import numpy as np

from tdbook._core.jit import compiled
from tdbook.acting import epsilon_greedy
from tdbook.tabular.schedules import Rate, visit


class Agent(NamedTuple):
    q: np.ndarray
    alpha: Rate
    epsilon: Rate
    gamma: float
    rng: np.ndarray


@compiled
def act(agent: Agent, state: int) -> int:
    return epsilon_greedy(agent.q[state], visit(agent.epsilon, state), agent.rng)


@compiled
def add(q: np.ndarray, state: int, action: int, change: float) -> None:
    """q[state, action] += change, except that overflow gives NaN, since -inf means illegal."""
    value = q[state, action] + change
    q[state, action] = value if value != -np.inf else np.nan


@compiled
def learn(agent: Agent, state: int, action: int, target: float) -> None:
    alpha = visit(agent.alpha, (state, action))
    add(agent.q, state, action, alpha * (target - agent.q[state, action]))
