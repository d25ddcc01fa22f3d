"""Copies of any task that step together."""

import contextlib
from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np

from tdbook.deep.tasks import normalizers
from tdbook.deep.tasks.problems import BuiltIn, Problem, make_env
from tdbook.deep.tasks.spaces import Reader, Space
from tdbook.envs.copies import Copies, Step, copies_of
from tdbook.envs.gym.factory import seed_from, time_limit_of
from tdbook.envs.gym.wrappers import TaskRewardInInfo, layers
from tdbook.envs.policies import legal_actions

Statistics = Mapping[str, np.ndarray] | None


class GymCopies:
    """Gymnasium's vector environments spend a step on each reset by default, so we reset here."""

    STATE = ()  # Gymnasium has no way to save a state
    resumable = False

    def __init__(
        self,
        problem: Problem,
        space: Space,
        rngs: np.ndarray,
        statistics: Statistics = None,
        frozen: bool = False,
        max_steps: int | None = None,
    ) -> None:
        self.space = space
        self.envs = [make_env(problem, space) for _ in rngs]
        if len({id(env.unwrapped) for env in self.envs}) < len(self.envs):
            raise ValueError("env must make a new environment each time that it is called")
        if max_steps:
            self.envs = [gym.wrappers.TimeLimit(env, max_steps) for env in self.envs]
        self.normalized = any(isinstance(w, TaskRewardInInfo) for w in layers(self.envs[0]))
        self.unlimited = time_limit_of(self.envs[0]) is None
        self.reader = Reader(self.envs[0].observation_space, space)
        self.first_action = int(self.envs[0].action_space.start)  # type: ignore[attr-defined]
        self.observation: np.ndarray = np.empty((len(rngs), *space.shape), space.dtype)
        self.legal = np.ones((len(rngs), space.n_actions), bool) if space.masked else None
        for i, env in enumerate(self.envs):
            if statistics is not None:
                normalizers.restore(env, statistics, i, frozen)
            self._reset(i, seed_from(rngs[i]))

    def _reset(self, i: int, seed: int | None = None) -> None:
        observation, info = self.envs[i].reset(seed=seed)
        self.observation[i] = self.reader.read(observation)
        _require_finite("observation", self.observation[i])
        if self.legal is not None:
            self.legal[i] = self._mask(info)

    def _mask(self, info: dict[str, Any]) -> np.ndarray:
        if "action_mask" not in info or not self.space.masked:
            raise ValueError("an environment must give an action_mask always, reset too, or never")
        return legal_actions(info["action_mask"], self.space.n_actions)

    def step(self, actions: np.ndarray) -> Step:
        seen = np.empty_like(self.observation)
        rewards = np.empty(len(actions))
        terminated, truncated = np.empty((2, len(actions)), bool)
        task_rewards = np.empty(len(actions)) if self.normalized else None
        legal: Any = None if self.legal is None else np.ones_like(self.legal)
        for i, action in enumerate(actions.tolist()):
            outcome = self.envs[i].step(action + self.first_action)
            observation, rewards[i], terminated[i], truncated[i], info = outcome
            seen[i] = self.reader.read(observation)
            if task_rewards is not None:
                task_rewards[i] = info["task_reward"]
            if (legal is not None or "action_mask" in info) and not terminated[i]:
                legal[i] = self._mask(info)
        _require_finite("observation", seen)
        _require_finite("reward", rewards)
        self.observation = seen.copy()
        self.legal = None if legal is None else legal.copy()
        for ended in np.flatnonzero(terminated | truncated).tolist():
            self._reset(ended)
        return Step(seen, rewards, terminated, truncated & ~terminated, legal, task_rewards)

    def statistics(self) -> dict[str, np.ndarray]:
        return normalizers.statistics_of(self.envs)

    def close(self) -> None:
        for env in self.envs:
            env.close()


def _require_finite(what: str, values: np.ndarray) -> None:
    if values.dtype != np.uint8 and not np.isfinite(values).all():
        raise ValueError(f"the environment gave a NaN or infinite {what}")


class FrameStack:
    """Shows the latest frames along the channel axis. An episode's first frame fills the gap."""

    def __init__(self, copies: Copies, frames: int) -> None:
        self.copies = copies
        self.frames = frames
        self.resumable = copies.resumable
        self.STATE = ("observation", "copies") if self.resumable else ()
        self.unlimited = copies.unlimited
        self.observation = np.tile(copies.observation, (1, frames, 1, 1))
        self.legal: np.ndarray | None = None  # no task with frames has masks

    def step(self, actions: np.ndarray) -> Step:
        step = self.copies.step(actions)
        older = self.observation[:, step.observation.shape[1] :]
        seen = np.concatenate([older, step.observation], axis=1)
        self.observation = seen.copy()
        if (ended := step.terminated | step.truncated).any():
            self.observation[ended] = np.tile(
                self.copies.observation[ended], (1, self.frames, 1, 1)
            )
        return step._replace(observation=seen)

    def statistics(self) -> dict[str, np.ndarray]:
        return self.copies.statistics()

    def close(self) -> None:
        self.copies.close()


def open_copies(
    problem: Problem,
    space: Space,
    rngs: np.ndarray,
    statistics: Statistics = None,
    frozen: bool = False,
    max_steps: int | None = None,
) -> contextlib.closing[Copies]:
    """One copy of the problem for each random stream, to use in a `with` block.

    Normalizing wrappers begin from `statistics`, if given, and stay there if `frozen`.
    """
    copies: Copies
    if isinstance(problem, BuiltIn):
        copies = copies_of(problem, rngs, max_steps)
    else:
        copies = GymCopies(problem, space, rngs, statistics, frozen, max_steps)
    return contextlib.closing(FrameStack(copies, space.frames) if space.frames > 1 else copies)
