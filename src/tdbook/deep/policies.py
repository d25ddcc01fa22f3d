"""How a trained network ranks its actions as an episode goes by."""

from typing import NamedTuple, Protocol

import numpy as np
import torch

from tdbook.deep.losses import Loss
from tdbook.deep.networks.base import Network


class PolicyOutput(NamedTuple):
    """Each is (runs, copies, actions). The greedy action is the most preferred."""

    values: np.ndarray
    preferences: np.ndarray


class Policy(Protocol):
    recurrent: bool

    def forward(self, observations: np.ndarray) -> PolicyOutput:
        """Take in each copy's next observation, from an array of (runs, copies, ...)."""

    def observe(self, actions: np.ndarray, ended: np.ndarray) -> None:
        """Hear what each copy did, and whether that ended its episode."""


class GreedyPolicy:
    recurrent = False

    def __init__(self, network: Network, loss: Loss) -> None:
        self.network = network
        self.loss = loss

    @torch.no_grad()
    def forward(self, observations: np.ndarray) -> PolicyOutput:
        outputs = self.network.forward(torch.from_numpy(observations).float())
        values = self.loss.values(outputs).numpy()
        return PolicyOutput(values, values)

    def observe(self, actions: np.ndarray, ended: np.ndarray) -> None:
        """It keeps nothing."""
