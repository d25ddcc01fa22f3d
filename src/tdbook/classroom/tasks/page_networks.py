"""Models of the coding exercises in the chapters on networks. These too need only NumPy."""

from typing import Any

import numpy as np
from numpy.random import Generator

from tdbook.classroom.tasks.comparing import Check, Pure, discount, numbers, rate, size

Slip = str | None
Array = np.ndarray


def _huber(slip: Slip, errors: Array) -> Array:
    sizes = errors if slip == "no size" else np.abs(errors)
    return np.where(sizes <= 1, errors**2 / 2, sizes - (0 if slip == "jump" else 0.5))


def _frame_stack(slip: Slip, frames: Array, t: int, k: int) -> Array:
    times = np.arange(t - k + 1, t + 1)[:: -1 if slip == "backwards" else 1]
    return frames[times % len(frames) if slip == "wrapped" else np.maximum(times, 0)]


def _priority_weights(slip: Slip, errors: Array, power: float, beta: float) -> Array:
    chances = np.abs(errors) ** power / (np.abs(errors) ** power).sum()
    weights = (len(errors) * chances) ** (beta if slip == "favoured twice" else -beta)
    return weights if slip == "unscaled" else weights / weights.max()


def _dueling(slip: Slip, values: Array, advantages: Array) -> Array:
    axis = {"axis": 0, "whole table": None}.get(slip or "", 1)
    centre = 0 if slip == "uncentred" else advantages.mean(axis=axis, keepdims=True)
    return values[:, None] + advantages - centre


def _project(slip: Slip, points: Array, masses: Array, atoms: Array) -> Array:
    place = (points - atoms[0]) / (atoms[1] - atoms[0])
    place = place if slip == "off the ends" else place.clip(0, len(atoms) - 1)
    gaps = np.abs(place[:, None] - np.arange(len(atoms)))
    shares = np.maximum(1 - gaps, 0)
    if slip == "far atom":
        shares = np.where((gaps > 0) & (gaps < 1), gaps, shares)
    return masses @ (shares * (gaps > 0) if slip == "on an atom" else shares)


def _distribution(rng: Generator) -> tuple[Any, ...]:
    masses = rng.multinomial(10, np.full(3, 1 / 3)) / 10
    return rng.integers(-12, 13, 3) / 2, masses, np.arange(-4.0, 5, 2)


def _layer_norm(slip: Slip, units: Array) -> Array:
    over: Any = {"axis": {"axis": 0, "whole table": None}.get(slip or "", 1), "keepdims": True}
    variance = units.var(ddof=int(slip == "sample variance"), **over) + 1e-5
    return (units - units.mean(**over)) / (variance if slip == "no root" else np.sqrt(variance))


def _q_lambda(
    slip: Slip, rewards: Array, best: Array, terminated: Array, gamma: float, lam: float
) -> Array:
    targets = np.empty(len(rewards))
    following = 0.0 if slip == "truncation" else best[-1]
    carried = 1 - lam if slip == "blend reversed" else lam
    for t in reversed(range(len(rewards))):
        blend = (1 - carried) * best[t] + carried * following
        targets[t] = following = rewards[t] + discount(slip, gamma, terminated[t]) * blend
    return targets


def _rollout(rng: Generator) -> tuple[Any, ...]:
    n = size(rng)
    return *numbers(rng, 2, n), rng.random(n) < 0.25, rate(rng), rate(rng)


def _retrace_weights(slip: Slip, target: Array, behaviour: Array, lam: float) -> Array:
    ratios = behaviour / target if slip == "inverted" else target / behaviour
    traces = lam * (ratios if slip == "uncapped" else np.minimum(ratios, 1))
    if slip == "one lambda":
        return lam * (traces / lam).cumprod()
    return traces if slip == "no product" else traces.cumprod()


def _squashed_target(slip: Slip, reward: float, squashed: float, gamma: float) -> Any:
    real = (1 if slip == "lost sign" else np.sign(squashed)) * ((abs(squashed) + 1) ** 2 - 1)
    target = reward + discount(slip, gamma) * (squashed if slip == "still squashed" else real)
    return target if slip == "not squashed" else np.sign(target) * (np.sqrt(abs(target) + 1) - 1)


def _interquartile_mean(slip: Slip, scores: Array) -> Any:
    pooled = scores.ravel() if slip == "unsorted" else np.sort(scores, axis=None)
    quarter = len(pooled) // 4
    return np.median(pooled) if slip == "median" else pooled[quarter : len(pooled) - quarter].mean()


def _batch(rng: Generator) -> Array:
    return numbers(rng, *rng.integers(2, 5, 2))


CHECKS: dict[str, Check] = {
    "huber": Pure(_huber, lambda r: (numbers(r, size(r)) / 2,), ["jump", "no size"]),
    "frame_stack": Pure(
        _frame_stack,
        lambda r: (numbers(r, 5, 2), int(r.integers(5)), int(r.integers(1, 5))),
        ["wrapped", "backwards"],
    ),
    "priority_weights": Pure(
        _priority_weights,
        lambda r: (r.choice([-4, -1, -0.5, 0.25, 2, 3], size(r)), rate(r), rate(r)),
        ["favoured twice", "unscaled"],
    ),
    "dueling_values": Pure(
        _dueling,
        lambda r: (numbers(r, len(advantages := _batch(r))), advantages),
        ["uncentred", "axis", "whole table"],
    ),
    "project": Pure(_project, _distribution, ["on an atom", "far atom", "off the ends"]),
    "layer_norm": Pure(
        _layer_norm, lambda r: (_batch(r),), ["axis", "whole table", "no root", "sample variance"]
    ),
    "q_lambda_targets": Pure(
        _q_lambda, _rollout, ["terminal", "truncation", "no gamma", "blend reversed"]
    ),
    "retrace_weights": Pure(
        _retrace_weights,
        lambda r: (*r.integers(1, 11, (2, size(r))) / 10, rate(r)),
        ["inverted", "uncapped", "no product", "one lambda"],
    ),
    "squashed_target": Pure(
        _squashed_target,
        lambda r: (numbers(r), numbers(r), rate(r)),
        ["still squashed", "not squashed", "lost sign", "no gamma"],
    ),
    "interquartile_mean": Pure(_interquartile_mean, lambda r: (_batch(r),), ["unsorted", "median"]),
}
