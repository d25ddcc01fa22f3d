"""An MDP whose states a network sees as vectors, so that learning about one spreads to others."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NoReturn

import numpy as np
from numpy.typing import ArrayLike

from tdbook.envs.mdp import FiniteMDP


@dataclass(frozen=True, eq=False)
class Featured:
    mdp: FiniteMDP
    features: np.ndarray  # (states, features)

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"a problem with features has no {name}: for the MDP itself, use .mdp")

    def __repr__(self) -> str:
        return f"{self.mdp} with {self.features.shape[1]} features"


def with_features(mdp: FiniteMDP, features: ArrayLike | Mapping) -> Featured:
    """The MDP for `deep.train`, with state i shown as the vector `features[i]`.

    Without this, a network sees each state as one-hot. `exact` still gives the truth from `mdp`,
    and ``agents.q(features)`` gives the estimates of it. If some actions are illegal, pass
    ``features[mdp.live], mdp.legal[mdp.live]``. Actions are numbers here, even if they have labels.
    """
    if not isinstance(mdp, FiniteMDP):
        raise TypeError(f"mdp must be a FiniteMDP, got {mdp!r}")
    if isinstance(features, Mapping):
        features = [features[state] for state in mdp.states]
    table = np.array(features, dtype=np.float32, order="C")
    if table.ndim != 2 or len(table) != mdp.n_states or not table.size:
        raise ValueError(
            f"features must be ({mdp.n_states} states, features), a row for each; got {table.shape}"
        )
    if not np.isfinite(table).all():
        raise ValueError("features must be finite")
    table.flags.writeable = False
    return Featured(mdp, table)


def table_of(problem: object) -> FiniteMDP | None:
    """The MDP behind a problem, if it has one."""
    inner = problem.mdp if isinstance(problem, Featured) else problem
    return inner if isinstance(inner, FiniteMDP) else None
