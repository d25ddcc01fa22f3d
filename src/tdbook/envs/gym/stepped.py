"""Learning on a Gymnasium environment, from its steps alone.

The episode code stays compiled, and calls back into Python for each step.
"""

import contextlib
import itertools
import math
from collections.abc import Callable, Generator, Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from tdbook._core.jit import callback, compiled
from tdbook.envs.gym import factory
from tdbook.envs.gym.wrappers import TaskRewardInInfo, layers, shows_mask
from tdbook.envs.labels import Labels, hashable
from tdbook.envs.policies import legal_actions
from tdbook.envs.world import Advance, Meet, World, new_world, step_limit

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
    if isinstance(space, spaces.Box) and space.dtype.kind in "iub":
        return _grid(space.low, space.high, space)
    if isinstance(space, spaces.Tuple):
        return _product([observations_of(part) for part in space.spaces], space)
    if isinstance(space, spaces.Dict):
        parts = dict(space.spaces)
        if shows_mask(space):  # which holds 0 or 1, even in a Box of floats
            parts["action_mask"] = spaces.MultiBinary(space["action_mask"].shape or 1)
        return _product([observations_of(parts[key]) for key in sorted(parts)], space)
    raise ValueError(
        f"a table needs discrete observations, but this environment has {space}: "
        "round them in a wrapper, or use linear.tiled_sarsa or deep.train"
    )


class _Line(NamedTuple):
    """How compiled code asks Python for a step. The answer's other parts are left at index 0."""

    ask: Any  # action -> next state
    reward: np.ndarray
    task_reward: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    largest_reward: np.ndarray


class _Failed(Exception):
    """Stops compiled code. The real error waits in `_Server.error`."""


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
    return line.reward[0], line.task_reward[0], next_state, line.terminated[0], line.truncated[0]


Locate = Callable[[Any, Any], int]  # from an observation, and its mask or None, to a state


class _Server:
    """Answers one run's calls for steps."""

    def __init__(
        self, env: gym.Env, locate: Locate, seed: int, longest: float, task_rewards: bool
    ) -> None:
        self.env = env
        self.locate = locate
        self.longest = longest
        self.error: BaseException | None = None
        self.answers = self._serve(seed)
        self.reward = np.zeros(1)
        self.normalized = any(isinstance(layer, TaskRewardInInfo) for layer in layers(env))
        task_reward = np.zeros(1) if self.normalized else self.reward
        self.line = _Line(
            ask=callback(self.answers.send),
            reward=task_reward if task_rewards else self.reward,
            task_reward=task_reward,
            terminated=np.zeros(1, bool),
            truncated=np.zeros(1, bool),
            largest_reward=np.zeros(1),
        )
        next(self.answers)

    def _serve(self, seed: int | None) -> Generator[int, int]:
        """A generator, so that even Ctrl-C is raised inside the `try`, and never in a callback."""
        env = self.env
        locate = self.locate
        normalized = self.normalized
        longest = self.longest
        first_action = factory.actions_of(env).start
        reward = self.reward.data  # Python writes to these sooner than to the arrays
        terminated = self.line.terminated.data
        truncated = self.line.truncated.data
        state = age = 0
        try:
            while True:
                action = yield state
                if action == RESET:
                    observation, info = env.reset(seed=seed)
                    take_step = env.step
                    seed = None
                    age = 0
                else:
                    outcome = take_step(first_action + action)
                    observation, reward[0], terminated[0], truncated[0], info = outcome  # type: ignore[call-overload]
                    age += 1
                    if normalized:
                        self.line.task_reward[0] = info["task_reward"]
                    if terminated[0]:
                        continue  # a terminal state needs no number
                    if age >= longest and not truncated[0]:
                        raise factory.endless_episode()
                state = locate(observation, info.get("action_mask"))
        except GeneratorExit:
            raise
        except BaseException as error:
            self.error = error
            yield FAILED


@contextlib.contextmanager
def world_of(
    env: gym.Env, locate: Locate, rng: np.ndarray, max_steps: int | None, task_rewards: bool = False
) -> Iterator[World]:
    """A world for one run. With `task_rewards`, its steps give rewards from before normalizing."""
    time_limit = factory.time_limit_of(env)
    if time_limit or max_steps:
        limit = step_limit(time_limit, max_steps)
        longest = math.inf
    else:
        limit = longest = factory.LONGEST_EPISODE
    server = _Server(env, locate, factory.seed_from(rng), longest, task_rewards)
    try:
        yield new_world(server.line, _begin, _advance, limit, server.line.largest_reward)
    except _Failed:
        assert server.error
        raise server.error from server.error.__cause__
    finally:
        server.answers.close()


class _Numbering:
    """Finds each observation's row in a table, and meets each state once."""

    def __init__(self, env: gym.Env, labels: Labels, meet: Meet) -> None:
        self.env = env
        self.labels = labels
        self.numbers = labels.state_numbers
        self.meet = meet
        self.masks: dict[int, bytes | None] = {}  # of the states met so far
        self.legal: dict[int, np.ndarray] = {}
        self.unmasked: set[int] = set()

    def locate(self, observation: Any, mask: Any) -> int:
        try:
            state = self.numbers[observation]
        except KeyError, TypeError:
            state = self._number(observation)
        if mask is None and state in self.unmasked:  # the usual case, so it is kept short
            return state
        if self.masks.get(state, b"") != (None if mask is None else np.asarray(mask).tobytes()):
            self._meet(state, mask)
        return state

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
        if legal.all():
            self.unmasked.add(state)
        self.masks[state] = None if mask is None else np.asarray(mask).tobytes()


class Stepped:
    """An environment with discrete observations, in the form that tabular learners take."""

    def __init__(self, maker: Any, task_rewards: bool = False) -> None:
        self.maker = maker
        self.task_rewards = task_rewards
        with factory.opened(maker) as env:
            self.labels = Labels(observations_of(env.observation_space), factory.actions_of(env))
        self.legal = np.broadcast_to(True, (len(self.labels.states), len(self.labels.actions)))
        self.live = np.ones(len(self.legal), bool)

    def describe(self, state: int) -> str:
        return f"state {self.labels.states[state]!r}"

    @contextlib.contextmanager
    def open(self, rngs: np.ndarray, max_steps: int | None, meet: Meet) -> Iterator[World]:
        """A world for one run, seeded from that run's stream."""
        (rng,) = rngs
        with factory.opened(self.maker) as env:
            locate = _Numbering(env, self.labels, meet).locate
            with world_of(env, locate, rng, max_steps, self.task_rewards) as world:
                yield world
