"""The book's problems as Gymnasium environments."""

from typing import Any

import gymnasium as gym
import numpy as np

from tdbook._core.jit import plain
from tdbook.envs import world
from tdbook.envs.featured import Featured
from tdbook.envs.mdp import FiniteMDP
from tdbook.envs.simulator import Simulator

# As Python, since numba takes longer to accept a world than these take to run.
_reset = plain(world.reset)
_step = plain(world.step)


class _WorldEnv(gym.Env):
    """Gymnasium's seeding and checks, around a world's `reset` and `step`."""

    def __init__(self, played: world.World, n_actions: int) -> None:
        self.action_space = gym.spaces.Discrete(n_actions)
        self.n_actions = n_actions
        # Python reads a list sooner than an array.
        self.world = played._replace(total=[0.0], steps=[0], terminated=[False])  # type: ignore[arg-type]
        self.running = False

    def begin(self, seed: int | None) -> int:
        super().reset(seed=seed)
        self.rng = self.np_random.integers(2**64, size=1, dtype=np.uint64)
        self.running = True
        return _reset(self.world, self.rng)

    def check(self, action: int) -> None:
        if not self.running:
            raise gym.error.ResetNeeded("call reset() to begin an episode")
        plainly_valid = isinstance(action, int | np.int64) and 0 <= action < self.n_actions
        if not plainly_valid and not self.action_space.contains(action):  # which is slow
            raise ValueError(f"action {action!r} is not in {self.action_space}")


class FiniteEnv(_WorldEnv):
    def __init__(self, problem: FiniteMDP) -> None:
        super().__init__(problem.world(), problem.n_actions)
        self.problem = problem
        self.observation_space = gym.spaces.Discrete(problem.n_states)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[int, dict]:
        self.state = self.begin(seed)
        return self.state, self._info()

    def step(self, action: int) -> tuple[int, float, bool, bool, dict]:
        self.check(action)
        legal = self.problem.legal[self.state]
        if not legal[action]:
            action = np.flatnonzero(legal)[action % legal.sum()]
        outcome = _step(self.world, self.state, int(action), self.rng)
        reward, self.state, terminated, truncated = outcome
        self.running = not terminated
        return self.state, reward, bool(terminated), truncated, self._info()

    def _info(self) -> dict[str, np.ndarray]:
        return {"action_mask": self.problem.legal[self.state].astype(np.int8)}


class SimulatedEnv(_WorldEnv):
    def __init__(self, problem: Simulator) -> None:
        self.vectors = np.zeros((1, problem.state_size))
        super().__init__(problem.world(self.vectors), problem.n_actions)
        self.problem = problem
        blank = problem.blank()
        largest = float(np.finfo(np.float32).max) / 2
        low, high = (0, 255) if problem.image else (-largest, largest)
        self.observation_space = gym.spaces.Box(low, high, blank.shape, blank.dtype.type)

    @property
    def state(self) -> np.ndarray:
        return self.vectors[0]

    @state.setter
    def state(self, vector: np.ndarray) -> None:
        self.vectors[0] = vector

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        self.begin(seed)
        return self._observe(), {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict]:
        self.check(action)
        reward, _, terminated, truncated = _step(self.world, 0, int(action), self.rng)
        self.running = not terminated
        return self._observe(), reward, bool(terminated), truncated, {}

    def _observe(self) -> np.ndarray:
        observation = self.problem.blank()
        self.problem.observe(self.vectors[0], observation)
        return observation


def to_gymnasium(env: FiniteMDP | Featured | Simulator) -> gym.Env:
    """Any of the book's problems as a Gymnasium environment.

    States and actions are numbers, even if the MDP has labels. Where a state has fewer actions than
    others, `info["action_mask"]` marks its own, and the rest wrap around to them.
    """
    if isinstance(env, Featured):
        box = gym.spaces.Box(env.features.min() - 1, env.features.max() + 1, env.features.shape[1:])
        return gym.wrappers.TransformObservation(FiniteEnv(env.mdp), env.features.__getitem__, box)
    return FiniteEnv(env) if isinstance(env, FiniteMDP) else SimulatedEnv(env)
