"""Models of the tasks that are pure NumPy functions."""

from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from tdbook.classroom.hints import Wrong
from tdbook.classroom.tasks.comparing import (
    Check,
    Pure,
    discount,
    flags,
    moved,
    numbers,
    rate,
    rewards,
    size,
)

Slip = str | None
Array = np.ndarray


def _returns(slip: Slip, rewards: Array, gamma: float) -> Array:
    powers = discount(slip, gamma) ** np.arange(len(rewards))
    if slip == "integers":
        returns = np.append(rewards, 0)
        for t in reversed(range(len(rewards))):
            returns[t] = rewards[t] + gamma * returns[t + 1]
        return returns[:-1]
    if slip == "rounded":
        return _returns(None, rewards, gamma).astype(rewards.dtype)
    return np.array([rewards[t:] @ powers[: len(rewards) - t] for t in range(len(rewards))])


def _first_visits(slip: Slip, states: Array, rewards: Array, gamma: float, n_states: int) -> Array:
    visits = [np.flatnonzero(states == s) for s in range(n_states)]
    g = _returns(slip, rewards, gamma)
    which = -1 if slip == "last visit" else 0
    return np.array([g[times[which]] if len(times) else np.nan for times in visits])


def _ratios(slip: Slip, target: Array, behaviour: Array) -> Array:
    if slip == "skipped zero":
        target = np.where(target > 0, target, behaviour)
    return np.cumprod(behaviour / target if slip == "inverted" else target / behaviour)


def _per_decision(slip: Slip, rewards: Array, target: Array, behaviour: Array, gamma: float) -> Any:
    return _returns(slip, rewards * _ratios(slip, target, behaviour), gamma)[0]


def _chances(rng: Generator, n: int) -> tuple[Array, Array]:
    return rng.integers(0, 11, n) / 10, rng.integers(1, 11, n) / 10


def _visit_inputs(rng: Generator) -> tuple[Any, ...]:
    steps = size(rng)
    n_states = size(rng)
    return rng.integers(n_states, size=steps), rewards(rng, steps), rate(rng), n_states


def _trace_inputs(rng: Generator) -> tuple[Any, ...]:
    n = size(rng)
    cap = float(rng.choice([1, 1.5, 2, np.inf]))
    return (
        np.minimum(rng.integers(9, size=n) / 4, cap),
        int(rng.integers(n)),
        cap,
        rate(rng),
        rate(rng),
    )


def _matrix_inputs(rng: Generator) -> tuple[Any, ...]:
    alike = np.ones(size(rng, 2))
    features = numbers(rng, len(alike), size(rng))
    return features, rng.dirichlet(alike, len(alike)), rng.dirichlet(alike), rate(rng)


def _td_update(
    slip: Slip,
    value: float,
    reward: float,
    following: float,
    terminated: bool,
    truncated: bool,
    alpha: float,
    gamma: float,
) -> float:
    return moved(
        slip, value, reward + discount(slip, gamma, terminated, truncated) * following, alpha
    )


def _n_step(
    slip: Slip, rewards: Array, values: Array, t: int, n: int, terminated: bool, gamma: float
) -> Any:
    end = min(t + n, len(rewards))
    last = end == len(rewards)
    tail = values[end] * discount(slip, 1, last and terminated, last and not terminated)
    return _returns(slip, np.append(rewards[t:end], tail), gamma)[0]


def _n_step_inputs(rng: Generator) -> tuple[Any, ...]:
    steps = size(rng)
    t = int(rng.integers(steps))
    n = int(rng.integers(1, 5))
    return rewards(rng, steps), numbers(rng, steps + 1), t, n, flags(rng)[0], rate(rng)


def _capped_trace(slip: Slip, z: Array, state: int, cap: float, gamma: float, lam: float) -> Array:
    return np.minimum(discount(slip, gamma) * lam * z + (np.arange(len(z)) == state), cap)


def _q_target(
    slip: Slip,
    reward: float,
    values: Array,
    legal: Array,
    terminated: bool,
    truncated: bool,
    gamma: float,
) -> Any:
    allowed = np.where(legal | (slip == "illegal"), values, -np.inf)
    best = allowed.argmax() if slip == "argmax" else allowed.max()
    return reward + discount(slip, gamma, terminated, truncated) * best


