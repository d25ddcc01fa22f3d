"""Models of the coding exercises in the chapters on tables and linear features."""

from typing import Any

import numpy as np
from numpy.random import Generator

from tdbook.classroom.tasks.comparing import Check, Pure, discount, numbers, rate, size

Slip = str | None
Array = np.ndarray


def _running_means(slip: Slip, targets: Array) -> Array:
    counts = np.arange(1, len(targets) + 1) + (slip == "miscounted")
    return np.cumsum(targets / counts) if slip == "no estimate" else targets.cumsum() / counts


def _target_weights(slip: Slip, alpha: float, n: int) -> Array:
    ages = np.arange(n) if slip == "backwards" else np.arange(n)[::-1]
    return alpha * (1 - alpha) ** (ages + (slip == "one power"))


def _every_visit(slip: Slip, states: Array, returns: Array, n_states: int) -> Array:
    found = [returns[states == s][: 1 if slip == "one visit" else None] for s in range(n_states)]
    return np.array([g.sum() / (1 if slip == "totals" else max(len(g), 1)) for g in found])


def _visits(rng: Generator) -> tuple[Any, ...]:
    steps = size(rng)
    n_states = size(rng)
    return rng.integers(n_states, size=steps), numbers(rng, steps), n_states


def _weighted_estimate(slip: Slip, ratios: Array, returns: Array) -> Any:
    divisor = len(ratios) if slip == "ordinary" else ratios.sum()
    return ratios @ returns / divisor if divisor or slip == "zero sum" else 0.0


def _weighted_inputs(rng: Generator) -> tuple[Any, ...]:
    n = size(rng)
    return rng.choice([0, 0.5, 2, 4], n) * (rng.random() < 0.8), numbers(rng, n)


def _td_errors(slip: Slip, values: Array, rewards: Array, gamma: float) -> Array:
    targets = rewards + discount(slip, gamma) * values[1:]
    errors = targets - (0 if slip == "bare target" else values[:-1])
    return -errors if slip == "sign" else errors


def _likeliest_model(slip: Slip, states: Array, next_states: Array, n_states: int) -> Array:
    pairs = states * n_states + next_states
    counts = np.bincount(pairs, minlength=n_states**2).reshape(n_states, n_states)
    totals = counts.sum(axis=0 if slip == "axis" else 1, keepdims=True)
    return counts / (1 if slip == "totals" else np.maximum(totals, slip != "zero sum"))


def _moves(rng: Generator) -> tuple[Any, ...]:
    n_states = int(rng.integers(2, 5))
    return *rng.integers(n_states, size=(2, 3 + size(rng))), n_states


def _lambda_weights(slip: Slip, lam: float, steps: int) -> Array:
    weights = (1 - lam) * lam ** (np.arange(steps) + (slip == "one power"))
    return weights if slip == "lost tail" else np.append(weights[:-1], 1 - weights[:-1].sum())


def _trace(slip: Slip, visits: Array, now: int, gamma: float, lam: float) -> Any:
    shares = (discount(slip, gamma) * lam) ** (now - visits + (slip == "one power"))
    return shares.max() if slip == "one visit" else shares.sum()


def _trace_inputs(rng: Generator) -> tuple[Any, ...]:
    visits = np.unique(rng.integers(6, size=size(rng)))
    return visits, int(visits[-1] + rng.integers(3)), rate(rng), rate(rng)


def _corridor_values(slip: Slip, cells: int, reward: float, gamma: float) -> Array:
    waits = np.arange(cells) if slip == "backwards" else np.arange(cells)[::-1]
    return reward * discount(slip, gamma) ** (waits + (slip == "one power"))


def _greedy_actions(slip: Slip, q: Array) -> Array:
    if slip == "first tie":
        return np.eye(q.shape[1], dtype=bool)[q.argmax(axis=1)]
    return q == q.max(axis={"axis": 0, "whole table": None}.get(slip or "", 1), keepdims=True)


def _corrected_target(
    slip: Slip, reward: float, next_value: float, target: float, behaviour: float, gamma: float
) -> float:
    rho = behaviour / target if slip == "inverted" else target / behaviour
    share = rho if slip == "weighted reward" else 1
    return share * reward + discount(slip, gamma) * rho * next_value


def _softmax_value(slip: Slip, values: Array, temperature: float) -> Any:
    gaps = values - (0 if slip == "overflow" else values.max())
    odds = np.exp(gaps * temperature if slip == "temperature" else gaps / temperature)
    return odds @ values / odds.sum()


