"""Linear TD, TDC and emphatic TD on small chains, by expected updates.

A sweep applies the mean of a method's sampled update over all transitions, so nothing is random.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from tdbook._core import checks
from tdbook.tabular.rules import require_rule_for, rule_for


@dataclass(frozen=True)
class Chain:
    """A prediction problem: the target policy's chain, the features, and the states' shares."""

    features: np.ndarray  # (states, weights)
    transitions: np.ndarray  # (states, states)
    rewards: np.ndarray  # (states,)
    weighting: np.ndarray  # (states,): how often each is updated
    gamma: float
    initial: np.ndarray  # the first weights

    @property
    def true_values(self) -> np.ndarray:
        return np.linalg.solve(
            np.eye(len(self.rewards)) - self.gamma * self.transitions, self.rewards
        )

    def td_errors(self, w: np.ndarray) -> np.ndarray:
        """Each state's expected TD error under the target policy."""
        values = self.features @ w
        return self.rewards + self.gamma * self.transitions @ values - values

    def error(self, weights: np.ndarray) -> np.ndarray:
        """The root of the weighted mean squared value error, for one or many weight vectors."""
        return np.sqrt((weights @ self.features.T - self.true_values) ** 2 @ self.weighting)


def baird(on_policy: bool = False, tabular: bool = False, gamma: float = 0.99) -> Chain:
    """Baird's star. With `tabular`, each state has its own weight and starts at the same value."""
    features = np.zeros((7, 8))
    features[range(6), range(6)] = 2
    features[:6, 7] = 1
    features[6, 6:] = 1, 2
    initial = np.array([1.0, 1, 1, 1, 1, 1, 10, 1])
    if tabular:
        initial = features @ initial
        features = np.eye(7)
    to_last = np.tile(np.eye(7)[6], (7, 1))
    weighting = to_last[0] if on_policy else np.full(7, 1 / 7)
    return Chain(
        features, to_last, np.zeros(7), weighting, checks.fraction("gamma", gamma), initial
    )


def stationary(transitions: np.ndarray) -> np.ndarray:
    """The long-run share of time in each state of an irreducible chain."""
    n = len(transitions)
    return np.linalg.solve((np.eye(n) - transitions + 1).T, np.ones(n))


def random_chain(rng: np.random.Generator, states: int, weights: int, gamma: float) -> Chain:
    """A random on-policy problem with sparse-ish transitions and random features."""
    transitions = 0.99 * rng.dirichlet(np.full(states, 0.1), states) + 0.01 / states
    features = rng.normal(size=(states, weights))
    rewards = rng.normal(size=states)
    return Chain(features, transitions, rewards, stationary(transitions), gamma, np.zeros(weights))


@rule_for("linear.sweep", first=Chain)
def semi_gradient_td(chain: Chain, alpha: float) -> Iterator[np.ndarray]:
    """Semi-gradient TD(0)."""
    x, d, w = chain.features, chain.weighting, chain.initial
    while True:
        yield w
        w = w + alpha * x.T @ (d * chain.td_errors(w))


@rule_for("linear.sweep", first=Chain)
def gradient_mc(chain: Chain, alpha: float) -> Iterator[np.ndarray]:
    """Gradient Monte Carlo: no bootstrapping, since the expected return is the true value."""
    x = chain.features
    d = chain.weighting
    w = chain.initial
    truth = chain.true_values
    while True:
        yield w
        w = w + alpha * x.T @ (d * (truth - x @ w))


@rule_for("linear.sweep", first=Chain)
def tdc(chain: Chain, alpha: float, beta: float) -> Iterator[np.ndarray]:
    """TD with gradient correction. A second vector u, with step size beta, predicts TD errors."""
    x = chain.features
    d = chain.weighting
    w = chain.initial
    next_x = chain.transitions @ x
    u = np.zeros_like(w)
    while True:
        yield w
        delta = chain.td_errors(w)
        predicted = x @ u
        w = w + alpha * (x.T @ (d * delta) - chain.gamma * next_x.T @ (d * predicted))
        u = u + beta * x.T @ (d * (delta - predicted))


@rule_for("linear.sweep", first=Chain)
def emphatic_td(chain: Chain, alpha: float) -> Iterator[np.ndarray]:
    """Emphatic TD(0), with equal interest in every state."""
    x = chain.features
    d = chain.weighting
    w = chain.initial
    emphasis = np.zeros_like(d)
    while True:
        yield w
        emphasis = d + chain.gamma * emphasis @ chain.transitions
        w = w + alpha * x.T @ (emphasis * chain.td_errors(w))


def sweep(
    chain: Chain, method: Callable[..., Iterator[np.ndarray]], *, sweeps: int, **steps: float
) -> np.ndarray:
    """The weights at the start and after each sweep. `steps` are `alpha`, and `beta` for TDC."""
    require_rule_for("linear.sweep", method)
    if not isinstance(chain, Chain):
        raise TypeError(f"chain must be a linear.Chain, such as linear.baird(), got {chain!r}")
    for name, size in steps.items():
        checks.positive(name, size, high=1)
    with np.errstate(over="ignore", invalid="ignore"):
        history = np.array(list(islice(method(chain, **steps), checks.count("sweeps", sweeps) + 1)))
    if not (finite := np.isfinite(history).all(axis=1)).all():
        raise OverflowError(
            f"{method.__name__} diverged: its weights overflow at sweep {finite.argmin()}"
        )
    return history


def fixed_point(chain: Chain, lam: float) -> np.ndarray:
    """The weights at which linear TD(lambda) has no expected update."""
    x = chain.features
    p = chain.gamma * chain.transitions
    identity = np.eye(len(chain.rewards))
    traces = (x.T * chain.weighting) @ np.linalg.inv(identity - checks.fraction("lam", lam) * p)
    return np.linalg.solve(traces @ (identity - p) @ x, traces @ chain.rewards)
