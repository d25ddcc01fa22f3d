"""What the learners on tiles return."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tdbook._core import checks
from tdbook._core.streams import streams
from tdbook._core.workers import Pulse, over_runs
from tdbook.envs.points import boxed, point_of
from tdbook.envs.policies import mask_for
from tdbook.linear.agent import play_greedily
from tdbook.linear.tiles import Tiling, tiles_of
from tdbook.tabular import storage
from tdbook.tabular.evaluation import EVALUATION
from tdbook.tabular.results import Acting, Prediction
from tdbook.tabular.tasks import Env


@dataclass(repr=False, kw_only=True)
class Tiled:
    weights: np.ndarray
    tiling: Tiling

    def _values(self, observation: Any, run: int) -> np.ndarray:
        tiling = self.tiling
        (active,) = tiles_of(tiling, point_of(observation, len(tiling.low))[None])
        return self.weights[checks.index("run", run, len(self.weights))][..., active].sum(axis=-1)


@dataclass(repr=False)
class TiledPrediction(Tiled, Prediction):
    """A `tabular.Prediction` that also has its `tiling`, and `weights` as (runs, features)."""

    def value(self, observation: Any, run: int = 0) -> float:
        """One run's estimate at any point."""
        return float(self._values(observation, run))


@dataclass(repr=False)
class TiledControl(Tiled, Acting):
    """Runs that learn to act on tiles.

    `returns` is (runs, episodes), and the final `weights` are (runs, actions, features).
    """

    columns = {"return": "returns"}
    returns: np.ndarray
    actions: range
    masked: bool  # whether the environment gave masks

    def act(self, observation: Any, run: int = 0, *, mask: ArrayLike | None = None) -> int:
        """One run's greedy action, ready for ``env.step``. Ties are broken at random."""
        legal = mask_for(observation, mask, len(self.actions))
        if legal is None and self.masked:
            raise ValueError('some actions are illegal here: pass mask=info["action_mask"]')
        return self.actions[self._greedy(self._values(observation, run), legal)]

    def _returns(
        self, env: Env, episodes: int, seed: int, max_steps: int | None, progress: bool
    ) -> np.ndarray:
        box = boxed(env)
        if (len(box.low), box.actions) != (len(self.tiling.low), self.actions):
            raise ValueError(
                f"env has observations of size {len(box.low)} and the actions {box.actions}, but "
                f"these runs learned with {len(self.tiling.low)} and {self.actions}"
            )

        def work(rngs: np.ndarray, runs: slice, pulse: Pulse) -> tuple[np.ndarray]:
            returns = np.empty((len(rngs), episodes))
            weights = np.nan_to_num(self.weights[runs])
            with box.open(rngs, max_steps) as placed:
                play_greedily(placed, self.tiling, weights, rngs, pulse, returns)
            return (returns,)

        rngs = streams(seed, len(self), EVALUATION)
        return over_runs(work, rngs, episodes, box.stepped, progress)[0]


def load(path: str | Path, env: Env = None) -> Any:
    """Results written by their `save`.

    A file holds no code. It remembers an id or one of the book's simulators, and to `evaluate` on
    any other environment, pass it as `env`.
    """
    results = storage.read(Path(path), env, (TiledControl, TiledPrediction), "tabular.load")
    results.tiling = Tiling(*results.tiling)
    return results