class _SoftmaxValue(Pure):
    """Small values first, so that an overflow does not hide another mistake."""

    def __call__(self, function: Any, rng: Generator) -> None:
        super().__call__(function, rng)
        large = Pure(self.model, lambda r: (1000 + numbers(r, size(r)), rate(r)), ["overflow"])
        with np.errstate(all="ignore"):
            large(function, rng)


def _exact_bias(slip: Slip, outcomes: Array, actions: int) -> Any:
    at_most = np.linspace(0, 1, len(outcomes) + 1) ** (1 if slip == "means first" else actions)
    return np.diff(at_most) @ np.sort(outcomes) - (0 if slip == "no truth" else outcomes.mean())


def _split_estimate(slip: Slip, samples: Array) -> Any:
    first, second = (half.mean(axis=0) for half in np.split(samples, 2))
    first = second if slip == "judge chooses" else first
    judge = first if slip == "one table" else second
    return first.argmax() if slip == "argmax" else judge[first.argmax()]


def _value_error(slip: Slip, features: Array, w: Array, truth: Array, shares: Array) -> Any:
    squared = np.average(
        (features @ w - truth) ** 2, weights=None if slip == "unweighted" else shares
    )
    return squared if slip == "no root" else np.sqrt(squared)


def _fit(rng: Generator) -> tuple[Any, ...]:
    n = size(rng, 2)
    k = size(rng)
    return numbers(rng, n, k), numbers(rng, k), numbers(rng, n), rng.dirichlet(np.ones(n))


def _emphases(slip: Slip, ratios: Array, gamma: float) -> Array:
    found = [1.0]
    for rho in ratios[1:] if slip == "own ratio" else ratios[:-1]:
        found.append(1 + discount(slip, gamma) * rho * found[-1])
    return np.array(found)


CHECKS: dict[str, Check] = {
    "running_means": Pure(
        _running_means, lambda r: (numbers(r, size(r)),), ["miscounted", "no estimate"]
    ),
    "target_weights": Pure(
        _target_weights, lambda r: (rate(r), size(r)), ["backwards", "one power"]
    ),
    "every_visit_means": Pure(_every_visit, _visits, ["one visit", "totals"]),
    "weighted_estimate": Pure(_weighted_estimate, _weighted_inputs, ["ordinary", "zero sum"]),
    "td_errors": Pure(
        _td_errors,
        lambda r: (numbers(r, (n := size(r)) + 1), numbers(r, n), rate(r)),
        ["no gamma", "bare target", "sign"],
    ),
    "likeliest_model": Pure(_likeliest_model, _moves, ["totals", "axis", "zero sum"]),
    "lambda_weights": Pure(
        _lambda_weights, lambda r: (rate(r), size(r)), ["lost tail", "one power"]
    ),
    "trace_now": Pure(_trace, _trace_inputs, ["no gamma", "one visit", "one power"]),
    "corridor_values": Pure(
        _corridor_values,
        lambda r: (size(r), float(size(r)), rate(r)),
        ["one power", "backwards", "no gamma"],
    ),
    "greedy_actions": Pure(
        _greedy_actions,
        lambda r: (r.integers(3, size=r.integers(2, 5, 2)) * 1.0,),
        ["first tie", "axis", "whole table"],
    ),
    "corrected_target": Pure(
        _corrected_target,
        lambda r: (numbers(r), numbers(r), rate(r), rate(r), rate(r)),
        ["inverted", "weighted reward", "no gamma"],
    ),
    "softmax_value": _SoftmaxValue(
        _softmax_value, lambda r: (numbers(r, size(r)), rate(r)), ["temperature"]
    ),
    "exact_bias": Pure(
        _exact_bias,
        lambda r: (numbers(r, int(r.integers(2, 4))), int(r.integers(1, 5))),
        ["no truth", "means first"],
    ),
    "split_estimate": Pure(
        _split_estimate,
        lambda r: (r.normal(size=(2 * r.integers(1, 3), r.integers(2, 5))).round(3),),
        ["one table", "judge chooses", "argmax"],
    ),
    "value_error": Pure(_value_error, _fit, ["unweighted", "no root"]),
    "emphases": Pure(
        _emphases, lambda r: (r.integers(5, size=size(r)) / 2, rate(r)), ["own ratio", "no gamma"]
    ),
}
