"""Single updates and simple estimators, to follow with a pen."""

from collections.abc import Callable

import numpy as np

from tdbook._core import checks
from tdbook.tabular.schedules import Schedule, alpha_schedule


def _require_legal(q: np.ndarray, row_name: str, row: int, column_name: str, column: int) -> None:
    entry = checks.index(row_name, row, len(q)), checks.index(column_name, column, q.shape[1])
    if q[entry] == -np.inf:
        raise ValueError(f"{column_name} {column} is illegal in {row_name} {row}")


def update(
    q: np.ndarray,
    rule: Callable[..., float],
    transition: tuple[int, int, float, int, bool],
    next_action: int,
    *,
    alpha: float,
    gamma: float,
    epsilon: float = 0.0,
) -> float:
    """Apply a one-step rule to q for one (state, action, reward, next_state, terminated).

    Returns the target.
    """
    state, action, reward, next_state, terminated = transition
    if not isinstance(q, np.ndarray) or q.ndim != 2 or q.dtype.kind != "f":
        raise TypeError("q must be an array of floats, (states, actions), such as np.zeros((4, 2))")
    _require_legal(q, "state", state, "action", action)
    if not terminated:
        _require_legal(q, "next_state", next_state, "next_action", next_action)
    reward = checks.number("reward", reward)
    rates = checks.fraction("epsilon", epsilon), checks.fraction("gamma", gamma)
    target = reward if terminated else rule(q, reward, next_state, next_action, *rates)
    q[state, action] += checks.positive("alpha", alpha, high=1) * (target - q[state, action])
    return target


def track(targets: np.ndarray, alpha: float | Schedule) -> np.ndarray:
    """The estimate, from 0, after each of a row of targets. Rows are independent."""
    schedule = alpha_schedule(alpha)
    count = targets.shape[-1]
    alphas = (
        schedule.by_episode(count) / (schedule.prior + np.arange(1, count + 1)) ** schedule.power
    )
    estimate = np.zeros(targets.shape[:-1])
    history = np.empty(targets.shape)
    for n, step in enumerate(alphas):
        estimate += step * (targets[..., n] - estimate)
        history[..., n] = estimate
    return history


def single_estimator(estimates: np.ndarray) -> np.ndarray:
    """The largest of each row's estimates."""
    return estimates.max(axis=1)


def double_estimator(chooser: np.ndarray, judge: np.ndarray) -> np.ndarray:
    """In each row, the judge's estimate for the action that the chooser ranks first."""
    return judge[np.arange(len(judge)), chooser.argmax(axis=1)]


def expected_maximum(n: int) -> float:
    """The exact mean of the largest of n independent standard normal draws."""

    from scipy import integrate, special

    def weighted(x: float) -> float:
        return x * n * special.ndtr(x) ** (n - 1) * np.exp(-(x**2) / 2) / np.sqrt(2 * np.pi)

    return integrate.quad(weighted, -12, 12, epsabs=1e-12)[0]
