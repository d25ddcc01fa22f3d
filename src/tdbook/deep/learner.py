"""Learners: each turns a batch into a loss for every run, and steps down its gradient."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tdbook.deep.losses import make_loss, weighted_mean
from tdbook.deep.networks.base import Network
from tdbook.deep.randomness import Noise
from tdbook.deep.settings import AgentSettings, LossSettings
from tdbook.deep.targets import of_action

RESCALE_EVERY = 25  # updates


def clip_each_run(gradients: Sequence[Tensor], limit: float) -> None:
    norms = torch.stack([g.reshape(len(g), -1).norm(dim=1) for g in gradients]).norm(dim=0)
    if norms.max() > limit:
        factors = (limit / norms).clamp(max=1)
        for gradient in gradients:
            gradient *= factors.view(-1, *[1] * (gradient.ndim - 1))


class Learner:
    """It only descends. Each kind of agent supplies `losses`."""

    STATE: tuple[str, ...] = ("network", "optimizer", "updates")

    def __init__(self, network: Network, settings: AgentSettings) -> None:
        self.network = network
        self.settings = settings
        self.weights: list[Tensor] = [w for w in network.parameters() if w.requires_grad]
        self.optimizer = settings.optimizer.start(self.weights)
        self.like = self.weights[0].new_empty(0)  # has the network's precision and device
        self.updates = 0

    @property
    def acting(self) -> Network:
        """The network that chooses actions, and is kept when training ends."""
        return self.network

    def losses(self, batch: Any) -> tuple[Tensor, Tensor | None]:
        """Each run's loss, (runs,), and for priorities, each sample's error, (runs, batch)."""
        raise NotImplementedError

    def update(self, batch: Any, learning_rate: float) -> tuple[Tensor, Tensor | None]:
        """One step down the gradient of `losses`, whose results it returns."""
        if self.network.standardize is not None and self.updates % RESCALE_EVERY == 0:
            self.network.standardize.track(batch.observations)
        losses, errors = self.losses(batch)
        gradients = torch.autograd.grad(
            self.objective(losses), self.weights, materialize_grads=True
        )
        if self.settings.clip_norm is not None:
            clip_each_run(gradients, self.settings.clip_norm)
        self.descend(gradients, learning_rate)
        self.updates += 1
        return losses.detach(), errors

    def objective(self, losses: Tensor) -> Tensor:
        """Runs share no weights, so the gradient of the sum is each run's own gradient."""
        return losses.sum()

    def descend(self, gradients: Sequence[Tensor], learning_rate: float) -> None:
        self.optimizer.step(gradients, learning_rate)

    def after_step(self, step: int) -> None:
        """Called after each step of the environment, and the updates that followed it."""

    def tensor(self, array: Any) -> Any:
        """An array on the network's device, with its precision if it holds real numbers."""
        if array is None:
            return None
        return torch.from_numpy(array).to(
            self.like if array.dtype.kind == "f" else self.like.device
        )


class QLearner(Learner):
    """Moves the value of each action that was taken toward a target."""

    STATE: tuple[str, ...] = (*Learner.STATE, "noise")

    def __init__(self, network: Network, settings: LossSettings, noise: Noise | None) -> None:
        super().__init__(network, settings)
        self.loss = make_loss(settings, self.like, network.unit)
        self.noise = noise

    def targets(self, batch: Any) -> Tensor:
        """(runs, batch), or with C51, (runs, batch, atoms)."""
        raise NotImplementedError

    def predict(self, batch: Any) -> tuple[Tensor, Tensor | None]:
        """The outputs, (runs, batch, actions, atoms), and any auxiliary loss of each sample."""
        return self.network.forward(batch.observations, self.noise), None

    def losses(self, batch: Any) -> tuple[Tensor, Tensor | None]:
        targets = self.targets(batch)
        outputs, auxiliary = self.predict(batch)
        taken = of_action(outputs, batch.actions)
        losses = self.loss(taken, targets)
        if auxiliary is not None:
            losses = losses + auxiliary
        errors = None if batch.weights is None else self.loss.error(taken.detach(), targets)
        return weighted_mean(losses, batch.weights), errors

    def objective(self, losses: Tensor) -> Tensor:
        """In the network's own unit, so that the optimizer sees the same task at any scale."""
        unit = self.network.unit
        return losses.sum() if unit is None else losses @ unit.view(-1) ** -2

    def values(self, observations: Tensor) -> Tensor:
        """Q for each action, (runs, batch, actions)."""
        return self.loss.values(self.acting.forward(observations, self.noise))

    @torch.no_grad()
    def array_values(self, observations: np.ndarray) -> np.ndarray:
        return self.values(self.tensor(observations)).cpu().numpy()

    def acting_values(self, batch: int) -> Callable[[np.ndarray], np.ndarray]:
        return self.acting.shortcut(batch) or self.array_values
