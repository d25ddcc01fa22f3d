"""What learners return: arrays with one row a run, and the same as a tidy table."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from tdbook import exact
from tdbook._core import checks
from tdbook._core.jit import inlined
from tdbook.envs.grid import Gridworld
from tdbook.envs.labels import Labels
from tdbook.envs.policies import LOWEST, mask_for, only_legal
from tdbook.envs.world import World
from tdbook.tabular import storage
from tdbook.tabular.evaluation import greedy_returns
from tdbook.tabular.tasks import Env, Task

if TYPE_CHECKING:
    import pandas as pd


class DivergenceWarning(RuntimeWarning):
    """Some runs' estimates grew without bound. Their results are NaN."""


@inlined
def divergence_bound(world: World, initial: float) -> float:
    """A size far past any return of this problem."""
    return 100 * max(world.step_limit, 10_000) * max(world.largest_reward[0], abs(initial), 1.0)


def _calls_within_library() -> int:
    """So that a warning points to the reader's own line."""
    calls = 1
    frame: Any = sys._getframe(1)
    while frame and frame.f_globals.get("__name__", "").startswith("tdbook."):
        calls += 1
        frame = frame.f_back
    return calls


@dataclass(repr=False, kw_only=True)
class Runs:
    """Independent runs of one learner."""

    columns: ClassVar[dict[str, str]]  # a table column's name for each array of (runs, episodes)
    diverged: np.ndarray
    env: Env  # None after loading, if a file could not hold it

    def __post_init__(self) -> None:
        if self.diverged.any():
            message = f"{self.diverged.sum()} of {len(self.diverged)} runs diverged and hold NaN"
            advice = (
                "try a smaller alpha. If a rule of yours meets illegal actions, skip their -inf"
            )
            warnings.warn(
                f"{message}: {advice}", DivergenceWarning, stacklevel=_calls_within_library()
            )

    def __len__(self) -> int:
        return len(self.diverged)

    def __repr__(self) -> str:
        runs, episodes = getattr(self, next(iter(self.columns.values()))).shape
        counts = f"{runs} runs, {episodes} episodes, {self.diverged.sum()} diverged"
        return f"{type(self).__name__}({counts})"

    @property
    def curves(self) -> np.ndarray:
        """The learning curves, (runs, episodes)."""
        return getattr(self, next(iter(self.columns.values())))

    @property
    def score(self) -> np.ndarray:
        """The mean height of each run's learning curve."""
        return self.curves.mean(axis=1)

    def save(self, path: str | Path) -> None:
        """Write these results to one file, for `tabular.load` or `linear.load`."""
        storage.write(self, Path(path))

    def to_frame(self) -> pd.DataFrame:
        """One row for each episode of each run. Runs count from 0 and episodes from 1."""
        import pandas as pd

        run, episode = np.indices(self.curves.shape).reshape(2, -1)
        values = {column: getattr(self, name).ravel() for column, name in self.columns.items()}
        return pd.DataFrame(
            {"run": run, "episode": episode + 1, **values, "diverged": self.diverged[run]}
        )


@dataclass(repr=False, kw_only=True)
class Acting(Runs):
    """Runs that learn to act, on a table or on tiles."""

    seed: int
    max_steps: int | None

    def evaluate(
        self,
        episodes: int = 20,
        *,
        env: Env = None,
        max_steps: int | None = None,
        seed: int | None = None,
        progress: bool = True,
    ) -> np.ndarray:
        """Greedy episodes' undiscounted returns, (runs, episodes). NaN for a run that diverged.

        `env` defaults to the training one, with its `max_steps`. The episodes follow from `seed`,
        or else from the training seed, and are never those of training.
        """
        episodes = checks.count("episodes", episodes)
        max_steps = checks.count_or_none("max_steps", max_steps)
        if env is None:
            env = self.env
            max_steps = max_steps or self.max_steps
        if env is None:
            raise ValueError("these runs were saved without their environment: pass env=")
        seed = self.seed if seed is None else seed
        returns = self._returns(env, episodes, seed, max_steps, progress)
        returns[self.diverged] = np.nan
        return returns

    def _returns(
        self, env: Env, episodes: int, seed: int, max_steps: int | None, progress: bool
    ) -> np.ndarray:
        raise NotImplementedError

    def _greedy(self, values: np.ndarray, legal: np.ndarray | None) -> int:
        if np.isnan(values).any():
            raise ValueError("this run diverged, and has no greedy action")
        if legal is not None:
            values = only_legal(values, legal, LOWEST)
        return self._ties.choice(len(values), p=exact.greedy(values))

    @cached_property
    def _ties(self) -> np.random.Generator:
        return np.random.default_rng(0)


