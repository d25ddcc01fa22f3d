"""Whatever the reader passes as `env`, in the form that tabular learners take."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from tdbook._core import checks
from tdbook._core.streams import streams
from tdbook._core.workers import Pulse, over_runs
from tdbook.envs.mdp import FiniteMDP
from tdbook.envs.simulator import Simulator
from tdbook.envs.world import Finite, Meet, World

Env = Any  # a FiniteMDP, a Gymnasium id or environment, or a function or class that makes one


def _finite(env: Env) -> Finite:
    if isinstance(env, FiniteMDP):
        return env
    if isinstance(env, Simulator):
        raise ValueError(
            f"a table needs discrete states, and {env.name} has none: use linear.tiled_sarsa or "
            "deep.train"
        )
    from tdbook.envs.gym.stepped import Stepped

    return Stepped(env)


class Task:
    """A problem, and the runs to make on it. `mdp` is None if it can only be stepped."""

    def __init__(
        self, env: Env, episodes: int, runs: int, seed: int, max_steps: int | None = None
    ) -> None:
        self.episodes, self.runs = checks.count("episodes", episodes), checks.count("runs", runs)
        self.max_steps = None if max_steps is None else checks.count("max_steps", max_steps)
        self.seed, self.problem = checks.count("seed", seed, least=0), _finite(env)
        self.mdp = env if isinstance(env, FiniteMDP) else None
        self.n_states, self.n_actions = self.problem.legal.shape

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

    def over_runs(self, work: Callable[[np.ndarray, Pulse], Sequence[np.ndarray]]) -> list[Any]:
        rngs = streams(self.seed, self.runs)
        return over_runs(work, rngs, self.episodes, one_by_one=self.mdp is None)
