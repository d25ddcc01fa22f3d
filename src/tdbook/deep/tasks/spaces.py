"""What a network must know of a task, and how an environment's observations reach it."""

import json
import math
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

FEWEST_SHADES = 64  # bytes with a lower bound than this are a board's pieces, and no picture


@dataclass(frozen=True)
class Space:
    """What a network must know of a task."""

    kind: str  # "vector", "discrete" (one index) or "image" (channels first)
    shape: tuple[int, ...]  # of one frame
    n_actions: int
    frames: int = 1
    n_states: int = 0  # if discrete
    masked: bool = False  # whether some actions can be illegal
    first_action: int = 0
    labelled: bool = False  # whether an MDP's labels stand for the numbers
    observations: str = ""  # the environment's own space, as `to_text` writes it
    real_pixels: bool = False  # whether an image holds floats from 0 to 1, and not bytes
    order: str = ""  # what an MDP's numbers stand for, if that is known

    @property
    def dtype(self) -> type:
        return np.uint8 if self.kind == "image" and not self.real_pixels else np.float32

    @property
    def brightest(self) -> float:
        return 1.0 if self.real_pixels else 255.0

    @property
    def stacked_shape(self) -> tuple[int, ...]:
        return (self.frames * self.shape[0], *self.shape[1:])

    @property
    def large(self) -> bool:
        return math.prod(self.shape) > 1000

    def __str__(self) -> str:
        seen = (
            f"{self.n_states} states" if self.n_states else f"{self.kind}s of {self.stacked_shape}"
        )
        return f"{seen}, and {self.n_actions} actions{' with masks' * self.masked}"

    def suits(self, other: Space) -> bool:
        """Whether agents with this space can play in the other. New masks only bar actions."""
        alike = ("kind", "shape", "n_actions", "frames", "n_states", "real_pixels")
        same = all(getattr(self, name) == getattr(other, name) for name in alike)
        return same and (other.masked or not self.masked)


def _within_unit(box: Any) -> bool:
    return bool(box.low.min() >= 0 and box.high.max() <= 1)


def _kind_of(space: gym.Space) -> str:
    if isinstance(space, spaces.Discrete):
        return "discrete"
    if isinstance(space, spaces.Box) and 2 <= len(space.shape) <= 4:
        if space.dtype == np.uint8:
            return "vector" if 1 < space.high.max() < FEWEST_SHADES else "image"
        return "image" if len(space.shape) > 2 and _within_unit(space) else "vector"
    try:
        spaces.flatdim(space)
    except ValueError, NotImplementedError:
        raise ValueError(
            f"observations must be vectors, indices or images, not {space}: keep the parts that "
            "are, by importing its package and wrapping it in gymnasium.wrappers.FilterObservation"
        ) from None
    return "vector"


def fits(space: Any, observation: Any) -> bool:
    """Whether an observation has a space's form. Unlike `in`, this ignores a Box's bounds."""
    if isinstance(space, spaces.Tuple):
        listed = isinstance(observation, tuple | list) or np.ndim(observation) > 0
        return (
            listed
            and len(observation) == len(space)
            and all(map(fits, space, observation, strict=True))
        )
    if isinstance(space, spaces.Dict):
        named = isinstance(observation, dict) and observation.keys() == set(space.keys())
        return named and all(fits(space[key], part) for key, part in observation.items())
    if space.shape is None:
        return observation in space
    try:
        array = np.asarray(observation, dtype=float)
    except TypeError, ValueError:
        return False
    if array.shape != space.shape or not np.isfinite(array).all():
        return False
    return isinstance(space, spaces.Box) or (array % 1 == 0).all() and array.astype(int) in space


