"""How an agent chooses its actions while it trains."""

import math
from collections.abc import Callable

import numpy as np

from tdbook._core.jit import compiled
from tdbook.acting import epsilon_greedy
from tdbook.envs.copies import Step


class NotFinite(Exception):
    """Something has a NaN or infinity in one of its rows, which are runs."""

    def __init__(self, what: str, by_run: np.ndarray) -> None:
        self.what = what
        self.row = int(np.isfinite(by_run).argmin())


@compiled
def _choose(
    values: np.ndarray,
    legal: np.ndarray | None,
    epsilon: float,
    rngs: np.ndarray,
    actions: np.ndarray,
) -> bool:
    """Fill in an action for each of (runs, envs, actions), unless some value is not finite."""
    runs, envs, n_actions = values.shape
    for i in range(runs * envs):
        row = values[i // envs, i % envs]
        for action in range(n_actions):
            if not math.isfinite(row[action]):
                return False
            if legal is not None:
                row[action] = row[action] if legal[i, action] else -np.inf
        actions[i] = epsilon_greedy(row, epsilon, rngs[i])
    return True


class Exploration:
    values: Callable[[np.ndarray], np.ndarray]  # what it would act on, with no effect on it

    def act(self, by_run: np.ndarray, legal: np.ndarray | None, progress: float) -> np.ndarray:
        """An action for each copy of the environment, from observations of (runs, envs, ...)."""
        raise NotImplementedError

    def observe(self, step: Step) -> None:
        """Hears what the actions led to."""

    def interrupt(self) -> None:
        """Every episode has been cut short."""


class EpsilonGreedy(Exploration):
    STATE = ("rngs",)

    def __init__(
        self,
        values: Callable[[np.ndarray], np.ndarray],
        epsilon: Callable[[float], float],
        rngs: np.ndarray,
    ) -> None:
        self.values = values
        self.epsilon = epsilon
        self.rngs = rngs

    def act(self, by_run: np.ndarray, legal: np.ndarray | None, progress: float) -> np.ndarray:
        values = self.values(by_run)
        actions = np.empty(len(self.rngs), np.int64)
        if not _choose(values, legal, self.epsilon(progress), self.rngs, actions):
            raise NotFinite("Q", self.values(by_run).sum(axis=(1, 2)))
        return actions
