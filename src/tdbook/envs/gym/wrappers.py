"""Gymnasium's several conventions for masks and rewards, brought into `info`."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np

from tdbook.envs.policies import legal_actions


def layers(env: gym.Env) -> Iterator[gym.Wrapper]:
    """An environment's wrappers, from the outside in."""
    while isinstance(env, gym.Wrapper):
        yield env
        env = env.env


def shows_mask(space: gym.Space) -> bool:
    """Whether observations carry their own mask, as PettingZoo's and RLlib's do."""
    return isinstance(space, gym.spaces.Dict) and "action_mask" in space.spaces


class _Tap(gym.Wrapper):
    """Notes what passes between two layers."""

    observation: Any = None
    total_reward = 0.0

    def reset(self, **options: Any) -> tuple[Any, dict]:
        self.observation, info = self.env.reset(**options)
        return self.observation, info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict]:
        outcome = self.env.step(action)
        self.observation = outcome[0]
        self.total_reward += float(outcome[1])
        return outcome


@contextlib.contextmanager
def _tapped(layer: gym.Wrapper) -> Iterator[_Tap]:
    """Only for the block, since the environment may be the reader's own."""
    layer.env = tap = _Tap(layer.env)
    try:
        yield tap
    finally:
        layer.env = tap.env


class MaskInInfo(gym.Wrapper):
    """Copies a mask into `info` from sb3-contrib's `action_masks()`, or a layer's observation."""

    def __init__(self, env: gym.Env) -> None:
        super().__init__(env)
        outside = list(layers(self))
        inside = [layer.env for layer in outside]
        shown = [i for i, layer in enumerate(inside) if shows_mask(layer.observation_space)]
        told = [i for i, layer in enumerate(inside) if hasattr(layer, "action_masks")]
        self.tap_under = outside[shown[0]] if shown else None
        self.teller = inside[told[0]] if told else None
        self.needed = bool(shown or told)
        for layer in inside[: max(shown[:1] + told[:1], default=0)]:
            if isinstance(layer, gym.ActionWrapper):
                raise ValueError(
                    f"the wrapper {type(layer).__name__} changes the actions, but not their mask, "
                    "which comes from inside it: mask the actions outside that wrapper instead"
                )

    def reset(self, **options: Any) -> tuple[Any, dict]:
        with _tapped(self.tap_under or self) as tap:
            observation, info = self.env.reset(**options)
        return observation, self._with_mask(tap.observation, info)

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict]:
        with _tapped(self.tap_under or self) as tap:
            observation, reward, terminated, truncated, info = self.env.step(action)
        if not terminated:
            info = self._with_mask(tap.observation, info)
        return observation, reward, terminated, truncated, info

    def _with_mask(self, observation: Any, info: dict) -> dict:
        masks = [info["action_mask"]] if "action_mask" in info else []
        if self.tap_under is not None:
            masks.append(observation["action_mask"])
        if self.teller is not None:
            told = self.teller.action_masks  # type: ignore[attr-defined]
            masks.append(told() if callable(told) else told)
        n_actions = int(self.action_space.n)  # type: ignore[attr-defined]
        legal = np.all([legal_actions(mask, n_actions) for mask in masks], axis=0)
        return {**info, "action_mask": legal.astype(np.int8)}


class TaskRewardInInfo(gym.Wrapper):
    """Gives each reward as it was before `NormalizeReward`, in ``info["task_reward"]``."""

    def __init__(self, env: gym.Env) -> None:
        super().__init__(env)
        kind = gym.wrappers.NormalizeReward
        self.normalizers = [layer for layer in layers(env) if isinstance(layer, kind)]
        self.needed = bool(self.normalizers)

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict]:
        with _tapped(self.normalizers[-1]) as tap:
            *outcome, info = self.env.step(action)
        return *outcome, {**info, "task_reward": tap.total_reward}  # type: ignore[return-value]


class CheckedOnce(gym.Wrapper):
    """Names the mistake if the first `reset` or `step` has the wrong form, and then steps aside."""

    def reset(self, **options: Any) -> tuple[Any, dict]:
        outcome = _checked("reset", self.env.reset(**options), "observation, info")
        vars(self)["reset"] = self.env.reset
        return outcome

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict]:
        form = "observation, reward, terminated, truncated, info"
        outcome = _checked("step", self.env.step(action), form)
        vars(self)["step"] = self.env.step
        return outcome


def _checked(method: str, outcome: Any, form: str) -> Any:
    whole = isinstance(outcome, tuple | list) and len(outcome) == len(form.split())
    if not whole or not isinstance(outcome[-1], Mapping):
        raise TypeError(
            f"an environment's {method} must return ({form}), where info is a dict; got {outcome!r}"
        )
    return outcome


def standardized(env: gym.Env) -> gym.Env:
    """The environment with any `action_mask` and `task_reward` in its `info`."""
    for wrapper in (MaskInInfo, TaskRewardInInfo):
        if (wrapped := wrapper(env)).needed:
            env = wrapped
    return CheckedOnce(env)
