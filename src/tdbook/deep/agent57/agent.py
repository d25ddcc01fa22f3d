"""Agent57's parts, put together."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tdbook._core import checks
from tdbook.deep.agent57.actors import Actors
from tdbook.deep.agent57.learner import RetraceLearner
from tdbook.deep.agent57.networks import Agent57Network, BestArmPolicy, PolicyFamily
from tdbook.deep.agent57.sequences import EXTRAS, SequenceReplay
from tdbook.deep.agent57.settings import SequenceSettings
from tdbook.deep.agents import DeepAgent, Experience, TrainingContext
from tdbook.deep.exploration import Exploration
from tdbook.deep.learner import Learner
from tdbook.deep.policies import Policy
from tdbook.deep.randomness import Draws, Noise
from tdbook.deep.replay import buffer_bytes
from tdbook.deep.settings import replaced
from tdbook.deep.tasks.spaces import Space


class SequenceAgent(SequenceSettings, DeepAgent):
    """What Agent57 and MEME share."""

    def make_exploration(self, learner: Any, rngs: np.ndarray) -> Exploration:
        return Actors(self, learner, rngs)

    def make_experience(self, learner: Any, context: TrainingContext) -> Experience:
        return SequenceReplay(self, learner, context)

    def make_policy(self, network: Any) -> Policy:
        return BestArmPolicy(network)

    def require_room(self, space: Space, steps: int, runs: int) -> None:
        starts = self.envs * self.starts(steps)
        slots = starts * self.stride
        memories = starts * 16 * (self.memory or 0)
        size = buffer_bytes(space, slots) + slots * EXTRAS.itemsize + memories
        checks.fits_in_memory("the replay buffers", runs * size, "lower buffer or runs")

    def shortened(self, updates: int) -> tuple[Self, int]:
        warmup = self.envs * (self.span + 10)
        every = self.target_every and warmup + self.envs * updates // 2
        quick = replaced(self, warmup=warmup, update_every=self.envs, updates=1, target_every=every)
        return quick, warmup + self.envs * updates


@dataclass(frozen=True, kw_only=True)
class Agent57(SequenceAgent):
    """A recurrent agent that pays itself for novelty, and lets a bandit choose how much.

    The defaults suit small tasks. ``betas=(0,)`` leaves the memory alone.
    """

    target_epsilon: float = 0.0  # of the policy whose values it learns; the paper's is 0.01

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.fraction("target_epsilon", self.target_epsilon)

    def make_network(self, draws: Draws, space: Space) -> PolicyFamily:
        return Agent57Network(draws, self, space)

    def make_learner(self, network: Any, noise: Noise | None) -> Learner:
        return RetraceLearner(network, self)
