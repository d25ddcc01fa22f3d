"""Tabular learning on a Gymnasium environment, from its steps alone.

The episode code stays compiled, and calls back into Python for each step.
"""

import contextlib
import itertools
import math
from collections.abc import Generator, Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from tdbook._core.jit import callback, compiled
from tdbook.envs.gym import making
from tdbook.envs.labels import Labels, hashable
from tdbook.envs.policies import legal_actions
from tdbook.envs.world import Advance, Meet, World, new_world

MAX_STATES = 1_000_000
RESET = FAILED = -1  # in place of an action, and of a state


def _product(parts: Sequence[Sequence[Hashable]], space: gym.Space) -> list[Hashable]:
    _require_few(math.prod(map(len, parts)), space)
    return list(itertools.product(*parts))


def _require_few(count: int, space: gym.Space) -> None:
    if count > MAX_STATES:
        raise ValueError(
            f"{space} has more than {MAX_STATES:,} observations, too many for a table: "
            "use deep.train"
        )


def _grid(low: np.ndarray, high: np.ndarray, space: gym.Space) -> Sequence[Hashable]:
    if low.ndim == 0:
        _require_few(int(high) - int(low) + 1, space)
        return range(int(low), int(high) + 1)
    return _product([_grid(*bounds, space) for bounds in zip(low, high, strict=True)], space)


def observations_of(space: gym.Space) -> Sequence[Hashable]:
    """Every observation in a space, in the form that `hashable` gives."""
    spaces = gym.spaces
    if isinstance(space, spaces.Discrete):
        return _grid(np.array(space.start), np.array(int(space.start) + int(space.n) - 1), space)
    if isinstance(space, spaces.MultiDiscrete):
        return _grid(space.start, space.start + space.nvec - 1, space)
    if isinstance(space, spaces.MultiBinary):
        return _grid(np.zeros(space.shape, int), np.ones(space.shape, int), space)
    if isinstance(space, spaces.Box) and space.dtype.kind in "iub":  # type: ignore[union-attr]
        return _grid(space.low, space.high, space)
    if isinstance(space, spaces.Tuple):
        return _product([observations_of(part) for part in space.spaces], space)
    if isinstance(space, spaces.Dict):
        return _product([observations_of(space[key]) for key in sorted(space.keys())], space)
    raise ValueError(
        f"a table needs discrete observations, but this environment has {space}: "
        "round them in a wrapper, or use deep.train"
    )


class _Line(NamedTuple):
    """How compiled code asks Python for a step. The answer's other parts are left at index 0."""

    ask: Any  # action -> next state
    reward: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    largest_reward: np.ndarray


class _Failed(Exception):
    """Stops compiled code. The real error waits in `_Visit.error`."""


@compiled
def _begin(line: _Line, copy: int, rng: np.ndarray) -> int:
    state = line.ask(RESET)
    if state == FAILED:
        raise _Failed
    return state


@compiled
def _advance(line: _Line, state: int, action: int, rng: np.ndarray) -> Advance:
    next_state = line.ask(action)
    if next_state == FAILED:
        raise _Failed
    if not math.isfinite(line.reward[0]):
        raise ValueError("the environment gave a NaN or infinite reward")
    line.largest_reward[0] = max(line.largest_reward[0], abs(line.reward[0]))
    return line.reward[0], line.reward[0], next_state, line.terminated[0], line.truncated[0]


