"""What every Q-network shares: preparing its inputs, and being reset."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from tdbook.deep.randomness import Noise
from tdbook.deep.settings import AgentSettings
from tdbook.deep.tasks import normalizers
from tdbook.deep.tasks.spaces import Space

Weights = dict[str, np.ndarray]  # by name, with a row for each run


class Standardize(nn.Module):
    """Shifts and scales each input by its mean and spread in the batches shown to `track`."""

    scale: Tensor
    shift: Tensor

    def __init__(self, runs: int, inputs: int) -> None:
        super().__init__()
        # Not a buffer, so that it stays on the CPU: Apple's GPUs have no double precision.
        self.moments = torch.zeros(runs, 3, inputs, dtype=torch.float64)
        self.register_buffer("scale", torch.ones(runs, 1, inputs))
        self.register_buffer("shift", torch.zeros(runs, 1, inputs))

    def get_extra_state(self) -> Tensor:
        return self.moments

    def set_extra_state(self, state: Tensor) -> None:
        self.moments.copy_(state)

    def track(self, x: Tensor) -> None:
        x = x.cpu().double()
        self.moments += torch.stack([torch.ones_like(x), x, x * x], dim=1).sum(dim=2)
        count, total, squares = self.moments.split(1, dim=1)
        mean = total / count
        variance = squares / count - mean**2
        varies = variance > 1e-12 * (1 + mean**2)
        self.scale.copy_(torch.where(varies, variance.rsqrt(), 1.0).to(self.scale.dtype))
        self.shift.copy_((-mean * self.scale.cpu()).to(self.shift.dtype))

    def forward(self, x: Tensor) -> Tensor:
        return torch.addcmul(self.shift, x, self.scale)


class Centre(nn.Module):
    """Subtracts the mean image of the batches shown to `track`, so that only what moves is left."""

    GAIN = 2  # a mid-grey background then leaves pixels between -1 and 1
    count: Tensor
    mean: Tensor

    def __init__(self, runs: int, space: Space) -> None:
        super().__init__()
        self.brightest = space.brightest
        self.register_buffer("mean", torch.zeros(runs, 1, *space.stacked_shape))
        self.register_buffer("count", torch.zeros(runs, 1, 1, 1, 1))

    def track(self, screens: Tensor) -> None:
        self.count += 1
        batch_mean = screens.to(self.mean).mean(dim=1, keepdim=True) / self.brightest
        self.mean += (batch_mean - self.mean) / self.count

    def forward(self, x: Tensor) -> Tensor:
        return self.GAIN * (x - self.mean)


class Network(nn.Module):
    """Maps observations (runs, batch, ...) to outputs (runs, batch, actions, atoms).

    Layers are called through `forward`: at these sizes the hooks of `__call__` cost as much as the
    arithmetic.
    """

    brightest: Tensor
    unit: Tensor | None  # of each run's outputs, if they are scaled to its rewards

    def __init__(self, runs: int, space: Space, settings: AgentSettings) -> None:
        super().__init__()
        self.space = space
        self.atoms = settings.outputs_per_action
        self.inputs = space.n_states or math.prod(space.stacked_shape)
        # As a tensor, it turns bytes into numbers of the network's own precision.
        self.register_buffer("brightest", torch.tensor([space.brightest]), persistent=False)
        scaled = settings.scale_rewards and self.atoms == 1
        self.register_buffer("unit", torch.ones(runs, 1, 1) if scaled else None)
        self.standardize: Any = None
        if settings.scale_inputs and space.kind == "vector":
            self.standardize = Standardize(runs, self.inputs)
        if settings.centre_images and space.kind == "image":
            self.standardize = Centre(runs, space)

    def prepare(self, x: Tensor) -> Tensor:
        """An index as one-hot, and an image between 0 and 1. Then standardized, if asked for."""
        if self.space.kind == "discrete":
            return functional.one_hot(x[..., 0].long(), self.space.n_states).to(x.dtype)
        if self.space.kind == "image":
            x = x / self.brightest
        return x if self.standardize is None else self.standardize.forward(x)

    def forward(self, observations: Tensor, noise: Noise | None = None) -> Tensor:
        raise NotImplementedError

    def in_rewards_units(self, outputs: Tensor) -> Tensor:
        return outputs if self.unit is None else outputs * self.unit[..., None]

    def head_weights(self) -> list[Tensor]:
        """Those of the last hidden layer and the output layer."""
        raise NotImplementedError

    def dormant_units(self, observations: Tensor) -> np.ndarray | float:
        """Each run's dormant share of the last hidden layer, or NaN if that is not known."""
        return math.nan

    def shortcut(self, batch: int) -> Callable[[np.ndarray], np.ndarray] | None:
        """A quicker way to rank the actions for a batch of this size, if there is one."""
        return None


def load_weights(network: Network, weights: Weights) -> None:
    statistics = normalizers.statistics_in(weights)
    try:
        network.load_state_dict(
            {name: torch.tensor(array) for name, array in weights.items() if name not in statistics}
        )
    except RuntimeError as error:
        raise ValueError(
            "the network is not the one that was trained, so keep the settings that shape it "
            f"(scale_inputs and scale_rewards among them). {error}"
        ) from None


def dormant_share(activations: Tensor, threshold: float = 0.1) -> Tensor:
    """Each run's share of units far less active than the mean (Sokar et al., 2023)."""
    activity = activations.abs().mean(dim=1)
    return (activity <= threshold * activity.mean(dim=1, keepdim=True)).float().mean(dim=1)


@torch.no_grad()
def shrink_and_perturb(network: Network, fresh: Network, keep: float) -> None:
    """Move the early layers part of the way to new random weights, and the head all the way."""
    head = set(network.head_weights())
    for weights, new in zip(network.parameters(), fresh.parameters(), strict=True):
        kept = 0.0 if weights in head else keep
        weights.copy_(kept * weights + (1 - kept) * new)
