"""Targets and losses. Tensors are (runs, batch), with atoms on a last axis where there are any."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from tdbook.deep.settings import Agent

SMOOTHING = 0.75  # HL-Gauss's standard deviation, in bin widths
PADDING = 3  # bins beyond each end of the value range, so that no in-range target is cut off


class Batch(NamedTuple):
    """Steps to learn from. `next_observations` is None where `rewards` are finished targets."""

    observations: Tensor
    actions: Tensor
    rewards: Tensor  # summed and discounted over up to n steps
    discounts: Tensor | None = None  # gamma to the power of those steps
    terminated: Tensor | None = None
    next_observations: Tensor | None = None
    weights: Tensor | None = None  # to correct for prioritized sampling


def td_target(
    rewards: Tensor, discounts: Tensor, terminated: Tensor, next_values: Tensor
) -> Tensor:
    return rewards + discounts * torch.where(terminated, 0.0, next_values)


def lambda_returns(
    rewards: Tensor,
    terminated: Tensor,
    truncated: Tensor,
    next_values: Tensor,
    gamma: float,
    lam: float,
) -> Tensor:
    """Peng's Q(lambda) targets along the first axis. next_values[t] is max Q after step t."""
    returns, following = torch.empty_like(rewards), next_values[-1]
    for t in reversed(range(len(rewards))):
        blend = (1 - lam) * next_values[t] + lam * following
        tail = torch.where(truncated[t], next_values[t], blend)
        returns[t] = following = rewards[t] + gamma * torch.where(terminated[t], 0.0, tail)
    return returns


def project(points: Tensor, masses: Tensor, atoms: Tensor) -> Tensor:
    """Share each point's mass between the two atoms around it (Bellemare et al., 2017)."""
    last = len(atoms) - 1
    place = ((points - atoms[0]) / (atoms[1] - atoms[0])).clamp(0, last)
    below = place.floor().clamp(max=last - 1)
    upper_share, index = place - below, below.long()
    projected = masses.new_zeros(*masses.shape[:-1], len(atoms))
    projected.scatter_add_(-1, index, masses * (1 - upper_share))
    return projected.scatter_add_(-1, index + 1, masses * upper_share)


def hl_gauss(targets: Tensor, edges: Tensor) -> Tensor:
    """Each bin's mass under a normal curve about the target (Farebrother et al., 2024)."""
    sigma = SMOOTHING * (edges[1] - edges[0])
    below = torch.erf((edges - targets[..., None]) / (sigma * math.sqrt(2)))
    return below.diff(dim=-1) / (below[..., -1:] - below[..., :1])


def cross_entropy(target: Tensor, logits: Tensor) -> Tensor:
    return -(target * logits.log_softmax(dim=-1)).sum(dim=-1)


def weighted_mean(losses: Tensor, weights: Tensor | None) -> Tensor:
    """Each run's mean loss."""
    return (losses if weights is None else weights * losses).mean(dim=-1)


class Regression:
    """The network's one output for an action is its value."""

    def __init__(self, agent: Agent, like: Tensor) -> None:
        self.distance = functional.huber_loss if agent.loss == "huber" else functional.mse_loss

    def values(self, outputs: Tensor) -> Tensor:
        return outputs.squeeze(-1)

    def target(
        self, rewards: Tensor, discounts: Tensor, terminated: Tensor, following: Tensor
    ) -> Tensor:
        return td_target(rewards, discounts, terminated, self.values(following))

    def loss(self, outputs: Tensor, target: Tensor) -> Tensor:
        return self.distance(self.values(outputs), target, reduction="none")

    def surprise(self, outputs: Tensor, target: Tensor) -> Tensor:
        """What a step's replay priority grows with."""
        return (target - self.values(outputs)).abs()


class HLGauss(Regression):
    """The outputs are logits over bins, trained toward a blur of the usual target."""

    def __init__(self, agent: Agent, like: Tensor) -> None:
        assert agent.value_range
        self.low, self.high = agent.value_range
        width = (self.high - self.low) / (agent.atoms - 2 * PADDING)
        self.edges = self.low + width * (torch.arange(agent.atoms + 1).to(like) - PADDING)
        self.atoms = self.edges[:-1] + width / 2

    def values(self, outputs: Tensor) -> Tensor:
        return outputs.softmax(dim=-1) @ self.atoms

    def loss(self, outputs: Tensor, target: Tensor) -> Tensor:
        return cross_entropy(hl_gauss(target.clamp(self.low, self.high), self.edges), outputs)


class Categorical(HLGauss):
    """C51: the outputs are logits over returns, trained toward the next state's distribution."""

    def __init__(self, agent: Agent, like: Tensor) -> None:
        assert agent.value_range
        self.atoms = torch.linspace(*agent.value_range, agent.atoms, dtype=torch.float64).to(like)

    def target(
        self, rewards: Tensor, discounts: Tensor, terminated: Tensor, following: Tensor
    ) -> Tensor:
        points = td_target(
            rewards[..., None], discounts[..., None], terminated[..., None], self.atoms
        )
        return project(points, following.softmax(dim=-1), self.atoms)

    def loss(self, outputs: Tensor, target: Tensor) -> Tensor:
        return cross_entropy(target, outputs)

    def surprise(self, outputs: Tensor, target: Tensor) -> Tensor:
        """The KL divergence, as in Rainbow."""
        entropy = -torch.xlogy(target, target).sum(dim=-1)
        return (cross_entropy(target, outputs) - entropy).clamp(min=0)


def head_for(agent: Agent, like: Tensor) -> Regression:
    """How this agent reads and trains its network's outputs."""
    return {"c51": Categorical, "hl_gauss": HLGauss}.get(agent.loss, Regression)(agent, like)
