"""Linear TD, TDC and emphatic TD from single steps. `expected` has the means of these updates."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tdbook.linear.expected import Chain


class Transition(NamedTuple):
    x: np.ndarray
    reward: float
    next_x: np.ndarray  # all 0 for a terminal state
    rho: float


def step_between(chain: Chain, state: int, following: int) -> Transition:
    """An action is a choice of the next state, which the behaviour policy makes by the shares."""
    rho = chain.transitions[state, following] / chain.weighting[following]
    return Transition(chain.features[state], chain.rewards[state], chain.features[following], rho)


def wander(chain: Chain, steps: int, rng: np.random.Generator) -> list[Transition]:
    """So many steps of that behaviour policy."""
    states = rng.choice(len(chain.weighting), steps + 1, p=chain.weighting)
    return [step_between(chain, *pair) for pair in pairwise(states)]


def td(
    steps: Iterable[Transition], w: np.ndarray, gamma: float, alpha: float
) -> Iterator[np.ndarray]:
    for x, reward, next_x, rho in steps:
        delta = reward + gamma * w @ next_x - w @ x
        w = w + alpha * rho * delta * x
        yield w


def tdc(
    steps: Iterable[Transition], w: np.ndarray, gamma: float, alpha: float, beta: float
) -> Iterator[np.ndarray]:
    u = np.zeros_like(w)
    for x, reward, next_x, rho in steps:
        delta = reward + gamma * w @ next_x - w @ x
        w = w + alpha * rho * (delta * x - gamma * (u @ x) * next_x)
        u = u + beta * rho * (delta - u @ x) * x
        yield w


def emphatic_td(
    steps: Iterable[Transition], w: np.ndarray, gamma: float, alpha: float
) -> Iterator[np.ndarray]:
    """The steps must be those of one episode, or of a task that never ends."""
    emphasis = 1.0
    for x, reward, next_x, rho in steps:
        delta = reward + gamma * w @ next_x - w @ x
        w = w + alpha * emphasis * rho * delta * x
        emphasis = 1 + gamma * rho * emphasis
        yield w
