"""A linear layer, ReLU and a second linear layer as one operation, for narrow inputs and outputs.

With a few inputs and outputs, writing the hidden layer to memory costs more than computing it.
These kernels keep it in registers, and compute it again for the backward pass.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tdbook._core.jit import vectorized

MAX_ENDS = 12  # inputs plus outputs: more would not fit the registers
MIN_HIDDEN_VALUES = 2**17  # for less, compiling takes longer than it saves


def suits(like: Tensor, inputs: int, outputs: int) -> bool:
    return like.is_cpu and like.dtype == torch.float32 and inputs + outputs <= MAX_ENDS


def worthwhile(x: Tensor, hidden: int, outputs: int) -> bool:
    runs, batch, inputs = x.shape
    large = batch >= 32 and runs * batch * hidden >= MIN_HIDDEN_VALUES
    return large and suits(x, inputs, outputs) and not x.requires_grad


@cache
def _kernels(batch: int, inputs: int, hidden: int, outputs: int) -> tuple[Any, Any]:
    # The sizes are constants and each kernel's working rows share one array, so that the compiler
    # can unroll the short loops and see that the long one may be vectorized.
    zero = np.float32(0)
    units = math.gcd(hidden, 2)  # at a time, to share loads and stores
    samples = math.gcd(batch, 4)

    @vectorized
    def forward(x: Any, w1: Any, b1: Any, w2: Any, b2: Any, rows: Any, y: Any) -> None:
        for run in range(len(x)):
            for b in range(batch):
                for i in range(inputs):
                    rows[i * batch + b] = x[run, b, i]
                for k in range(outputs):
                    rows[(inputs + k) * batch + b] = b2[run, 0, k]
            for group in range(hidden // units):
                for b in range(batch):
                    for unit in range(units):
                        h = group * units + unit
                        z = b1[run, 0, h]
                        for i in range(inputs):
                            z += rows[i * batch + b] * w1[run, i, h]
                        z = zero if z < zero else z
                        for k in range(outputs):
                            rows[(inputs + k) * batch + b] += z * w2[run, h, k]
            for b in range(batch):
                for k in range(outputs):
                    y[run, b, k] = rows[(inputs + k) * batch + b]

    size = (inputs + 1 + outputs) * hidden  # rows for w1, b1 and w2, then for their gradients
    bias = inputs * hidden
    second = (inputs + 1) * hidden

    @vectorized
    def backward(
        x: Any, w1: Any, b1: Any, w2: Any, dy: Any, rows: Any, d1: Any, db: Any, d2: Any
    ) -> None:
        for run in range(len(x)):
            for h in range(hidden):
                rows[bias + h] = b1[run, 0, h]
                for i in range(inputs):
                    rows[i * hidden + h] = w1[run, i, h]
                for k in range(outputs):
                    rows[second + k * hidden + h] = w2[run, h, k]
            for j in range(size):
                rows[size + j] = zero
            for group in range(batch // samples):
                for h in range(hidden):
                    for sample in range(samples):
                        b = group * samples + sample
                        z = rows[bias + h]
                        dz = zero
                        for i in range(inputs):
                            z += x[run, b, i] * rows[i * hidden + h]
                        for k in range(outputs):
                            dz += dy[run, b, k] * rows[second + k * hidden + h]
                        z, dz = (z, dz) if z > zero else (zero, zero)
                        rows[size + bias + h] += dz
                        for i in range(inputs):
                            rows[size + i * hidden + h] += x[run, b, i] * dz
                        for k in range(outputs):
                            rows[size + second + k * hidden + h] += dy[run, b, k] * z
            for h in range(hidden):
                db[run, 0, h] = rows[size + bias + h]
                for i in range(inputs):
                    d1[run, i, h] = rows[size + i * hidden + h]
                for k in range(outputs):
                    d2[run, h, k] = rows[size + second + k * hidden + h]

    return forward, backward


def on_arrays(weights: Sequence[np.ndarray], batch: int) -> Callable[[np.ndarray], np.ndarray]:
    """The forward pass alone, from array to array. It follows in-place changes to the weights."""
    w1, b1, w2, b2 = weights
    runs, inputs, hidden = w1.shape
    outputs = w2.shape[2]
    kernel = _kernels(batch, inputs, hidden, outputs)[0]
    rows = torch.empty((inputs + outputs) * batch).numpy()  # torch aligns its memory

    def forward(x: np.ndarray) -> np.ndarray:
        y = np.empty((runs, batch, outputs), np.float32)
        kernel(x, w1, b1, w2, b2, rows, y)
        return y

    return forward


def _forward(x: Tensor, *weights: Tensor) -> tuple[Tensor, list[np.ndarray]]:
    """The outputs, and the arguments as arrays. Gradients must be off."""
    arrays = [tensor.numpy() for tensor in (x.contiguous(), *weights)]
    return torch.from_numpy(on_arrays(arrays[1:], x.shape[1])(arrays[0])), arrays


class _WithGradients(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *tensors: Tensor) -> Tensor:
        y, ctx.arrays = _forward(*tensors)
        return y

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        (dy,) = gradients
        x, w1, b1, w2, _ = ctx.arrays
        kernel = _kernels(*x.shape[1:], *w2.shape[1:])[1]
        results = np.empty_like(w1), np.empty_like(b1), np.empty_like(w2)
        rows = torch.empty(2 * (w1.size + b1.size + w2.size) // len(x)).numpy()  # aligned
        kernel(x, w1, b1, w2, dy.contiguous().numpy(), rows, *results)
        return None, *map(torch.from_numpy, results), dy.sum(dim=1, keepdim=True)


def two_layers(x: Tensor, w1: Tensor, b1: Tensor, w2: Tensor, b2: Tensor) -> Tensor:
    """relu(x @ w1 + b1) @ w2 + b2, with gradients for the weights alone."""
    if torch.is_grad_enabled():
        return _WithGradients.apply(x, w1, b1, w2, b2)
    return _forward(x, w1, b1, w2, b2)[0]
