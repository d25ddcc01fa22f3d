"""The built-in Q-network: an encoder for images, then one stream or a dueling pair."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from tdbook.deep.fast import fused
from tdbook.deep.networks.base import Network, dormant_share
from tdbook.deep.networks.convolutions import Convolutions
from tdbook.deep.networks.layers import Dense, Linear, NoisyLinear, SoftMoE
from tdbook.deep.randomness import Draws, Noise
from tdbook.deep.settings import NetworkSettings
from tdbook.deep.tasks.spaces import Space

TOKENS = 8  # that a vector becomes, for a Soft MoE
TOKEN = 8  # numbers in each


class Stream(nn.Module):
    """Hidden layers and an output layer."""

    def __init__(
        self, draws: Draws, settings: NetworkSettings, inputs: int, token: int, outputs: int
    ) -> None:
        super().__init__()
        linear = NoisyLinear if settings.noisy else Linear
        widths = settings.hidden[:-1] if settings.experts else settings.hidden
        if settings.experts and (widths or not token):
            widths = (*widths, TOKEN * TOKENS)
            token = TOKEN
        layers: list[Dense | SoftMoE] = []
        for width in widths:
            layers.append(Dense(linear(draws, inputs, width), settings.layer_norm))
            inputs = width
        if settings.experts:
            sizes = settings.experts, settings.hidden[-1], settings.slots
            layers.append(SoftMoE(draws, inputs, token, *sizes))
        self.layers = nn.ModuleList(layers)
        self.output = linear(draws, inputs, outputs)
        plain = len(layers) == 1 and not (settings.noisy or settings.layer_norm or settings.experts)
        self.sizes = inputs, outputs
        self.fusable = (*layers[0].parameters(), *self.output.parameters()) if plain else ()

    def forward(self, x: Tensor, noise: Noise | None) -> Tensor:
        if self.fusable and fused.worthwhile(x, *self.sizes):
            return fused.two_layers(x, *self.fusable)
        for layer in self.layers:
            x = layer.forward(x, noise)
        return self.output.forward(x, noise)


def duel(value: Tensor, advantages: Tensor, action_axis: int = 2) -> Tensor:
    """Action values from a state's value and its actions' advantages (Wang et al., 2016)."""
    return value + advantages - advantages.mean(dim=action_axis, keepdim=True)


class QNetwork(Network):
    def __init__(self, draws: Draws, settings: NetworkSettings, space: Space) -> None:
        super().__init__(len(draws), space, settings)
        self.convolutions = Convolutions(draws, settings, space)
        inputs = self.convolutions.outputs or self.inputs
        token = self.convolutions.channels
        self.actions = Stream(draws, settings, inputs, token, space.n_actions * self.atoms)
        self.value = (
            Stream(draws, settings, inputs, token, self.atoms) if settings.dueling else None
        )

    def encode(self, x: Tensor) -> Tensor:
        if self.space.kind == "image":
            return self.convolutions.forward(x, self.standardize)
        return self.prepare(x)

    def forward(self, observations: Tensor, noise: Noise | None = None) -> Tensor:
        x = self.encode(observations)
        outputs = self.actions.forward(x, noise).view(*x.shape[:2], -1, self.atoms)
        if self.value is not None:
            outputs = duel(self.value.forward(x, noise)[:, :, None], outputs)
        return self.in_rewards_units(outputs)

    def head_weights(self) -> list[Tensor]:
        streams = [self.actions, self.value] if self.value else [self.actions]
        return [w for s in streams for part in (s.layers[-1], s.output) for w in part.parameters()]

    @torch.no_grad()
    def dormant_units(self, observations: Tensor) -> np.ndarray:
        x = self.encode(observations)
        for layer in self.actions.layers:
            x = layer.forward(x)
        return dormant_share(x).cpu().numpy()

    def shortcut(self, batch: int) -> Callable[[np.ndarray], np.ndarray] | None:
        """For a plain network, its values without torch, whose overhead would dominate acting."""
        weights = self.actions.fusable
        scaler = self.standardize
        if not weights or self.value or self.atoms > 1 or self.space.kind != "vector":
            return None
        if not fused.suits(weights[0], self.inputs, self.space.n_actions):
            return None
        forward = fused.on_arrays([tensor.detach().numpy() for tensor in weights], batch)
        if scaler is None:
            return forward
        scale = scaler.scale.numpy()
        shift = scaler.shift.numpy()
        return lambda x: forward(x * scale + shift)
