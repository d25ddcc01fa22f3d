"""Playing whole episodes without learning."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tdbook._core import checks
from tdbook._core.progress import progress
from tdbook._core.streams import streams, uniforms
from tdbook.deep.tasks.copies import open_copies
from tdbook.deep.tasks.making import Problem, describe
from tdbook.envs.gym.making import LONGEST_EPISODE, endless_episode
from tdbook.envs.simulator import Copies


class Play(NamedTuple):
    """Greedy episodes. Each array is (runs, episodes)."""

    returns: np.ndarray
    discounted: np.ndarray  # the return that Q is meant to predict
    predicted: np.ndarray  # the largest Q in the first state


def play_greedily(
    copies: Copies, values_of: Callable[[Copies], np.ndarray], each: int, gamma: float, limit: float
) -> Play:
    """So many episodes of each copy, as (copies, each)."""
    copy = np.arange(len(copies.observation))
    results = Play(*np.zeros((3, len(copy), each + 1)))  # the spare column takes surplus steps
    done, age = np.zeros((2, len(copy)), int)
    with progress(each, "episode", lambda: done.min()):
        while done.min() < each:
            values = values_of(copies)
            step = copies.step(values.argmax(axis=1))
            results.returns[copy, done] += step.reward
            results.discounted[copy, done] += gamma**age * step.reward
            results.predicted[copy, done] += (age == 0) * values.max(axis=1)
            ended = step.terminated | step.truncated
            done, age = np.minimum(done + ended, each), (age + 1) * ~ended
            if age.max() >= limit:
                raise endless_episode()
    return Play(*(array[:, :each] for array in results))


def random_returns(env: Problem, *, episodes: int, seed: int = 0) -> np.ndarray:
    """The returns of a policy that picks among the legal actions uniformly at random."""
    space, episodes = describe(env), checks.count("episodes", episodes)
    rngs, choices = streams(seed, episodes, purpose=0), streams(seed, episodes, purpose=1)

    def lottery(copies: Copies) -> np.ndarray:
        legal = np.ones((episodes, space.n_actions), bool) if copies.legal is None else copies.legal
        ranks = legal.cumsum(axis=1)
        return ranks > uniforms(choices, 1) * ranks[:, -1:]  # the first of these is taken

    with open_copies(env, space, rngs) as copies:
        return play_greedily(copies, lottery, 1, 1.0, longest_episode(copies)).returns[:, 0]


def longest_episode(copies: Copies) -> float:
    return LONGEST_EPISODE if copies.unlimited else math.inf
