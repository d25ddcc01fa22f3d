"""The Q-network: an encoder for the kind of observation, then one stream or a dueling pair."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from tdbook.deep import fused
from tdbook.deep.layers import Convolution, Dense, Linear, NoisyLinear, SoftMoE
from tdbook.deep.randomness import Draws, Noise
from tdbook.deep.settings import Agent
from tdbook.deep.tasks import Space

NATURE_CONVOLUTIONS = ((32, 8, 4), (64, 4, 2), (64, 3, 1))  # channels, size, stride
SMALLEST_NATURE_IMAGE = 36
TOKEN, TOKENS = 8, 8  # what a vector becomes for a Soft MoE


class Standardize(nn.Module):
    """Shifts and scales each input by its mean and spread in the batches shown to `track`."""

    moments: Tensor
    scale: Tensor
    shift: Tensor

    def __init__(self, runs: int, inputs: int) -> None:
        super().__init__()
        self.register_buffer("moments", torch.zeros(runs, 3, inputs, dtype=torch.float64))
        self.register_buffer("scale", torch.ones(runs, 1, inputs))
        self.register_buffer("shift", torch.zeros(runs, 1, inputs))

    def track(self, x: Tensor) -> None:
        x = x.double()
        self.moments += torch.stack([torch.ones_like(x), x, x * x], dim=1).sum(dim=2)
        count, total, squares = self.moments.split(1, dim=1)
        mean = total / count
        variance = squares / count - mean**2
        varies = variance > 1e-12 * (1 + mean**2)
        self.scale.copy_(torch.where(varies, variance.rsqrt(), 1.0))
        self.shift.copy_(-mean * self.scale)

    def forward(self, x: Tensor) -> Tensor:
        return torch.addcmul(self.shift, x, self.scale)


class Stream(nn.Module):
    """Hidden layers and an output layer."""

    def __init__(self, draws: Draws, agent: Agent, inputs: int, token: int, outputs: int) -> None:
        super().__init__()
        linear = NoisyLinear if agent.noisy else Linear
        widths = agent.hidden[:-1] if agent.experts else agent.hidden
        if agent.experts and (widths or not token):
            widths, token = (*widths, TOKEN * TOKENS), TOKEN
        layers: list[Dense | SoftMoE] = []
        for width in widths:
            layers.append(Dense(linear(draws, inputs, width), agent.layer_norm))
            inputs = width
        if agent.experts:
            layers.append(SoftMoE(draws, inputs, token, agent.experts, agent.hidden[-1]))
        self.layers, self.output = nn.ModuleList(layers), linear(draws, inputs, outputs)
        plain = len(layers) == 1 and not (agent.noisy or agent.layer_norm or agent.experts)
        self.sizes = inputs, outputs
        self.fusable = (*layers[0].parameters(), *self.output.parameters()) if plain else ()

    def forward(self, x: Tensor, noise: Noise | None) -> Tensor:
        if self.fusable and fused.worthwhile(x, *self.sizes):
            return fused.two_layers(x, *self.fusable)
        for layer in self.layers:
            x = layer.forward(x, noise)
        return self.output.forward(x, noise)


def duel(value: Tensor, advantages: Tensor) -> Tensor:
    """Action values from a state's value and its actions' advantages (Wang et al., 2016)."""
    return value + advantages - advantages.mean(dim=2, keepdim=True)


class Network(nn.Module):
    """Maps observations (runs, batch, ...) to outputs (runs, batch, actions, atoms).

    Layers are called through `forward`: at these sizes the hooks of `__call__` cost as much as the
    arithmetic.
    """

    def __init__(self, draws: Draws, agent: Agent, space: Space) -> None:
        super().__init__()
        self.space, self.atoms = space, agent.atoms if agent.loss in ("c51", "hl_gauss") else 1
        self.convolutions = nn.ModuleList()
        inputs, token = space.n_states or math.prod(space.stacked_shape), 0
        if space.kind == "image":
            token, *sides = space.stacked_shape
            small = ((16, min(3, *sides), 1),)
            for channels, size, stride in (
                small if min(sides) < SMALLEST_NATURE_IMAGE else NATURE_CONVOLUTIONS
            ):
                self.convolutions.append(
                    Convolution(draws, token, channels, size, stride, agent.layer_norm)
                )
                token, sides = channels, [(side - size) // stride + 1 for side in sides]
            inputs = token * math.prod(sides)
        scaled = agent.scale_inputs and space.kind == "vector"
        self.standardize = Standardize(len(draws), inputs) if scaled else None
        self.actions = Stream(draws, agent, inputs, token, space.n_actions * self.atoms)
        self.value = Stream(draws, agent, inputs, token, self.atoms) if agent.dueling else None

    def encode(self, x: Tensor) -> Tensor:
        if self.space.kind == "discrete":
            return functional.one_hot(x[..., 0].long(), self.space.n_states).to(x.dtype)
        if self.space.kind == "image":
            x = x.movedim(2, 4).contiguous() / 255  # patches copy far quicker with channels last
            for convolution in self.convolutions:
                x = convolution.forward(x)
            return x.flatten(2)
        return x if self.standardize is None else self.standardize.forward(x)

    def forward(self, observations: Tensor, noise: Noise | None = None) -> Tensor:
        x = self.encode(observations)
        outputs = self.actions.forward(x, noise).view(*x.shape[:2], -1, self.atoms)
        if self.value is None:
            return outputs
        return duel(self.value.forward(x, noise)[:, :, None], outputs)


def shortcut(network: Network, batch: int) -> Callable[[np.ndarray], np.ndarray] | None:
    """For a plain network, its values without torch, whose overhead would dominate acting."""
    weights, scaler = network.actions.fusable, network.standardize
    if not weights or network.value or network.atoms > 1 or network.space.kind != "vector":
        return None
    if not fused.suits(weights[0], weights[0].shape[1], network.space.n_actions):
        return None
    forward = fused.on_arrays([tensor.detach().numpy() for tensor in weights], batch)
    if scaler is None:
        return forward
    scale, shift = scaler.scale.numpy(), scaler.shift.numpy()
    return lambda x: forward(x * scale + shift)


def dormant_share(activations: Tensor, threshold: float = 0.1) -> Tensor:
    """Each run's share of units far less active than the mean (Sokar et al., 2023)."""
    activity = activations.abs().mean(dim=1)
    return (activity <= threshold * activity.mean(dim=1, keepdim=True)).float().mean(dim=1)


@torch.no_grad()
def dormant_units(network: Network, observations: Tensor) -> np.ndarray:
    """The dormant share of the last hidden layer."""
    x = network.encode(observations)
    for layer in network.actions.layers:
        x = layer.forward(x)
    return dormant_share(x).cpu().numpy()


@torch.no_grad()
def shrink_and_perturb(network: Network, fresh: Network, keep: float) -> None:
    """Move inner layers part of the way to new random weights, and output layers all the way."""
    for (name, weights), new in zip(network.named_parameters(), fresh.parameters(), strict=True):
        kept = 0.0 if ".output." in name else keep
        weights.copy_(kept * weights + (1 - kept) * new.to(weights))
