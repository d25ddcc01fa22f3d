"""`layers.add_noise` in two quicker forms. `noise` has a factor for each input, then each output.

A batch is quickest with the noisy weights formed once. A few rows are quickest without them.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from tdbook._core.jit import vectorized

FEW_ROWS = 4


@vectorized
def _row_by_row(
    x: Any, mean: Any, bias: Any, scale: Any, bias_scale: Any, noise: Any, y: Any
) -> None:
    """Reads each weight once, and none for an input that a ReLU has made 0."""
    runs, batch, inputs = x.shape
    for run in range(runs):
        for b in range(batch):
            out = y[run, b]
            noise_out = noise[run, 0, inputs:]
            for j in range(len(out)):
                out[j] = bias[run, 0, j] + bias_scale[run, 0, j] * noise_out[j]
            for i in range(inputs):
                value = x[run, b, i]
                noise_in = noise[run, 0, i]
                if value != 0:
                    for j in range(len(out)):
                        weight = mean[run, i, j] + scale[run, i, j] * noise_in * noise_out[j]
                        out[j] += value * weight


@vectorized
def _form(mean: Any, scale: Any, noise: Any, out: Any) -> None:
    runs, inputs, outputs = out.shape
    for run in range(runs):
        for i in range(inputs):
            noise_in = noise[run, 0, i]
            noise_out = noise[run, 0, inputs:]
            for j in range(outputs):
                change = scale[run, i, j] * noise_in * noise_out[j]
                out[run, i, j] = change if mean is None else mean[run, i, j] + change


def _formed(mean: Tensor | None, scale: Tensor, noise: np.ndarray) -> Tensor:
    out = torch.empty_like(scale)
    _form(None if mean is None else mean.numpy(), scale.numpy(), noise, out.numpy())
    return out


class _Weights(torch.autograd.Function):
    """The noisy weights in one pass over memory, where torch would take three."""

    @staticmethod
    def forward(ctx: Any, mean: Tensor, scale: Tensor, noise: np.ndarray) -> Tensor:
        ctx.noise = noise
        return _formed(mean, scale, noise)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, None]:
        return gradients[0], _formed(None, gradients[0].contiguous(), ctx.noise), None


def layer(
    x: Tensor, mean: Tensor, bias: Tensor, scale: Tensor, bias_scale: Tensor, noise: Tensor
) -> Tensor:
    factors = np.ascontiguousarray(noise.numpy())
    if torch.is_grad_enabled():
        weights = _Weights.apply(mean, scale, factors)
    elif x.shape[1] > FEW_ROWS:
        weights = _formed(mean, scale, factors)
    else:
        y = np.empty((*x.shape[:2], mean.shape[2]), factors.dtype)
        _row_by_row(*(t.numpy() for t in (x, mean, bias, scale, bias_scale)), factors, y)
        return torch.from_numpy(y)
    return bias.addcmul(bias_scale, noise[:, :, x.shape[2] :]).baddbmm(x, weights)
