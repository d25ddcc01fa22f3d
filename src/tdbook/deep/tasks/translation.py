"""Between a reader, who has the environment's observations and actions, and a trained network."""

import contextlib
import re
from collections.abc import Hashable, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from tdbook.deep.tasks.problems import Problem, make_env
from tdbook.deep.tasks.spaces import Reader, Space, fits, from_text
from tdbook.envs.gym.wrappers import shows_mask
from tdbook.envs.labels import hashable
from tdbook.envs.mdp import FiniteMDP
from tdbook.envs.policies import legal_actions


class _Among(spaces.Space):
    def __init__(self, labels: Sequence[Hashable]) -> None:
        super().__init__()
        self.labels = labels

    def sample(self, *_: Any, **__: Any) -> Hashable:
        return self.labels[int(self.np_random.integers(len(self.labels)))]

    def contains(self, x: Any) -> bool:
        return hashable(x) in self.labels


def with_labels(env: gym.Env, mdp: FiniteMDP) -> gym.Env:
    """An MDP's view in Gymnasium, with the labels that `act` takes and gives."""
    seen: Any = gym.wrappers.TransformObservation(env, mdp.states.__getitem__, _Among(mdp.states))
    return gym.wrappers.TransformAction(seen, mdp.labels.action_number, _Among(mdp.actions))


class Translator:
    def __init__(self, space: Space, env: Problem | None) -> None:
        self.space = space
        self.mdp = env if isinstance(env, FiniteMDP) else None
        if space.labelled and not self.mdp:
            raise ValueError("these agents' states and actions have labels: pass their MDP as env=")
        self.actions: Sequence[Hashable] = range(space.first_action, 2**62)
        self.reader = None  # if the observations are frames already
        if self.mdp:
            self.actions = self.mdp.actions
        if space.observations:
            self.reader = Reader(from_text(space.observations), space)
        elif env is not None and space.frames == 1:
            with contextlib.closing(make_env(env, space)) as made:
                self.reader = Reader(made.observation_space, space)
                if not self.mdp:
                    self.actions = range(int(made.action_space.start), 2**62)  # type: ignore[attr-defined]
        elif space.kind == "discrete":
            self.reader = Reader(spaces.Discrete(space.n_states))

    def frames(self, observations: Any) -> np.ndarray:
        """One observation or many, as a batch for the network."""
        shape = self.space.stacked_shape
        reader = self.reader
        if self.mdp and self.space.labelled:
            one = np.isscalar(observations) or (
                not isinstance(observations, list)
                and hashable(observations) in self.mdp.labels.state_numbers
            )
            observations = [
                *map(self.mdp.labels.state_number, [observations] if one else observations)
            ]
        if reader:
            for batch in self._readings(observations):
                if len(batch) and all(fits(reader.space, one) for one in batch):
                    frames = [np.reshape(reader.read(self._typed(one)), shape) for one in batch]
                    return np.array(frames, self.space.dtype)
        if self.space.kind != "discrete":  # a batch that is in the network's form already
            with contextlib.suppress(TypeError, ValueError):
                array = np.asarray(observations, np.float32)
                if shape == (1,) or array.shape[-len(shape) :] == shape:
                    return _finite(array.reshape(-1, *shape))
        wanted = f"of shape {reader.space.shape if reader else shape}"
        if reader and not reader.is_box:  # whose bounds are not saved, and do not matter
            wanted = "in the form of " + re.sub(
                r"Box\([^(]*(\(.*?\)).*?\)", r"Box\1", str(reader.space)
            )
        stacks = f", as {self.space.frames} frames make one: see Agents.environment"
        raise ValueError(
            f"observations must be finite and {wanted}{stacks * (self.space.frames > 1)}; "
            f"got {observations!r:.200}"
        )

    def _readings(self, observations: Any) -> list[Sequence[Any]]:
        many = hasattr(observations, "__len__") and getattr(observations, "ndim", 1) > 0
        if many and self.space.kind == "discrete":
            return [np.ravel(observations).tolist()]
        return [[observations], list(observations) if many else []]

    def _typed(self, observation: Any) -> Any:
        return int(observation) if self.space.kind == "discrete" else observation

    def legal(self, frames: np.ndarray, masks: ArrayLike | None) -> np.ndarray:
        n_actions = self.space.n_actions
        if masks is None and self.reader and shows_mask(self.reader.space):
            masks = [self.reader.undo(frame)["action_mask"] for frame in frames]
        if masks is not None:
            rows = [legal_actions(mask, n_actions) for mask in np.atleast_2d(masks)]
            if len(rows) != len(frames):
                raise ValueError(f"got {len(frames)} observations, but {len(rows)} masks")
            return np.array(rows)
        if not self.space.masked:
            return np.ones((len(frames), n_actions), bool)
        if self.mdp:
            states = frames[:, 0].astype(int)
            return self.mdp.legal[states] | ~self.mdp.live[states, None]
        raise ValueError(
            "some of this environment's actions can be illegal: pass its action mask too, "
            "as act(observation, mask=mask) or q(observations, masks)"
        )

    def observations(self, frames: Sequence[np.ndarray]) -> np.ndarray:
        """An array of the environment's own observations."""
        own = [self.reader.undo(frame) for frame in frames] if self.reader else frames
        if self.mdp and self.space.labelled:
            own = [self.mdp.states[number] for number in own]
        if self.space.labelled or self.reader and self.reader.space.shape is None:
            return np.fromiter(own, object)
        return np.array(own)


def _finite(array: np.ndarray) -> np.ndarray:
    if not np.isfinite(array).all():
        raise ValueError
    return array