@dataclass(repr=False, kw_only=True)
class Labelled(Runs):
    """Runs whose arrays have a row for each of `states`."""

    labels: Labels
    seen: np.ndarray

    @property
    def states(self) -> Any:
        """The environment's own states, in the order of the arrays."""
        return self.labels.states

    @property
    def actions(self) -> Any:
        """The environment's own actions, in the order of the arrays."""
        return self.labels.actions

    def _run(self, run: int) -> int:
        return checks.index("run", run, len(self))

    def matched(
        self, values: np.ndarray, env: Env, labels: Labels, missing: float
    ) -> tuple[np.ndarray, np.ndarray]:
        # `values` and `seen` under another problem's labels. Mere numbers must mean the same.
        numbered = isinstance(self.states, range) and isinstance(labels.states, range)
        maps = [each.cells.shape for each in (self.env, env) if isinstance(each, Gridworld)]
        if numbered and self.states != labels.states or len(set(maps)) > 1:
            sizes = maps if len(maps) == 2 else [self.states, labels.states]
            raise ValueError(
                f"these runs' states are numbered over {sizes[0]}, and this environment's over "
                f"{sizes[1]}. If a number means the same in both, start new runs there "
                "from initial=runs.table()"
            )
        return labels.take(self.labels, values, self.seen, missing)


@dataclass(repr=False)
class Prediction(Labelled):
    """Runs that estimate a policy's values.

    `errors` (runs, episodes) is the RMS error over states after each episode, and `v`
    (runs, states) the final estimate. `history` (runs, snapshots, states) has the estimates after
    the episodes in `snapshots`. `errors` is NaN if the true values are unknown. `seen`
    (runs, states) marks the states that a run met, or with a table, all that have an action.
    """

    columns = {"rms_error": "errors"}
    errors: np.ndarray
    v: np.ndarray
    history: np.ndarray

    @property
    def curves(self) -> np.ndarray:
        """The learning curves, (runs, episodes)."""
        if np.isnan(self.errors).all() and not self.diverged.all():
            raise ValueError(
                "with no table there are no true values, and so no errors: pass truth=, "
                "or follow the estimates with predict's snapshots="
            )
        return self.errors

    @property
    def score(self) -> np.ndarray:
        """Minus the mean height of each run's curve of errors, so that more is better."""
        return -self.curves.mean(axis=1)

    def table(self, run: int = 0) -> pd.Series:
        """One run's estimates, indexed by the environment's own states."""
        return self.labels.table(self.v[self._run(run)], self.seen[run])


@dataclass(repr=False)
class Control(Labelled, Acting):
    """Runs that learn to act.

    `returns` (undiscounted), `lengths` and `truncated` are (runs, episodes), and `q` is
    (runs, states, actions). `history` (runs, snapshots, states, actions) has the tables after the
    episodes in `snapshots`. `seen` (runs, states) marks the states that a run met, or with a table,
    all that have an action.
    """

    columns = {"return": "returns", "length": "lengths", "truncated": "truncated"}
    returns: np.ndarray
    lengths: np.ndarray
    truncated: np.ndarray
    q: np.ndarray
    history: np.ndarray

    def table(self, run: int = 0) -> pd.DataFrame:
        """One run's action values, indexed by the environment's own states and actions."""
        return self.labels.table(self.q[self._run(run)], self.seen[run])

    def policy(self, run: int = 0) -> dict[Hashable, Any]:
        """One run's greedy action in each state seen, or {action: probability} where they tie."""
        states = np.flatnonzero(self.seen[self._run(run)])
        policy = {}
        for state, chances in zip(states, exact.greedy(self.q[run, states]), strict=True):
            best = {self.actions[a]: float(chances[a]) for a in np.flatnonzero(chances)}
            policy[self.states[state]] = best if len(best) > 1 else next(iter(best))
        return policy

    def act(self, observation: Any, run: int = 0, *, mask: ArrayLike | None = None) -> Any:
        """One run's greedy action. Ties are broken at random, so that it cannot go round a loop.

        In a state that the run never met all actions tie, so pass its `mask` if it has one. A
        dictionary's own "action_mask" is read.
        """
        state = self.labels.state_number(observation)
        q = self.q[self._run(run)]
        legal = mask_for(observation, mask, len(self.actions))
        if legal is None and not self.seen[run, state] and (q == -np.inf).any():
            raise ValueError(
                f"run {run} has no legal action on record for {observation!r}: pass its mask="
            )
        return self.actions[self._greedy(q[state], legal)]

    def _returns(
        self, env: Env, episodes: int, seed: int, max_steps: int | None, progress: bool
    ) -> np.ndarray:
        task = Task(env, episodes, len(self), seed, max_steps, progress)
        q, _ = self.matched(self.q, env, task.problem.labels, missing=LOWEST)
        return greedy_returns(task, q)


def load(path: str | Path, env: Env = None) -> Any:
    """The `Control` or `Prediction` that was written by its `save`.

    A file holds no code. It remembers an id, and to `evaluate` on any other environment, pass it
    as `env`.
    """
    return storage.read(Path(path), env, (Control, Prediction), "linear.load")


def snapshot_slots(snapshots: ArrayLike, episodes: int) -> np.ndarray:
    """For each count of finished episodes, from 0, its place in the history or else -1."""
    wanted = np.asarray(snapshots)
    ordered = wanted.ndim == 1 and (np.diff(wanted) > 0).all()
    if not ordered or not np.isin(wanted, np.arange(episodes + 1)).all():
        raise ValueError(f"snapshots must be increasing episode counts from 0 to {episodes}")
    slots = np.full(episodes + 1, -1)
    slots[wanted.astype(int)] = np.arange(len(wanted))
    return slots
