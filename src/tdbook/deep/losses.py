"""Losses. Tensors are (runs, batch), with atoms on a last axis where there are any."""

import math
from collections.abc import Callable
from functools import partial
from typing import Protocol

import torch
from torch import Tensor
from torch.nn import functional

from tdbook.deep.settings import LossSettings

SMOOTHING = 0.75  # HL-Gauss's standard deviation, in bin widths
PADDING = 3  # bins beyond each end of the value range, so that no in-range target is cut off

Distance = Callable[[Tensor, Tensor], Tensor]


def td_target(
    rewards: Tensor, discounts: Tensor, terminated: Tensor, next_values: Tensor
) -> Tensor:
    """r + discount * v(s'), where all four have the same shape and `next_values` is v(s')."""
    return rewards + discounts * torch.where(terminated, 0.0, next_values)


def project(points: Tensor, masses: Tensor, atoms: Tensor) -> Tensor:
    """Share each point's mass between the two atoms around it (Bellemare et al., 2017).

    `points` and `masses` are (..., points), `atoms` is (atoms,), and the result is (..., atoms).
    """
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
    if weights is not None and weights.shape != losses.shape:
        raise ValueError("prioritized replay weighs each step, so loss must not take their mean")
    return (losses if weights is None else weights * losses).mean(dim=-1)


def for_each_run(loss: Distance) -> Distance:
    """A reader's loss for one run's batch, which gives a number for each step or one for all."""

    def stacked(values: Tensor, targets: Tensor) -> Tensor:
        losses = [loss(*pair) for pair in zip(values, targets, strict=True)]
        for found in losses:
            if not isinstance(found, Tensor) or found.shape not in ((), values.shape[1:]):
                raise ValueError(
                    "loss must return a tensor with a number for each step, or one for the batch, "
                    f"got {getattr(found, 'shape', found)}"
                )
            if not found.requires_grad:
                raise ValueError("loss must depend on the values, its first argument")
        return torch.stack(losses).view(len(values), -1)

    return stacked


class Loss(Protocol):
    """How an agent reads its network's outputs for an action, and trains them."""

    def values(self, outputs: Tensor) -> Tensor: ...

    def target(
        self, rewards: Tensor, discounts: Tensor, terminated: Tensor, following: Tensor
    ) -> Tensor:
        """From the outputs for the best action that follows."""

    def __call__(self, outputs: Tensor, target: Tensor) -> Tensor: ...

    def error(self, outputs: Tensor, target: Tensor) -> Tensor:
        """What a step's replay priority grows with."""


class Regression:
    """The network's one output for an action is its value."""

    def __init__(self, distance: Distance) -> None:
        self.distance = distance

    def values(self, outputs: Tensor) -> Tensor:
        return outputs.squeeze(-1)

    def target(
        self, rewards: Tensor, discounts: Tensor, terminated: Tensor, following: Tensor
    ) -> Tensor:
        return td_target(rewards, discounts, terminated, self.values(following))

    def __call__(self, outputs: Tensor, target: Tensor) -> Tensor:
        return self.distance(self.values(outputs), target)

    def error(self, outputs: Tensor, target: Tensor) -> Tensor:
        return (target - self.values(outputs)).abs()


class HLGauss:
    """The outputs are logits over bins, trained toward a blur of the usual target."""

    def __init__(self, low: float, high: float, bins: int, like: Tensor) -> None:
        self.low = low
        self.high = high
        width = (high - low) / (bins - 2 * PADDING)
        self.edges = low + width * (torch.arange(bins + 1).to(like) - PADDING)
        self.centres = self.edges[:-1] + width / 2

    def values(self, outputs: Tensor) -> Tensor:
        return outputs.softmax(dim=-1) @ self.centres

    def target(
        self, rewards: Tensor, discounts: Tensor, terminated: Tensor, following: Tensor
    ) -> Tensor:
        return td_target(rewards, discounts, terminated, self.values(following))

    def __call__(self, outputs: Tensor, target: Tensor) -> Tensor:
        return cross_entropy(hl_gauss(target.clamp(self.low, self.high), self.edges), outputs)

    def error(self, outputs: Tensor, target: Tensor) -> Tensor:
        return (target - self.values(outputs)).abs()


class Categorical:
    """C51: the outputs are logits over returns, trained toward the next state's distribution."""

    def __init__(self, low: float, high: float, atoms: int, like: Tensor) -> None:
        self.atoms = torch.linspace(low, high, atoms, dtype=torch.float64).to(like.dtype).to(like)

    def values(self, outputs: Tensor) -> Tensor:
        return outputs.softmax(dim=-1) @ self.atoms

    def target(
        self, rewards: Tensor, discounts: Tensor, terminated: Tensor, following: Tensor
    ) -> Tensor:
        points = td_target(
            rewards[..., None], discounts[..., None], terminated[..., None], self.atoms
        )
        return project(points, following.softmax(dim=-1), self.atoms)

    def __call__(self, outputs: Tensor, target: Tensor) -> Tensor:
        return cross_entropy(target, outputs)

    def error(self, outputs: Tensor, target: Tensor) -> Tensor:
        """The KL divergence, as in Rainbow."""
        entropy = -torch.xlogy(target, target).sum(dim=-1)
        return (cross_entropy(target, outputs) - entropy).clamp(min=0)


DISTANCES: dict[str, Distance] = {
    "squared": partial(functional.mse_loss, reduction="none"),
    "huber": partial(functional.huber_loss, reduction="none"),
}


def huber_in(unit: Tensor) -> Distance:
    """The Huber loss that turns linear at each run's `unit`, which is (runs, 1), and not at 1."""
    return lambda values, targets: DISTANCES["huber"](values / unit, targets / unit) * unit**2


def make_loss(settings: LossSettings, like: Tensor, unit: Tensor | None = None) -> Loss:
    if settings.loss == "huber" and unit is not None:
        return Regression(huber_in(unit[..., 0]))
    if callable(settings.loss):
        return Regression(for_each_run(settings.loss))
    if settings.loss in DISTANCES:
        return Regression(DISTANCES[settings.loss])
    assert settings.value_range
    classifier = HLGauss if settings.loss == "hl_gauss" else Categorical
    return classifier(*settings.value_range, settings.atoms, like)
