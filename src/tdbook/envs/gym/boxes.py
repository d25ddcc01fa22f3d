"""A Gymnasium environment whose observations are points in a box, as linear learners take it."""

import contextlib
from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import numpy as np

from tdbook.envs.gym import factory
from tdbook.envs.gym.stepped import world_of
from tdbook.envs.gym.wrappers import layers, shows_mask
from tdbook.envs.points import Placed, See, point_of
from tdbook.envs.policies import legal_actions

UNBOUNDED = 1e30  # some spaces write infinity as the largest float
LEEWAY = 0.1  # of a box's width, by which an environment may overshoot it


def _box_of(env: gym.Env) -> gym.spaces.Box:
    space: Any = env.observation_space
    parts = [space]
    if shows_mask(space):
        parts = [part for name, part in space.items() if name != "action_mask"]
    if len(parts) != 1 or not isinstance(parts[0], gym.spaces.Box):
        raise ValueError(
            f"tiles need observations in a Box, but this environment has {space}: for discrete "
            "ones use tabular.control, or else wrap it in gymnasium.wrappers.FlattenObservation"
        )
    if any(isinstance(layer, gym.wrappers.NormalizeObservation) for layer in layers(env)):
        raise ValueError(
            "NormalizeObservation would move the points under the tiles as it learns: remove it, "
            "since tiles do their own scaling"
        )
    return parts[0]


def _bounds(given: np.ndarray) -> np.ndarray:
    flat = given.astype(float).ravel()
    return np.where(np.abs(flat) < UNBOUNDED, flat, np.copysign(np.inf, flat))


class SteppedBox:
    """Its one state, 0, holds the latest observation and mask."""

    stepped = True
    strict = False

    def __init__(self, maker: Any) -> None:
        self.maker = maker
        self.masked = False  # until a mask is seen
        with factory.opened(maker) as env:
            self.actions = factory.actions_of(env)
            box = _box_of(env)
        self.low = _bounds(box.low)
        self.high = _bounds(box.high)

    @contextlib.contextmanager
    def open(
        self, rngs: np.ndarray, max_steps: int | None, see: See | None = None
    ) -> Iterator[Placed]:
        """A world for one run, seeded from that run's stream."""
        (rng,) = rngs
        points = np.zeros((1, len(self.low)))
        legal = np.ones((1, len(self.actions)), bool)
        margin = LEEWAY * (self.high - self.low)
        bounds = list(zip((self.low - margin).tolist(), (self.high + margin).tolist(), strict=True))

        def locate(observation: Any, mask: Any) -> int:
            points[0] = point_of(observation, len(self.low))
            for x, (low, high) in zip(points[0].tolist(), bounds, strict=True):
                if self.strict and not low <= x <= high:
                    raise ValueError(
                        f"the observation {observation!r} is outside the environment's own Box, "
                        "which the tiles cover: mend its observation_space, or pass low= and high="
                    )
            if mask is None:
                legal.fill(True)
            else:
                legal[0] = legal_actions(mask, len(self.actions))
                self.masked = True
            if see:
                see(observation, legal[0])
            return 0

        with factory.opened(self.maker) as env, world_of(env, locate, rng, max_steps) as world:
            yield Placed(world, points, legal)
