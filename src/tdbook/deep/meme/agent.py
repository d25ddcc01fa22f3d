"""The settings and parts in which MEME differs from Agent57."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from tdbook._core import checks
from tdbook.deep.agent57.agent import SequenceAgent
from tdbook.deep.agent57.networks import PolicyFamily
from tdbook.deep.learner import Learner
from tdbook.deep.meme.learner import MEMELearner
from tdbook.deep.meme.network import MEMENetwork
from tdbook.deep.randomness import Draws, Noise
from tdbook.deep.settings import Needs, needing
from tdbook.deep.tasks.spaces import Space

TEMPERATURE = 0.25


@dataclass(frozen=True, kw_only=True)
class MEME(SequenceAgent):
    """Agent57 with quicker targets, errors put on one scale, and a steadier policy."""

    trust: float = 2.0  # how far a value may stray from the target network's, in errors' spreads
    kappa: float = 0.01  # how much worse than the policy's an action may be, and keep the trace
    normalize: bool = True  # divide errors by their spread, in the loss and the priorities
    least_scale: float = 0.01  # below which a spread is taken for noise

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.number("kappa", self.kappa, low=0)
        checks.positive("least_scale", self.least_scale)
        if self.trust != math.inf:
            checks.positive("trust", self.trust)

    def make_network(self, draws: Draws, space: Space) -> PolicyFamily:
        return MEMENetwork(draws, self, space)

    def make_learner(self, network: Any, noise: Noise | None) -> Learner:
        return MEMELearner(network, self)

    def policy(self, preferences: Tensor, epsilon: float | Tensor) -> Tensor:
        """The distilled policy, sharpened, with a share of random actions."""
        legal = (preferences > -torch.inf).to(preferences)
        sharpened = (preferences / TEMPERATURE).softmax(dim=-1)
        return epsilon * legal / legal.sum(dim=-1, keepdim=True) + (1 - epsilon) * sharpened

    def unused(self) -> Needs:
        scaled = self.normalize or self.target_every and self.trust < math.inf
        return {
            **super().unused(),
            **needing("a target network", self.target_every, "trust"),
            **needing("lam above 0 and length above 1", self.lam and self.length > 1, "kappa"),
            **needing("normalize=True or a trust region", scaled, "least_scale"),
        }
