"""Layers for many independent networks at once. Every tensor's first axis is the run."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from tdbook.deep.fast import noisy
from tdbook.deep.randomness import Draws, Noise


class Linear(nn.Module):
    """x @ weight + bias, initialized as `torch.nn.Linear` is."""

    def __init__(self, draws: Draws, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(draws.uniform(inputs**-0.5, inputs, outputs))
        self.bias = nn.Parameter(draws.uniform(inputs**-0.5, 1, outputs))

    def forward(self, x: Tensor, noise: Noise | None = None) -> Tensor:
        return torch.baddbmm(self.bias, x, self.weight)


def add_noise(
    mean: Tensor,
    x: Tensor,
    weight_scale: Tensor,
    bias_scale: Tensor,
    noise_in: Tensor,
    noise_out: Tensor,
) -> Tensor:
    """A noisy layer's output for x, from `mean`, its output without noise."""
    spread = bias_scale.baddbmm(x * noise_in, weight_scale)  # a.baddbmm(b, c) is a + b @ c
    return mean.addcmul(spread, noise_out)  # a.addcmul(b, c) is a + b * c


class NoisyLinear(Linear):
    """Factorized Gaussian noise on the weights, with a learned scale (Fortunato et al., 2018)."""

    def __init__(self, draws: Draws, inputs: int, outputs: int) -> None:
        super().__init__(draws, inputs, outputs)
        self.weight_scale = nn.Parameter(torch.full_like(self.weight, 0.5 * inputs**-0.5))
        self.bias_scale = nn.Parameter(torch.full_like(self.bias, 0.5 * inputs**-0.5))

    def forward(self, x: Tensor, noise: Noise | None = None) -> Tensor:
        if noise is None:
            return super().forward(x)
        weight = self.weight
        scales = (self.weight_scale, self.bias_scale)
        factors = noise.take(sum(weight.shape[1:]))
        if x.is_cpu:
            return noisy.layer(x, weight, self.bias, *scales, factors)
        return add_noise(super().forward(x), x, *scales, *factors.split(weight.shape[1:], dim=2))


class LayerNorm(nn.Module):
    def __init__(self, runs: int, width: int) -> None:
        super().__init__()
        self.gain = nn.Parameter(torch.ones(runs, 1, width))
        self.shift = nn.Parameter(torch.zeros(runs, 1, width))

    def forward(self, x: Tensor) -> Tensor:
        return torch.addcmul(self.shift, functional.layer_norm(x, x.shape[2:]), self.gain)


class Dense(nn.Module):
    """A hidden layer: linear, layer norm if asked for, then ReLU."""

    def __init__(self, linear: Linear, layer_norm: bool = False) -> None:
        super().__init__()
        runs, _, self.width = linear.weight.shape
        self.linear = linear
        self.norm = LayerNorm(runs, self.width) if layer_norm else None

    def forward(self, x: Tensor, noise: Noise | None = None) -> Tensor:
        return self.activate(self.linear.forward(x, noise))

    def activate(self, x: Tensor) -> Tensor:
        return (x if self.norm is None else self.norm.forward(x)).relu_()


class Convolution(nn.Module):
    """One dense layer applied to every patch of (runs, batch, rows, columns, channels)."""

    def __init__(
        self, draws: Draws, inputs: int, outputs: int, size: int, stride: int, norm: bool
    ) -> None:
        super().__init__()
        self.size = size
        self.stride = stride
        self.dense = Dense(Linear(draws, inputs * size**2, outputs), norm)

    def forward(self, x: Tensor) -> Tensor:
        if len(x) == 1 and self.dense.norm is None:  # torch's own is quicker, but takes one run
            weight = self.dense.linear.weight
            bias = self.dense.linear.bias
            kernel = weight.view(self.size, self.size, x.shape[4], -1).permute(3, 2, 0, 1)
            y = torch.conv2d(x[0].movedim(3, 1), kernel, bias.view(-1), self.stride)
            return y.relu_().movedim(1, 3)[None]
        patches = self.patches(x)
        return self.dense.forward(patches.flatten(1, 3)).view(*patches.shape[:4], -1)

    def patches(self, x: Tensor) -> Tensor:
        windows = x.unfold(2, self.size, self.stride).unfold(3, self.size, self.stride)
        return windows.movedim(4, 6).flatten(4)  # channels last, where they are contiguous


def soft_routing(tokens: Tensor, keys: Tensor) -> tuple[Tensor, Tensor]:
    """Weights of (runs, batch, tokens, slots) for mixing tokens into slots, and slots back."""
    logits = (tokens.flatten(1, 2) @ keys).unflatten(1, tokens.shape[1:3])
    dispatch = logits.softmax(dim=2)  # each slot is a weighted mean of tokens
    combine = logits.softmax(dim=3)  # each token's output is a weighted mean of slots
    return dispatch, combine


class SoftMoE(nn.Module):
    """A soft mixture of experts (Puigcerver et al., 2024).

    Each expert maps each of its slots, which is a token's size, to `hidden` units and back.
    """

    def __init__(
        self, draws: Draws, inputs: int, token: int, experts: int, hidden: int, slots: int | None
    ) -> None:
        super().__init__()
        self.width = inputs
        self.token = token
        self.experts = experts
        slots = slots or math.ceil(inputs // token / experts)
        self.keys = nn.Parameter(draws.uniform(token**-0.5, token, experts * slots))
        self.into = nn.Parameter(draws.uniform(token**-0.5, experts, token, hidden))
        self.into_bias = nn.Parameter(draws.uniform(token**-0.5, experts, 1, hidden))
        self.back = nn.Parameter(draws.uniform(hidden**-0.5, experts, hidden, token))
        self.back_bias = nn.Parameter(draws.uniform(hidden**-0.5, experts, 1, token))

    def forward(self, x: Tensor, noise: Noise | None = None) -> Tensor:
        tokens = x.unflatten(2, (-1, self.token))
        dispatch, combine = soft_routing(tokens, self.keys)
        slots = (dispatch.transpose(2, 3) @ tokens).unflatten(2, (self.experts, -1))
        by_expert = slots.transpose(1, 2).flatten(2, 3)  # (runs, experts, batch * slots, token)
        hidden = (by_expert @ self.into).add_(self.into_bias).relu_()
        outputs = (hidden @ self.back + self.back_bias).unflatten(2, (x.shape[1], -1))
        return (combine @ outputs.transpose(1, 2).flatten(2, 3)).flatten(2)
