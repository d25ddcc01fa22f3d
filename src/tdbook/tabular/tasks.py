"""Whatever the reader passes as `env`, in the form that tabular learners take."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from tdbook._core import checks
from tdbook._core.streams import streams
from tdbook._core.workers import Work, over_runs
from tdbook.envs.featured import Featured
from tdbook.envs.mdp import FiniteMDP
from tdbook.envs.policies import only_legal
from tdbook.envs.simulator import Simulator
from tdbook.envs.world import Finite, Meet, World

Env = Any  # a FiniteMDP, a Gymnasium id or environment, or a function or class that makes one


def _finite(env: Env, task_rewards: bool) -> Finite:
    if isinstance(env, Featured):
        raise ValueError("a table has no use for features: pass the MDP itself, as env.mdp")
    if isinstance(env, FiniteMDP):
        return env
    if isinstance(env, Simulator):
        raise ValueError(
            f"a table needs discrete states, and {env.name} has none: use linear.tiled_sarsa or "
            "deep.train"
        )
    from tdbook.envs.gym.stepped import Stepped

    return Stepped(env, task_rewards)


class Task:
    """A problem, and the runs to make on it. `mdp` is None if it can only be stepped.

    What only records steps asks for `task_rewards`, which no wrapper has normalized.
    """

    def __init__(
        self,
        env: Env,
        episodes: int,
        runs: int,
        seed: int,
        max_steps: int | None = None,
        progress: bool = True,
        task_rewards: bool = False,
    ) -> None:
        self.episodes = checks.count("episodes", episodes)
        self.runs = checks.count("runs", runs)
        self.seed = checks.count("seed", seed, least=0)
        self.max_steps = checks.count_or_none("max_steps", max_steps)
        self.progress = progress
        self.env = env
        self.problem = _finite(env, task_rewards)
        self.mdp = env if isinstance(env, FiniteMDP) else None
        self.n_states, self.n_actions = self.problem.legal.shape

    def allowed(self, q: np.ndarray, newly_legal: float) -> np.ndarray:
        """A copy of action values, under the legal actions as far as they are known."""
        return only_legal(q, self.mdp.legal, newly_legal) if self.mdp else q.copy()

    def require_room(self, for_an_episode: float, for_a_state: float = 0) -> None:
        """Refuse if the results, at so many bytes a run, would not fit."""
        size = 2.0 * self.runs * (for_an_episode * self.episodes + for_a_state * self.n_states)
        checks.fits_in_memory("the results", size, "use fewer runs, episodes or snapshots")

    @contextlib.contextmanager
    def open(self, rngs: np.ndarray, meet: Meet) -> Iterator[tuple[World, np.ndarray]]:
        """A world for these runs, and the states that each has seen when the block ends."""
        seen = np.tile(self.problem.live & bool(self.mdp), (len(rngs), 1))

        def note(state: int, legal: np.ndarray) -> None:
            seen[:, state] = True
            meet(state, legal)

        with self.problem.open(rngs, self.max_steps, note) as world:
            yield world, seen

    def over_runs(self, work: Work, purpose: int = 0) -> list[Any]:
        rngs = streams(self.seed, self.runs, purpose)
        return over_runs(work, rngs, self.episodes, self.mdp is None, self.progress)