def _q_target_inputs(rng: Generator) -> tuple[Any, ...]:
    # The illegal actions come last, so that `values[legal].argmax()` is recognized too.
    n = size(rng)
    legal = np.arange(n) <= rng.integers(n)
    return numbers(rng), numbers(rng, n), legal, *flags(rng), rate(rng)


def _expected_target(
    slip: Slip, reward: float, values: Array, terminated: bool, epsilon: float, gamma: float
) -> Any:
    best = values == values.max()
    explore = 1 - epsilon if slip == "epsilon reversed" else epsilon
    policy = explore / len(values) + (1 - explore) * best / best.sum()
    return reward + discount(slip, gamma, terminated) * (policy @ values)


class _ExpectedTarget(Pure):
    """Ties can be mishandled in many ways, so any error that needs a tie gets that hint."""

    def __call__(self, function: Any, rng: Generator) -> None:
        untied = Pure(self.model, lambda rng: _expected_inputs(rng, tied=False), self.mistakes)
        untied(function, rng)
        try:
            super().__call__(function, rng)
        except Wrong:
            raise Wrong(mistake="tied shares") from None


def _expected_inputs(rng: Generator, tied: bool = True) -> tuple[Any, ...]:
    n = size(rng, 2)
    values = rng.choice([-3.0, 1.5, 2.0], n) if tied else rng.permutation(17)[:n] / 2 - 4
    return numbers(rng), values, flags(rng)[0], rate(rng), rate(rng)


def _linear_step(
    slip: Slip,
    w: Array,
    x: Array,
    reward: float,
    next_x: Array,
    terminated: bool,
    alpha: float,
    gamma: float,
    residual: bool = False,
) -> Array:
    ahead = discount(slip, gamma, terminated) * next_x
    delta = reward + w @ ahead - (0 if slip == "no estimate" else w @ x)
    return w + alpha * delta * (x - ahead if residual != (slip == "residual") else x)


def _linear_inputs(rng: Generator) -> tuple[Any, ...]:
    w, x, next_x = numbers(rng, 3, size(rng))
    return w, x, numbers(rng), next_x, flags(rng)[0], rate(rng), rate(rng)


def _key_matrix(
    slip: Slip, features: Array, transitions: Array, shares: Array, gamma: float
) -> Array:
    weighted = features.T * (1 if slip == "unweighted" else shares)
    return weighted @ (features - discount(slip, gamma) * transitions @ features)


_BOOTSTRAP = ("terminal", "truncation", "no gamma")
_LINEAR = ("terminal", "no gamma", "no estimate", "residual")

CHECKS: dict[str, Check] = {
    "discounted_returns": Pure(
        _returns, lambda r: (rewards(r, size(r)), rate(r)), ["no gamma", "integers", "rounded"]
    ),
    "first_visit_returns": Pure(
        _first_visits,
        _visit_inputs,
        ["last visit", "no gamma"],
    ),
    "importance_ratio": Pure(
        lambda *given: _ratios(*given)[-1],
        lambda r: _chances(r, size(r)),
        ["inverted", "skipped zero"],
    ),
    "per_decision_return": Pure(
        _per_decision,
        lambda r: (rewards(r, n := size(r)), *_chances(r, n), rate(r)),
        ["inverted", "no gamma", "skipped zero"],
    ),
    "td_update": Pure(
        _td_update,
        lambda r: (*numbers(r, 3).tolist(), *flags(r), rate(r), rate(r)),
        [*_BOOTSTRAP, "no estimate"],
    ),
    "n_step_target": Pure(_n_step, _n_step_inputs, _BOOTSTRAP),
    "capped_trace": Pure(_capped_trace, _trace_inputs, ["no gamma"], in_place=True),
    "q_target": Pure(_q_target, _q_target_inputs, [*_BOOTSTRAP, "argmax", "illegal"]),
    "expected_target": _ExpectedTarget(
        _expected_target, _expected_inputs, ["terminal", "no gamma", "epsilon reversed"]
    ),
    "semi_gradient_step": Pure(_linear_step, _linear_inputs, _LINEAR),
    "residual_gradient_step": Pure(partial(_linear_step, residual=True), _linear_inputs, _LINEAR),
    "key_matrix": Pure(
        _key_matrix,
        _matrix_inputs,
        ["no gamma", "unweighted"],
    ),
}
