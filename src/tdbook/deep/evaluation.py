"""Playing whole episodes without learning."""

import contextlib
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tdbook._core import checks
from tdbook._core.progress import progress
from tdbook._core.streams import streams, uniforms
from tdbook.deep.agents import DeepAgent
from tdbook.deep.history import task_reward
from tdbook.deep.policies import Policy
from tdbook.deep.randomness import draw_actions
from tdbook.deep.tasks.copies import open_copies
from tdbook.deep.tasks.problems import BuiltIn, Problem, describe, make_env
from tdbook.deep.tasks.translation import Translator
from tdbook.envs.copies import Copies, Step
from tdbook.envs.gym.factory import LONGEST_EPISODE, endless_episode, time_limit_of


class Protocol(NamedTuple):
    """How agents are tested."""

    epsilon: float = 0.0
    max_steps: int | None = None


# By a game's package. A greedy agent can stand still for ever in either. Atari has a time limit of
# its own, and this is the epsilon of Mnih et al. (2015). MinAtar sets no limit.
PROTOCOLS = {"ale_py": Protocol(epsilon=0.05), "minatar": Protocol(max_steps=5000)}


def protocol_for(problem: Problem, epsilon: float | None, max_steps: int | None) -> Protocol:
    """What the reader asks for, and otherwise what is usual for this problem."""
    usual = Protocol()
    if not isinstance(problem, BuiltIn):
        with contextlib.closing(make_env(problem)) as env:
            packages = {kind.__module__.partition(".")[0] for kind in type(env.unwrapped).mro()}
            usual = next((PROTOCOLS[name] for name in packages & PROTOCOLS.keys()), usual)
            if time_limit_of(env):
                usual = usual._replace(max_steps=None)
    return Protocol(
        usual.epsilon if epsilon is None else checks.fraction("epsilon", epsilon),
        usual.max_steps if max_steps is None else checks.count("max_steps", max_steps),
    )


class Play(NamedTuple):
    """Episodes after training. Each array is (runs, episodes)."""

    returns: np.ndarray  # of the task's own rewards
    discounted: np.ndarray  # the return that Q is meant to predict, of the rewards that it learned
    predicted: np.ndarray  # Q for the first action


class Player:
    """One trained run, in one episode of the reader's own loop."""

    def __init__(self, policy: Policy, translator: Translator) -> None:
        self.policy = policy
        self.translator = translator

    def act(self, observation: Any, *, mask: ArrayLike | None = None) -> Any:
        """The greedy action, ready for ``env.step``."""
        batch = self.translator.frames(observation)
        if len(batch) != 1:
            raise ValueError(f"act takes one observation, got {len(batch)}: use q for a batch")
        legal = self.translator.legal(batch, mask)
        preferences = self.policy.forward(batch[None]).preferences[0]
        actions = np.where(legal, preferences, -np.inf).argmax(axis=1)
        self.policy.observe(actions, np.array([False]))
        return self.translator.actions[actions[0]]


def _random_actions(copies: Copies, n_actions: int, rngs: np.ndarray) -> np.ndarray:
    legal = np.ones((len(rngs), n_actions), bool) if copies.legal is None else copies.legal
    return draw_actions(legal, rngs)


def policy_step(
    copies: Copies, policy: Policy, runs: int, epsilon: float, rngs: np.ndarray
) -> tuple[Step, np.ndarray]:
    """Each copy takes an epsilon-greedy action. Also gives the values of those actions."""
    seen = copies.observation
    output = policy.forward(seen.reshape(runs, -1, *seen.shape[1:]))
    values, preferences = (array.reshape(len(seen), -1) for array in output)
    if copies.legal is not None:
        preferences = np.where(copies.legal, preferences, -np.inf)
    actions = preferences.argmax(axis=1)
    if epsilon:
        explores = uniforms(rngs, 1)[:, 0] < epsilon
        actions = np.where(explores, _random_actions(copies, values.shape[1], rngs), actions)
    step = copies.step(actions)
    policy.observe(actions, step.terminated | step.truncated)
    return step, values[np.arange(len(seen)), actions]


def play_episodes(
    copies: Copies,
    move: Callable[[], tuple[Step, np.ndarray]],
    each: int,
    agent: DeepAgent,
    show_progress: bool = True,
) -> Play:
    """So many episodes of each copy, as (copies, each)."""
    copy = np.arange(len(copies.observation))
    results = Play(*np.zeros((3, len(copy), each + 1)))  # the spare column takes surplus steps
    done = np.zeros(len(copy), int)
    age = np.zeros(len(copy), int)
    with progress(each, "episode", lambda: done.min(), show=show_progress):
        while done.min() < each:
            step, values = move()
            results.returns[copy, done] += task_reward(step)
            results.discounted[copy, done] += agent.gamma**age * agent.as_learned(step).reward
            results.predicted[copy, done] += (age == 0) * values
            ended = step.terminated | step.truncated
            done = np.minimum(done + ended, each)
            age = (age + 1) * ~ended
            if age.max() >= longest_episode(copies):
                raise endless_episode()
    return Play(*(array[:, :each] for array in results))


def random_returns(env: Problem, *, episodes: int, seed: int = 0) -> np.ndarray:
    """The returns of a policy that picks among the legal actions uniformly at random."""
    space = describe(env)
    rngs = streams(seed, checks.count("episodes", episodes), purpose=0)
    choices = streams(seed, episodes, purpose=1)

    def move() -> tuple[Step, np.ndarray]:
        return copies.step(_random_actions(copies, space.n_actions, choices)), np.zeros(episodes)

    with open_copies(env, space, rngs) as copies:
        return play_episodes(copies, move, 1, DeepAgent()).returns[:, 0]


def longest_episode(copies: Copies) -> float:
    return LONGEST_EPISODE if copies.unlimited else math.inf
