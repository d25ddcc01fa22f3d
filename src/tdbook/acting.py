"""Choosing an action from one row of action values, where -inf marks an illegal action."""

import math

import numpy as np

from tdbook._core.jit import compiled, inlined
from tdbook._core.streams import integer, uniform


@inlined
def largest(values: np.ndarray) -> float:
    """`values.max()`, without the test for NaN that slows it."""
    top = values[0]
    for action in range(1, len(values)):
        top = max(top, values[action])
    return top


@inlined
def greedy(values: np.ndarray, rng: np.ndarray) -> int:
    top = largest(values)
    ties = 0
    best = 0
    for action in range(len(values)):
        if not values[action] < top:
            ties = ties + 1
            best = action
    while ties > 1:  # draw until we hit one of the tied actions
        best = integer(rng, len(values))
        if not values[best] < top and values[best] != -np.inf:
            break
    return best


@compiled
def epsilon_greedy(values: np.ndarray, epsilon: float, rng: np.ndarray) -> int:
    if uniform(rng) >= epsilon:
        return greedy(values, rng)
    action = integer(rng, len(values))
    while values[action] == -np.inf:  # illegal: draw again
        action = integer(rng, len(values))
    return action


@compiled
def legal_mean(values: np.ndarray) -> float:
    total = 0.0
    count = 0
    for value in values:
        if value != -np.inf:
            total = total + value
            count = count + 1
    return total / count


@compiled
def chance(values: np.ndarray, action: int, epsilon: float) -> float:
    """The probability that `epsilon_greedy` takes this action."""
    top = largest(values)
    ties = 0
    legal = 0
    for value in values:
        ties += value == top
        legal += value != -np.inf
    return epsilon / legal + (1 - epsilon) * (values[action] == top) / ties


@compiled
def choose_arm(arms: np.ndarray, scores: np.ndarray, n_arms: int, optimism: float) -> int:
    """The arm with the highest upper confidence bound over a window of recent episodes."""
    best = 0
    best_bound = -math.inf
    for arm in range(n_arms):
        pulls = 0
        total = 0.0
        for i in range(len(arms)):
            pulls += arms[i] == arm
            total += scores[i] * (arms[i] == arm)
        if pulls == 0:
            return arm
        bound = total / pulls + optimism / math.sqrt(pulls)
        if bound > best_bound:
            best = arm
            best_bound = bound
    return best