class Reader:
    """Turns an environment's observation into a frame for the network, and back."""

    def __init__(self, space: Any, like: Space | None = None) -> None:
        """A grid of numbers may be a vector or an image, so `like` says how agents knew it."""
        self.space = space
        self.is_box = isinstance(space, spaces.Box)
        self.kind = _kind_of(space)
        self.real_pixels = self.kind == "image" and space.dtype.kind == "f"
        if like and like.kind != "discrete" and self.is_box and len(space.shape) > 1:
            self.kind = like.kind
            self.real_pixels = like.real_pixels
        self.shape: tuple[int, ...] = (1,)
        if self.kind == "vector":
            self.shape = (spaces.flatdim(space),)
        elif self.kind == "image":
            self.scale = 255.0 if _within_unit(space) and not self.real_pixels else 1
            # Channels are last, as Gymnasium has them, unless the axis before the rows is shortest.
            self.channels_last = len(space.shape) > 2 and space.shape[-3] >= min(space.shape[-2:])
            self.upright = self._channels_first(space.low).shape
            self.shape = (math.prod(self.upright[:-2]), *self.upright[-2:])

    def _channels_first(self, image: np.ndarray) -> np.ndarray:
        return image.swapaxes(-1, -2).swapaxes(-2, -3) if self.channels_last else image

    def read(self, observation: Any) -> np.ndarray:
        if self.kind == "vector":
            return np.ravel(observation) if self.is_box else spaces.flatten(self.space, observation)  # type: ignore[return-value]
        if self.kind == "discrete":
            index = -1 if isinstance(observation, str) else observation - self.space.start
            if not 0 <= index < self.space.n:
                raise ValueError(f"the observation {observation!r} is not in {self.space}")
            return np.asarray(index)
        image = np.asarray(observation)
        if self.real_pixels:
            return self._channels_first(image).reshape(self.shape)
        if self.scale != 1:
            image = image * (np.uint8(self.scale) if image.dtype == bool else self.scale)
        if image.dtype != np.uint8 and not (image.min() >= 0 and image.max() <= 255):
            raise ValueError(f"got a NaN or infinite observation, or one outside {self.space}")
        return self._channels_first(image).reshape(self.shape).astype(np.uint8, copy=False)

    def undo(self, frame: np.ndarray) -> Any:
        if self.kind == "vector":
            return spaces.unflatten(self.space, frame)
        if self.kind == "discrete":
            return int(frame[0]) + self.space.start
        image = frame.reshape(self.upright)
        image = np.moveaxis(image, -3, -1) if self.channels_last else image
        return (image / self.scale).astype(self.space.dtype)


def _written(space: gym.Space) -> list:
    match space:
        case spaces.Discrete():
            return ["Discrete", int(space.n), int(space.start)]
        case spaces.Box():
            return ["Box", space.shape, np.dtype(space.dtype).name, _within_unit(space)]
        case spaces.MultiDiscrete():
            return ["MultiDiscrete", space.nvec.tolist(), space.start.tolist()]
        case spaces.MultiBinary():
            return ["MultiBinary", space.shape]
        case spaces.Tuple():
            return ["Tuple", *map(_written, space.spaces)]
        case spaces.Dict():
            return ["Dict", *([key, _written(part)] for key, part in space.spaces.items())]
    raise NotImplementedError


def _read(written: list) -> gym.Space:
    match written:
        case ["Discrete", n, start]:
            return spaces.Discrete(n, start=start)
        case ["Box", shape, dtype, within_unit]:  # no other fact about its bounds matters
            return spaces.Box(0, 1 if within_unit else 127, tuple(shape), np.dtype(dtype).type)
        case ["MultiDiscrete", counts, starts]:
            return spaces.MultiDiscrete(counts, start=starts)
        case ["MultiBinary", shape]:
            return spaces.MultiBinary(shape)
        case ["Tuple", *parts]:
            return spaces.Tuple(map(_read, parts))
    return spaces.Dict([(key, _read(part)) for key, part in written[1:]])


def to_text(space: gym.Space) -> str:
    """So that saved agents can read observations without their environment. Empty if unusual."""
    try:
        return json.dumps(_written(space))
    except NotImplementedError:
        return ""


def from_text(text: str) -> gym.Space:
    return _read(json.loads(text))
