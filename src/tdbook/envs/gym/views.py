"""The book's problems as Gymnasium environments."""

from typing import Any

import gymnasium as gym
import numpy as np

from tdbook._core.checks import formerly
from tdbook._core.streams import normal
from tdbook.envs.featured import Featured
from tdbook.envs.mdp import DEFAULT_STEP_LIMIT, FiniteMDP
from tdbook.envs.sampling import draw_start, draw_step
from tdbook.envs.simulator import Simulator


class _Episodic(gym.Env):
    """Seeding, the time limit and the check on actions, for both kinds of problem."""

    def __init__(self, n_actions: int, time_limit: int) -> None:
        self.action_space = gym.spaces.Discrete(n_actions)
        self.time_limit, self.age, self.running = time_limit, 0, False

    def begin(self, seed: int | None) -> None:
        super().reset(seed=seed)
        self.rng = self.np_random.integers(2**64, size=1, dtype=np.uint64)
        self.age, self.running = 0, True

    def check(self, action: int) -> None:
        if not self.running:
            raise gym.error.ResetNeeded("call reset() to begin an episode")
        if not self.action_space.contains(action):
            raise ValueError(f"action {action!r} is not in {self.action_space}")

    def flags(self, terminated: bool) -> tuple[bool, bool]:
        self.age += 1
        truncated = self.age >= self.time_limit and not terminated
        self.running = not terminated
        return bool(terminated), truncated


class FiniteEnv(_Episodic):
    def __init__(self, problem: FiniteMDP) -> None:
        super().__init__(problem.n_actions, problem.time_limit or DEFAULT_STEP_LIMIT)
        self.problem = problem
        self.observation_space = gym.spaces.Discrete(problem.n_states)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[int, dict]:
        self.begin(seed)
        self.state = draw_start(self.problem.sampler, self.rng)
        return self.state, self._info()

    def step(self, action: int) -> tuple[int, float, bool, bool, dict]:
        self.check(action)
        legal = self.problem.legal[self.state]
        if not legal[action]:
            action = np.flatnonzero(legal)[action % legal.sum()]
        reward, self.state, terminated, _ = draw_step(
            self.problem.sampler, self.state, int(action), self.rng
        )
        return self.state, reward, *self.flags(terminated), self._info()

    def _info(self) -> dict[str, np.ndarray]:
        return {"action_mask": self.problem.legal[self.state].astype(np.int8)}


class SimulatedEnv(_Episodic):
    def __init__(self, problem: Simulator) -> None:
        super().__init__(problem.n_actions, problem.time_limit)
        self.problem, self.state = problem, np.zeros(problem.state_size)
        blank = problem.blank()
        largest = float(np.finfo(np.float32).max) / 2
        low, high = (0, 255) if problem.image else (-largest, largest)
        self.observation_space = gym.spaces.Box(low, high, blank.shape, blank.dtype.type)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        self.begin(seed)
        self.problem.start(self.state, self.rng)
        return self._observe(), {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict]:
        self.check(action)
        reward, terminated = self.problem.advance(self.state, int(action))
        if self.problem.noise:
            reward += self.problem.noise * normal(self.rng)
        return self._observe(), reward, *self.flags(terminated), {}

    def _observe(self) -> np.ndarray:
        observation = self.problem.blank()
        self.problem.observe(self.state, observation)
        return observation


@formerly(problem="env")
def to_gymnasium(env: FiniteMDP | Featured | Simulator) -> gym.Env:
    """Any of the book's problems as a Gymnasium environment.

    States and actions are numbers, even if the MDP has labels. Where a state has fewer actions than
    others, `info["action_mask"]` marks its own, and the rest wrap around to them.
    """
    if isinstance(env, Featured):
        box = gym.spaces.Box(env.features.min() - 1, env.features.max() + 1, env.features.shape[1:])
        return gym.wrappers.TransformObservation(FiniteEnv(env.mdp), env.features.__getitem__, box)
    return FiniteEnv(env) if isinstance(env, FiniteMDP) else SimulatedEnv(env)