class _Visit:
    """One run's use of one environment."""

    def __init__(self, env: gym.Env, labels: Labels, meet: Meet, seed: int, longest: float) -> None:
        self.env, self.labels, self.meet, self.longest = env, labels, meet, longest
        self.masks: dict[int, bytes | None] = {}  # of the states met so far
        self.legal: dict[int, np.ndarray] = {}
        self.error: BaseException | None = None
        self.server = self._serve(seed)
        flags = np.zeros(1, bool), np.zeros(1, bool)
        self.line = _Line(callback(self.server.send), np.zeros(1), *flags, np.zeros(1))
        next(self.server)

    def _serve(self, seed: int | None) -> Generator[int, int, None]:
        """A generator, so that even Ctrl-C is raised inside the `try`, and never in a callback."""
        env, numbers, actions = self.env, self.labels.state_numbers, self.labels.actions
        line, masks, state, age = self.line, self.masks, 0, 0
        reward, terminated, truncated = line.reward.data, line.terminated.data, line.truncated.data
        try:
            while True:
                action = yield state
                if action == RESET:
                    (observation, info), seed, age = env.reset(seed=seed), None, 0
                else:
                    outcome, age = env.step(actions[action]), age + 1
                    observation, reward[0], terminated[0], truncated[0], info = outcome  # type: ignore[call-overload]
                    if terminated[0]:
                        continue  # a terminal state needs no number
                    if age >= self.longest and not truncated[0]:
                        raise making.endless_episode()
                try:
                    state = numbers[observation]
                except (KeyError, TypeError):
                    state = self._number(observation)
                mask = info.get("action_mask")
                if masks.get(state, b"") != (None if mask is None else np.asarray(mask).tobytes()):
                    self._meet(state, mask)
        except GeneratorExit:
            raise
        except BaseException as error:
            self.error = error
            yield FAILED

    def _number(self, observation: Any) -> int:
        flat = observation.tolist() if isinstance(observation, np.ndarray) else None
        label = tuple(flat) if flat and observation.ndim == 1 else hashable(observation)
        if label not in self.labels.state_numbers:
            raise ValueError(
                f"the environment gave the observation {observation!r}, which is not in its "
                f"observation_space, {self.env.observation_space}"
            )
        return self.labels.state_numbers[label]

    def _meet(self, state: int, mask: Any) -> None:
        n_actions = len(self.labels.actions)
        legal = np.ones(n_actions, bool) if mask is None else legal_actions(mask, n_actions)
        if state not in self.masks:
            self.meet(state, legal)
        elif (legal != self.legal[state]).any():
            raise ValueError(
                f"the observation {self.labels.states[state]!r} came with two different action "
                "masks, so one row of a table cannot hold it: add to the observation whatever "
                "decides the mask, and give the mask from both reset and step"
            )
        self.legal[state] = legal
        self.masks[state] = None if mask is None else np.asarray(mask).tobytes()


class Stepped:
    """An environment with discrete observations, in the form that tabular learners take."""

    def __init__(self, maker: Any) -> None:
        self.maker = maker
        with self._env() as env:
            self.labels = Labels(observations_of(env.observation_space), making.actions_of(env))
        self.legal = np.broadcast_to(True, (len(self.labels.states), len(self.labels.actions)))
        self.live = np.ones(len(self.legal), bool)

    def _env(self) -> contextlib.AbstractContextManager[gym.Env]:
        if isinstance(self.maker, gym.Env):  # the reader's own, which is theirs to close
            return contextlib.nullcontext(self.maker)
        return contextlib.closing(making.new_env(self.maker))

    def describe(self, state: int) -> str:
        return f"state {self.labels.states[state]!r}"

    @contextlib.contextmanager
    def open(self, rngs: np.ndarray, max_steps: int | None, meet: Meet) -> Iterator[World]:
        """A world for one run, seeded from that run's stream."""
        (rng,) = rngs
        with self._env() as env:
            limit = max_steps or making.time_limit_of(env)
            longest = math.inf if limit else making.LONGEST_EPISODE
            visit = _Visit(env, self.labels, meet, making.seed_from(rng), longest)
            line, limit = visit.line, limit or making.LONGEST_EPISODE
            try:
                yield new_world(line, _begin, _advance, limit, line.largest_reward)
            except _Failed:
                assert visit.error
                raise visit.error from visit.error.__cause__
            finally:
                visit.server.close()
