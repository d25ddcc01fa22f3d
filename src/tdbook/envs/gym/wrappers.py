"""Gymnasium's several conventions for masks and rewards, brought into `info`."""

from collections.abc import Iterator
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


class MaskInInfo(gym.Wrapper):
    """Copies a mask from the observation, or from sb3-contrib's `action_masks()`, into `info`."""

    def __init__(self, env: gym.Env) -> None:
        super().__init__(env)
        self.in_observation = shows_mask(env.observation_space)
        self.in_method = env.has_wrapper_attr("action_masks")
        self.needed = self.in_observation or self.in_method

    def reset(self, **options: Any) -> tuple[Any, dict]:
        observation, info = self.env.reset(**options)
        return observation, self._with_mask(observation, info)

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        if not terminated:
            info = self._with_mask(observation, info)
        return observation, reward, terminated, truncated, info

    def _with_mask(self, observation: Any, info: dict) -> dict:
        masks = [info["action_mask"]] if "action_mask" in info else []
        if self.in_observation:
            masks.append(observation["action_mask"])
        if self.in_method:
            masks.append(self.env.get_wrapper_attr("action_masks")())
        n_actions = int(self.action_space.n)  # type: ignore[attr-defined]
        legal = np.all([legal_actions(mask, n_actions) for mask in masks], axis=0)
        return {**info, "action_mask": legal.astype(np.int8)}


class _RewardMeter(gym.Wrapper):
    total = 0.0

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict]:
        outcome = self.env.step(action)
        self.total += float(outcome[1])
        return outcome


class TaskRewardInInfo(gym.Wrapper):
    """Gives each reward as it was before `NormalizeReward`, in ``info["task_reward"]``."""

    def __init__(self, env: gym.Env) -> None:
        super().__init__(env)
        kind = gym.wrappers.NormalizeReward
        self.normalizers = [layer for layer in layers(env) if isinstance(layer, kind)]
        self.needed = bool(self.normalizers)

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict]:
        innermost = self.normalizers[-1]
        innermost.env = meter = _RewardMeter(innermost.env)
        try:
            observation, reward, terminated, truncated, info = self.env.step(action)
        finally:  # the environment may be the reader's own
            innermost.env = meter.env
        return observation, reward, terminated, truncated, {**info, "task_reward": meter.total}


def standardized(env: gym.Env) -> gym.Env:
    """The environment with any `action_mask` and `task_reward` in its `info`."""
    for wrapper in (MaskInInfo, TaskRewardInInfo):
        if (wrapped := wrapper(env)).needed:
            env = wrapped
    return env
