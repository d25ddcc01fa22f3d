"""Playing whole episodes without learning."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tdbook._core import checks
from tdbook._core.progress import progress
from tdbook._core.streams import streams
from tdbook.deep.judges import Judge
from tdbook.deep.randomness import draw_actions
from tdbook.deep.tasks.copies import open_copies
from tdbook.deep.tasks.making import Problem, describe
from tdbook.deep.tasks.translation import Translator
from tdbook.envs.copies import Copies, Step
from tdbook.envs.gym.making import LONGEST_EPISODE, endless_episode


class Play(NamedTuple):
    """Greedy episodes. Each array is (runs, episodes)."""

    returns: np.ndarray
    discounted: np.ndarray  # the return that Q is meant to predict
    predicted: np.ndarray  # Q for the first action


class Player:
    """One trained run, in one episode of the reader's own loop."""

    def __init__(self, judge: Judge, translator: Translator) -> None:
        self.judge, self.translator = judge, translator

    def act(self, observation: Any, *, mask: ArrayLike | None = None) -> Any:
        """The greedy action, ready for ``env.step``."""
        batch = self.translator.frames(observation)
        if len(batch) != 1:
            raise ValueError(f"act takes one observation, got {len(batch)}: use q for a batch")
        legal = self.translator.legal(batch, mask)
        preferences = self.judge.consider(batch[None]).preferences[0]
        actions = np.where(legal, preferences, -np.inf).argmax(axis=1)
        self.judge.observe(actions, np.array([False]))
        return self.translator.actions[actions[0]]


def greedy_step(copies: Copies, judge: Judge, runs: int) -> tuple[Step, np.ndarray]:
    """Each copy takes its preferred legal action. Also gives the values of those actions."""
    seen = copies.observation
    opinion = judge.consider(seen.reshape(runs, -1, *seen.shape[1:]))
    values, preferences = (array.reshape(len(seen), -1) for array in opinion)
    if copies.legal is not None:
        preferences = np.where(copies.legal, preferences, -np.inf)
    actions = preferences.argmax(axis=1)
    step = copies.step(actions)
    judge.observe(actions, step.terminated | step.truncated)
    return step, values[np.arange(len(seen)), actions]


def play_episodes(
    copies: Copies, move: Callable[[], tuple[Step, np.ndarray]], each: int, gamma: float
) -> Play:
    """So many episodes of each copy, as (copies, each)."""
    copy = np.arange(len(copies.observation))
    results = Play(*np.zeros((3, len(copy), each + 1)))  # the spare column takes surplus steps
    done, age = np.zeros((2, len(copy)), int)
    with progress(each, "episode", lambda: done.min()):
        while done.min() < each:
            step, values = move()
            results.returns[copy, done] += step.reward
            results.discounted[copy, done] += gamma**age * step.reward
            results.predicted[copy, done] += (age == 0) * values
            ended = step.terminated | step.truncated
            done, age = np.minimum(done + ended, each), (age + 1) * ~ended
            if age.max() >= longest_episode(copies):
                raise endless_episode()
    return Play(*(array[:, :each] for array in results))


def random_returns(env: Problem, *, episodes: int, seed: int = 0) -> np.ndarray:
    """The returns of a policy that picks among the legal actions uniformly at random."""
    space, episodes = describe(env), checks.count("episodes", episodes)
    rngs, choices = streams(seed, episodes, purpose=0), streams(seed, episodes, purpose=1)

    def lottery() -> tuple[Step, np.ndarray]:
        legal = np.ones((episodes, space.n_actions), bool) if copies.legal is None else copies.legal
        return copies.step(draw_actions(legal, choices)), np.zeros(episodes)

    with open_copies(env, space, rngs) as copies:
        return play_episodes(copies, lottery, 1, 1.0).returns[:, 0]


def longest_episode(copies: Copies) -> float:
    return LONGEST_EPISODE if copies.unlimited else math.inf
