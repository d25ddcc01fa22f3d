"""BBF's network: a residual encoder, a dueling head, and a model of how features change.

Features are maps of (batch, runs * channels, rows, columns), since torch can then convolve every
run in one call. A vector is a map with one position.
"""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from tdbook.deep.networks.base import Network, dormant_share
from tdbook.deep.networks.convolutions import is_large_screen
from tdbook.deep.networks.layers import Linear
from tdbook.deep.networks.standard import duel
from tdbook.deep.randomness import Draws, Noise
from tdbook.deep.tasks.spaces import Space

# The channels of each stage at a width of 1.
LARGE_SCREEN = (16, 32, 32)
SMALL_SCREEN = (16,)
VECTOR = (32,)


class Filter(nn.Module):
    """A convolution that keeps a map's size, or divides it by the stride."""

    def __init__(self, draws: Draws, inputs: int, outputs: int, size: int, stride: int = 1) -> None:
        super().__init__()
        bound = math.sqrt(6 / ((inputs + outputs) * size**2))
        self.stride = stride
        self.weight = nn.Parameter(draws.uniform(bound, outputs, size, size, inputs))
        self.bias = nn.Parameter(torch.zeros(len(draws), outputs))

    def forward(self, x: Tensor) -> Tensor:
        kernel = self.weight.flatten(0, 1).movedim(3, 1)
        runs = len(self.weight)
        padding = kernel.shape[3] // 2
        return torch.conv2d(x, kernel, self.bias.view(-1), self.stride, padding, groups=runs)


class ResidualStage(nn.Module):
    """A convolution that halves the map, then a residual block (He et al., 2016)."""

    def __init__(self, draws: Draws, inputs: int, channels: int, size: int) -> None:
        super().__init__()
        self.entry = Filter(draws, inputs, channels, size, stride=2)
        self.first, self.second = (Filter(draws, channels, channels, size) for _ in range(2))

    def forward(self, x: Tensor) -> Tensor:
        x = self.entry.forward(x)
        return x + self.second.forward(self.first.forward(x.relu()).relu_())


def as_maps(x: Tensor) -> Tensor:
    """From (runs, batch, rows, columns, channels)."""
    return x.movedim(0, 3).flatten(3).movedim(3, 1)


def by_run(maps: Tensor, runs: int) -> Tensor:
    """Back to (runs, batch, rows, columns, channels)."""
    return maps.movedim(1, 3).unflatten(3, (runs, -1)).movedim(3, 0)


def between_0_and_1(features: Tensor) -> Tensor:
    """Each sample's features, which have been through a ReLU, over the largest of them."""
    return features / (features.amax(dim=(2, 3, 4), keepdim=True) + 1e-5)


class BBFNetwork(Network):
    def __init__(self, draws: Draws, settings: Any, space: Space) -> None:
        super().__init__(len(draws), space, settings)
        plan: tuple[int, ...] = VECTOR
        channels = self.inputs
        sides = [1, 1]
        size = 1
        if space.kind == "image":
            channels, *sides = space.stacked_shape
            size = 3
            plan = LARGE_SCREEN if is_large_screen(space) else SMALL_SCREEN
        self.stages = nn.ModuleList()
        for narrow in plan:
            self.stages.append(ResidualStage(draws, channels, narrow * settings.width, size))
            channels = narrow * settings.width
            sides = [math.ceil(side / 2) for side in sides]
        (hidden,) = settings.hidden
        self.projection = Linear(draws, channels * math.prod(sides), hidden)
        self.advantages = Linear(draws, hidden, space.n_actions * self.atoms)
        self.value = Linear(draws, hidden, self.atoms) if settings.dueling else None
        self.model = nn.ModuleList(
            Filter(draws, inputs, channels, size)
            for inputs in (channels + space.n_actions, channels)
        )
        self.predictor = Linear(draws, hidden, hidden)

    def encode(self, observations: Tensor) -> Tensor:
        """Features, as (runs, batch, rows, columns, channels)."""
        x = self.prepare(observations)
        maps = as_maps(x.movedim(2, 4) if self.space.kind == "image" else x[:, :, None, None])
        for stage in self.stages:
            maps = stage.forward(maps)
        return between_0_and_1(by_run(maps.relu(), len(x)))

    def advance(self, features: Tensor, actions: Tensor) -> Tensor:
        """The features that the model expects one step later."""
        taken = functional.one_hot(actions, self.space.n_actions).to(features)[:, :, None, None]
        maps = as_maps(torch.cat([features, taken.expand(*features.shape[:4], -1)], dim=4))
        for layer in self.model:
            maps = layer.forward(maps).relu_()
        return between_0_and_1(by_run(maps, len(features)))

    def project(self, features: Tensor) -> Tensor:
        return self.projection.forward(features.flatten(2))

    def head(self, features: Tensor) -> Tensor:
        x = self.project(features).relu_()
        outputs = self.advantages.forward(x).unflatten(2, (-1, self.atoms))
        if self.value is not None:
            outputs = duel(self.value.forward(x)[:, :, None], outputs)
        return self.in_rewards_units(outputs)

    def forward(self, observations: Tensor, noise: Noise | None = None) -> Tensor:
        return self.head(self.encode(observations))

    def head_weights(self) -> list[Tensor]:
        """All but those of the encoder and the model."""
        parts = (self.projection, self.advantages, self.value, self.predictor)
        return [weights for part in parts if part for weights in part.parameters()]

    @torch.no_grad()
    def dormant_units(self, observations: Tensor) -> np.ndarray:
        return dormant_share(self.project(self.encode(observations)).relu()).cpu().numpy()
