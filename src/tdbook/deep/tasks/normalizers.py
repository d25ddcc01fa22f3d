"""What Gymnasium's NormalizeObservation and NormalizeReward learn, which agents must keep too."""

from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from tdbook.envs.gym.wrappers import layers

PREFIX = "env."
_MOMENTS = ("mean", "var", "count")


def _running(env: gym.Env) -> list[tuple[Any, Any]]:
    """Each wrapper that keeps running moments, with those moments."""
    kept = ((layer, vars(layer).get(n)) for layer in layers(env) for n in ("obs_rms", "return_rms"))
    return [(layer, moments) for layer, moments in kept if moments is not None]


def statistics_of(envs: Sequence[gym.Env]) -> dict[str, np.ndarray]:
    """Arrays with a row for each environment."""
    found = [[moments for _, moments in _running(env)] for env in envs]
    return {
        f"{PREFIX}{i}.{name}": np.array([getattr(moments, name) for moments in column])
        for i, column in enumerate(zip(*found, strict=True))
        for name in _MOMENTS
    }


def statistics_in(weights: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Those that were kept among a network's weights."""
    return {name: array for name, array in weights.items() if name.startswith(PREFIX)}


def restore(env: gym.Env, statistics: Mapping[str, np.ndarray], row: int, frozen: bool) -> None:
    running = _running(env)
    if not running and all(array.ndim == 1 for array in statistics.values()):
        return  # they only scaled rewards, so the agents see what they saw
    if len(_MOMENTS) * len(running) != len(statistics):
        raise ValueError(
            f"env has {len(running)} normalizing wrappers, but the agents hold the statistics of "
            f"{len(statistics) // len(_MOMENTS)}, so they would not see what they trained on"
        )
    for i, (layer, moments) in enumerate(running):
        layer.update_running_mean = layer.update_running_mean and not frozen
        if np.shape(moments.mean) != statistics[f"{PREFIX}{i}.mean"].shape[1:]:
            raise ValueError("env's normalizing wrappers must come in the order of training")
        for name in _MOMENTS:
            setattr(moments, name, statistics[f"{PREFIX}{i}.{name}"][row].copy())
