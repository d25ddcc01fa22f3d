"""Problems whose states are points in a box, which is what tile coding needs."""

import contextlib
import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np

from tdbook.envs.featured import Featured
from tdbook.envs.mdp import FiniteMDP
from tdbook.envs.simulator import Simulator
from tdbook.envs.world import World

See = Callable[[Any, np.ndarray], None]  # told of each observation, and its legal actions


class Placed(NamedTuple):
    """A world whose state s lies at `points[s]`, and allows the actions `legal[s]`."""

    world: World
    points: np.ndarray
    legal: np.ndarray


class Boxed(Protocol):
    low: np.ndarray  # infinite where there is no bound
    high: np.ndarray
    actions: range
    masked: bool  # whether an action is known to be illegal somewhere
    stepped: bool  # whether each step calls Python
    strict: bool  # whether to refuse a point far outside the bounds that an environment declares

    def open(
        self, rngs: np.ndarray, max_steps: int | None
    ) -> contextlib.AbstractContextManager[Placed]: ...


def point_of(observation: Any, size: int) -> np.ndarray:
    """An observation as a checked vector, without any mask that it carries."""
    if isinstance(observation, Mapping):
        observation = [part for name, part in observation.items() if name != "action_mask"]
    point = np.asarray(observation, dtype=float).ravel()
    if len(point) != size or not math.isfinite(sum(point.tolist())):
        raise ValueError(f"an observation must hold {size} finite numbers, got {observation!r}")
    return point


class SimulatorBox:
    """The point is the simulator's own state, even if a network would see an image."""

    masked = False
    stepped = False
    strict = False

    def __init__(self, simulator: Simulator) -> None:
        self.simulator = simulator
        self.low = np.array(simulator.low, float)
        self.high = np.array(simulator.high, float)
        self.actions = range(simulator.n_actions)

    def open(self, rngs: np.ndarray, max_steps: int | None) -> contextlib.nullcontext[Placed]:
        points = np.zeros((1, self.simulator.state_size))
        legal = np.ones((1, len(self.actions)), bool)
        return contextlib.nullcontext(
            Placed(self.simulator.world(points, max_steps), points, legal)
        )


class FeaturedBox:
    """The smallest box around the features of the states that have an action."""

    stepped = False
    strict = False

    def __init__(self, problem: Featured) -> None:
        self.mdp = problem.mdp
        self.points = problem.features.astype(float)
        self.low = self.points[self.mdp.live].min(axis=0)
        self.high = self.points[self.mdp.live].max(axis=0)
        self.actions = range(self.mdp.n_actions)
        self.masked = not self.mdp.legal[self.mdp.live].all()

    def open(self, rngs: np.ndarray, max_steps: int | None) -> contextlib.nullcontext[Placed]:
        legal = self.mdp.legal.copy()
        return contextlib.nullcontext(Placed(self.mdp.world(max_steps), self.points, legal))


def boxed(env: Any) -> Boxed:
    """Whatever the reader passes as `env`, in the form that linear learners take."""
    if isinstance(env, Simulator):
        return SimulatorBox(env)
    if isinstance(env, Featured):
        return FeaturedBox(env)
    if isinstance(env, FiniteMDP):
        raise ValueError(
            "tiles need a point for each state: pass envs.with_features(mdp, points), or use "
            "tabular.control"
        )
    from tdbook.envs.gym.boxes import SteppedBox

    return SteppedBox(env)
