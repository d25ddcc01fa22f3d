"""Making a Gymnasium environment from whatever the reader passes, and reading its conventions."""

import contextlib
import dataclasses
import functools
import importlib
import io
import pickle
from collections.abc import Callable
from numbers import Number
from typing import Any

import cloudpickle
import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import (
    EnvSpec,
    find_highest_version,
    get_env_id,
    load_env_creator,
    parse_env_id,
)

from tdbook._core.optional import optional
from tdbook.envs.gym.wrappers import layers, standardized

LONGEST_EPISODE = 200_000  # steps, in an environment with no time limit
_REGISTER_THEMSELVES = ("gymnasium.", "ale_py.", "minatar.", "minigrid.")


def _register_package_of(name: str) -> None:
    """Games' packages register their ids only when asked."""
    if name.startswith("MinAtar/"):
        if not optional("minatar"):
            raise ImportError(f"{name} needs: pip install minatar")
        if "MinAtar/Breakout-v1" not in gym.registry:
            optional("minatar.gym").register_envs()
    elif name.startswith("MiniGrid-"):
        if not optional("minigrid"):
            raise ImportError(f"{name} needs: pip install minigrid")
    elif not optional("ale_py") and (name.startswith("ALE/") or "NoFrameskip-v" in name):
        raise ImportError(f"{name} needs: pip install ale-py opencv-python-headless")


def spec_of(name: str) -> EnvSpec:
    """What an id stands for, in any form that `gymnasium.make` takes."""
    module, _, name = name.rpartition(":")
    if module:
        importlib.import_module(module)
    if name not in gym.registry:
        _register_package_of(name)
    try:
        namespace, stem, version = parse_env_id(name)
        if version is None and name not in gym.registry:
            name = get_env_id(namespace, stem, find_highest_version(namespace, stem))
        return gym.spec(name)
    except gym.error.Error as error:
        raise ValueError(f"unknown Gymnasium id {name!r}: {error}") from None


def make(name: str, **options: Any) -> gym.Env:
    """`gymnasium.make`, with an error that names an unknown id."""
    return gym.make(spec_of(name).id, **options)


def new_env(maker: Any) -> gym.Env:
    """A new environment from an id, a class or a function, or a copy of one that is made."""
    env: Any
    if isinstance(maker, gym.Env):
        env = copier_of(maker)()
    else:
        env = make(maker) if isinstance(maker, str) else maker() if callable(maker) else None
    if not isinstance(env, gym.Env):
        raise TypeError(
            "env must be a Gymnasium id or environment, a function or class that makes one, or "
            f"one of tdbook.envs' problems; got {maker!r}"
        )
    return standardized(env)


def opened(maker: Any) -> contextlib.AbstractContextManager[gym.Env]:
    """One environment for a `with` block. The reader's own is used as it is, and left open."""
    if isinstance(maker, gym.Env):
        return contextlib.nullcontext(standardized(maker))
    return contextlib.closing(new_env(maker))


def copier_of(env: gym.Env) -> Callable[[], gym.Env]:
    """Makes copies of the environment as it now is, in any process.

    Unlike `deepcopy`, it copies functions too, since a wrapper's may refer to the environment.
    """
    classes: list[type] = []  # which are shared, as cloudpickle would overwrite their methods

    class Writer(cloudpickle.Pickler):
        def persistent_id(self, value: Any) -> int | None:
            if not isinstance(value, type):
                return None
            classes.append(value)
            return len(classes) - 1

    core = env.unwrapped
    lost = {}
    if isinstance(core, gym.utils.EzPickle):  # which keeps only the arguments that made it
        lost = {k: v for k, v in vars(core).items() if _is_data(v)}
    try:
        Writer(file := io.BytesIO()).dump((env, lost))
    except (TypeError, ValueError, pickle.PickleError) as error:
        raise ValueError(
            f"env cannot be copied ({error}): pass a function that makes it instead"
        ) from None
    return functools.partial(_read_copy, file.getvalue(), classes)


def _is_data(value: Any) -> bool:
    if isinstance(value, list | tuple | set | dict):
        return all(map(_is_data, value.items() if isinstance(value, dict) else value))
    return isinstance(value, Number | str | np.ndarray | np.generic | None)


def _read_copy(content: bytes, classes: list[type]) -> gym.Env:
    class Reader(pickle.Unpickler):
        def persistent_load(self, place: int) -> type:
            return classes[place]

    env, lost = Reader(io.BytesIO(content)).load()
    vars(env.unwrapped).update(lost)
    return env


def readers_specs() -> list[bytes]:
    """What the reader has registered, pickled, since another process knows nothing of it."""
    pickled = []
    for spec in list(gym.registry.values()):
        home = spec.entry_point if isinstance(spec.entry_point, str) else ""
        if not home.startswith(_REGISTER_THEMSELVES):
            # One that cannot be sent may have nothing to do with this training.
            with contextlib.suppress(TypeError, AttributeError, pickle.PickleError):
                if home.startswith("__main__:"):
                    creator: Any = load_env_creator(home)
                    spec = dataclasses.replace(spec, entry_point=creator)
                pickled.append(cloudpickle.dumps(spec))
    return pickled


def register(specs: list[bytes]) -> None:
    gym.registry.update((spec.id, spec) for spec in map(pickle.loads, specs))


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
