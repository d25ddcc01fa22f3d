"""Making a Gymnasium environment from whatever the reader passes, and reading its conventions."""

from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import numpy as np

from tdbook._core.optional import optional

LONGEST_EPISODE = 200_000  # steps, in an environment with no time limit
# Gymnasium 1.3 replaced one by the other. Without options, they are the same problem.
_SAME_PROBLEM = {"Taxi-v3": "Taxi-v4", "Taxi-v4": "Taxi-v3"}


def make(name: str, **options: Any) -> gym.Env:
    """`gymnasium.make`, with an error that names an unknown id."""
    if name.startswith("MinAtar/") and "MinAtar/Breakout-v1" not in gym.registry:
        if not optional("minatar"):
            raise ImportError(f"{name} needs: pip install minatar")
        optional("minatar.gym").register_envs()
    if name not in gym.registry and not options:
        name = _SAME_PROBLEM.get(name, name)
    try:
        return gym.make(name, **options)
    except (gym.error.UnregisteredEnv, gym.error.DeprecatedEnv) as error:
        raise ValueError(f"unknown Gymnasium id {name!r}: {error}") from None


def new_env(maker: Any) -> gym.Env:
    env = make(maker) if isinstance(maker, str) else maker() if callable(maker) else None
    if not isinstance(env, gym.Env):
        raise TypeError(
            "env must be a Gymnasium id, a function that makes a new environment (a class will "
            f"do), or one of tdbook.envs' problems; got {maker!r}"
        )
    return env


def layers(env: gym.Env) -> Iterator[gym.Wrapper]:
    """An environment's wrappers, from the outside in."""
    while isinstance(env, gym.Wrapper):
        yield env
        env = env.env


def time_limit_of(env: gym.Env) -> int | None:
    """The tightest TimeLimit among an environment's wrappers."""
    limited = (layer for layer in layers(env) if isinstance(layer, gym.wrappers.TimeLimit))
    return min((layer._max_episode_steps for layer in limited), default=None)


def actions_of(env: gym.Env) -> range:
    space = env.action_space
    if not isinstance(space, gym.spaces.Discrete):
        raise ValueError(f"these methods need discrete actions, but this environment has {space}")
    return range(int(space.start), int(space.start) + int(space.n))


def seed_from(rng: np.ndarray) -> int:
    return int(rng[0]) >> 33


def endless_episode() -> ValueError:
    return ValueError(
        f"an episode has lasted {LONGEST_EPISODE:,} steps, and the environment has no time limit: "
        "pass max_steps, or wrap it in gymnasium.wrappers.TimeLimit"
    )
