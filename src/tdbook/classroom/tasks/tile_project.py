"""Checks for the project on tile coding and SARSA(lambda)."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from tdbook.classroom.hints import Wrong
from tdbook.classroom.tasks.choices import require_exploration
from tdbook.classroom.tasks.comparing import (
    Check,
    Pure,
    diagnose,
    discount,
    numbers,
    rate,
    same,
    size,
)
from tdbook.classroom.tasks.episodes import REPLAY_ADVICE
from tdbook.classroom.tasks.recorder import Move, Recorder

Slip = str | None
Array = np.ndarray
POINTS = 150
TRIALS = 100


def _check_coder(make: Callable[..., Any], rng: Generator, *shape: int) -> None:
    """By what any tile coding must do, so that the offsets and the numbering are free."""
    dimensions, tiles, tilings = shape
    low = numbers(rng, dimensions)
    width = rng.choice([0.14, 1.8, 30], dimensions)
    coder = make(low.copy(), low + width, tiles, tilings)

    def active(share: Array) -> set[int]:
        found = np.asarray(coder.active(low + share * width))
        if found.shape != (tilings,) or found.dtype.kind not in "iu":
            raise Wrong("`active` must give one whole number for each tiling.")
        if not 0 <= found.min() <= found.max() < coder.size:
            raise Wrong("An index is not from 0 to size - 1. Does a shifted grid need more tiles?")
        if len(set(found.tolist())) < tilings:
            raise Wrong(mistake="shared tiles")
        return set(found.tolist())

    corners = rng.integers(2, size=(16, dimensions)) * 1.0
    points = np.concatenate([corners, rng.random((POINTS, dimensions))])
    found = list(map(active, points))
    if found != list(map(active, points)):
        raise Wrong("The same point must have the same tiles each time.")
    apart = np.abs(points[:, None] - points).max(axis=2) * tiles > 1.001
    if any(found[i] & found[j] for i, j in np.argwhere(apart)):
        raise Wrong(mistake="shared tiles")
    for move in np.eye(dimensions) / (2 * tiles):
        starts = rng.random((POINTS, dimensions)) * (1 - move)
        kept = np.array([len(active(start) & active(start + move)) for start in starts]) / tilings
        if np.isin(kept, [0, 1]).all() and 0 < kept.mean() < 1:
            raise Wrong(mistake="same grids")
        if abs(kept.mean() - 0.5) > 0.2:
            raise Wrong(
                "Points half a tile apart should share about half their tiles, on any axis."
            )


def check_tile_coder(make: Callable[..., Any], rng: Generator) -> None:
    for shape in [(2, 8, 8), (1, 5, 4), (3, 3, 16)]:
        _check_coder(make, rng, *shape)


def _features(rng: Generator) -> tuple[Array, Array]:
    table = numbers(rng, size(rng, 2), 9)
    return table, rng.permutation(9)[: size(rng)]


def _traces(slip: Slip, z: Array, action: int, active: Array, gamma: float, lam: float) -> Array:
    faded = discount(slip, gamma) * lam * z
    faded[action, active] = 1 + (slip == "accumulating") * faded[action, active]
    return faded


def _trace_inputs(rng: Generator) -> tuple[Any, ...]:
    table, active = _features(rng)
    return np.abs(table) / 5, int(rng.integers(len(table))), active, rate(rng), rate(rng)


class _Coder:
    """Neighbouring states share tiles."""

    def __init__(self, states: int, tilings: int) -> None:
        self.tilings = tilings
        self.size = states + tilings

    def active(self, point: Array) -> Array:
        return int(point[0]) + np.arange(self.tilings)


class _Trial(NamedTuple):
    coder: _Coder
    first: Array
    moves: list[Move]
    last: Array
    rates: list[float]  # alpha, gamma and lambda


def _replay(slip: Slip, trial: _Trial, unseen: int = 0) -> tuple[Array, list[tuple[bool, int]]]:
    alpha, gamma, lam = trial.rates
    tiles = np.arange(trial.coder.tilings)
    w = trial.first.copy()
    z = np.zeros_like(trial.first)
    moves = trial.moves
    choices = [(moves[0].action != w[:, moves[0].state + tiles].sum(axis=1).argmax(), len(w))]
    for move, chosen in zip(moves, [m.action for m in moves[1:]] + [unseen], strict=True):
        following = w[:, move.next_state + tiles].sum(axis=1)
        choices.append((chosen != following.argmax(), len(w)))
        value = following.max() if slip == "sarsa max" else following[chosen]
        target = move.reward + discount(slip, gamma, move.terminated, move.truncated) * value
        delta = target - w[move.action, move.state + tiles].sum()
        z = _traces(
            slip if slip != "no gamma" else None, z, move.action, move.state + tiles, gamma, lam
        )
        w += alpha / (1 if slip == "whole step" else len(tiles)) * delta * z
    return w, choices[:-1]


def _check_episode_at(epsilon: float, function: Callable[..., Any], rng: Generator) -> None:
    trials = []
    for _ in range(TRIALS):
        env = Recorder(rng, vectors=True)
        coder = _Coder(env.states, size(rng, 2))
        rates = [rate(rng) / 2, rate(rng), rate(rng)]
        first = rng.normal(size=(env.actions, coder.size))
        w = first.copy()
        alpha, gamma, lam = rates
        total = function(env, coder, w, alpha, epsilon, gamma, lam, rng)
        trials.append(_Trial(coder, first, env.finished(), w, rates))
        if not same(total, env.returns()[0]):
            raise Wrong("Return the episode's sum of rewards, with no discount.")

    def explains(slip: Slip) -> bool:
        return all(
            any(same(trial.last, _replay(slip, trial, a)[0]) for a in range(len(trial.first)))
            for trial in trials
        )

    mistakes = ["terminal", "truncation", "no gamma", "whole step", "accumulating", "sarsa max"]
    diagnose(explains, mistakes, REPLAY_ADVICE)
    require_exploration([step for trial in trials for step in _replay(None, trial)[1]], epsilon)


def check_episode(function: Callable[..., Any], rng: Generator) -> None:
    for epsilon in (0.0, 0.75):
        _check_episode_at(epsilon, function, rng)


CHECKS: dict[str, Check] = {
    "TileCoder": check_tile_coder,
    "tiled_values": Pure(lambda _, w, active: w[:, active].sum(axis=1), _features, []),
    "replace_traces": Pure(_traces, _trace_inputs, ["no gamma", "accumulating"], in_place=True),
    "sarsa_lambda_episode": check_episode,
}
