"""Copies of a finite MDP, which all step in one compiled call."""

import numpy as np

from tdbook._core.jit import compiled
from tdbook.envs.featured import Featured
from tdbook.envs.mdp import DEFAULT_STEP_LIMIT, FiniteMDP
from tdbook.envs.sampling import Table, draw_start, draw_step
from tdbook.envs.simulator import Step


@compiled
def _step_all(
    table: Table,
    limit: int,
    states: np.ndarray,
    ages: np.ndarray,
    rngs: np.ndarray,
    actions: np.ndarray,
    reached: np.ndarray,
    rewards: np.ndarray,
    ends: np.ndarray,
) -> None:
    for i in range(len(states)):
        rewards[i], reached[i], terminated, _ = draw_step(table, states[i], actions[i], rngs[i])
        states[i], ages[i] = reached[i], ages[i] + 1
        ends[0, i], ends[1, i] = terminated, ages[i] >= limit and not terminated
        if terminated or ages[i] >= limit:
            states[i], ages[i] = draw_start(table, rngs[i]), 0


class TableCopies:
    STATE = ("states", "ages", "rngs", "observation", "legal")
    resumable, unlimited = True, False

    def __init__(self, problem: FiniteMDP | Featured, masked: bool, rngs: np.ndarray) -> None:
        if isinstance(problem, Featured):
            self.mdp, self.shown = problem.mdp, problem.features
        else:
            self.mdp, self.shown = problem, np.arange(problem.n_states, dtype=np.float32)[:, None]
        # A terminal state bars nothing, so that its unused values stay finite.
        self.masks = self.mdp.legal | ~self.mdp.live[:, None] if masked else None
        self.rngs, self.ages = rngs, np.zeros(len(rngs), np.int64)
        self.states = np.array([draw_start(self.mdp.sampler, rng) for rng in rngs])
        self.observation, self.legal = self._view(self.states)

    def _view(self, states: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        return self.shown[states], None if self.masks is None else self.masks[states]

    def step(self, actions: np.ndarray) -> Step:
        reached, rewards = np.empty_like(self.states), np.empty(len(actions))
        ends, limit = np.empty((2, len(actions)), bool), self.mdp.time_limit or DEFAULT_STEP_LIMIT
        own = self.states, self.ages, self.rngs
        _step_all(self.mdp.sampler, limit, *own, actions, reached, rewards, ends)
        self.observation, self.legal = self._view(self.states)
        seen, legal = self._view(reached)
        return Step(seen, rewards, ends[0], ends[1], legal)

    def statistics(self) -> dict[str, np.ndarray]:
        """No wrapper learns anything."""
        return {}

    def close(self) -> None:
        """Nothing is held open."""
