"""A convolution of screens, worked out once for each distinct patch.

A batch from a game has thousands of patches, and most of them are alike.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tdbook._core.jit import compiled

WIDEST = 8  # pixels, so that a row of a patch fits one number
FEW = 512  # patches; beyond these, the search stops if half of them differ


@cache
def _finder(channels: int, height: int, width: int, size: int, stride: int) -> Any:
    # The sizes are constants, so that the compiler can unroll the loops over a patch.
    rows = (height - size) // stride + 1
    columns = (width - size) // stride + 1

    @compiled
    def line(pixels: np.ndarray, corner: int, channel: int, row: int) -> np.uint64:
        """One row of one channel of a patch, which is at most eight bytes, as one number."""
        word = np.uint64(0)
        first = np.uintp(corner + (channel * height + row) * width)
        for i in range(size):
            word |= np.uint64(pixels[first + np.uintp(i)]) << np.uint64(8 * i)
        return word

    @compiled
    def slot_of(pixels: np.ndarray, corner: int, corners: np.ndarray) -> int:
        """Where the hash table `corners` has a patch like this one, or else room for it."""
        code = np.uint64(0)
        for channel in range(channels):
            for row in range(size):
                code = code * np.uint64(33) + line(pixels, corner, channel, row)
            code = (code ^ code >> np.uint64(32)) * np.uint64(0x9E3779B97F4A7C15)
        slot = np.int64(code >> np.uint64(32)).item()
        while True:
            slot = (slot + 1) & (len(corners) - 1)
            other = corners[slot]
            unlike = np.uint64(0)
            if other < 0:
                return slot
            for channel in range(channels):
                for row in range(size):
                    unlike |= line(pixels, corner, channel, row) ^ line(pixels, other, channel, row)
            if not unlike:
                return slot

    @compiled
    def find(screens: np.ndarray, patches: np.ndarray, index: np.ndarray, table: np.ndarray) -> int:
        """Fill in each run's distinct patches and which is where. Gives the most, or 0 if full."""
        corners = table[0]
        numbers = table[1]
        most = 0
        for run in range(len(screens)):
            pixels = screens[run]
            count = 0
            corners.fill(-1)
            for place in range(index.shape[1]):
                b = place // (rows * columns)
                row = place // columns % rows
                column = place % columns
                corner = (b * channels * height + row * stride) * width + column * stride
                slot = slot_of(pixels, corner, corners)
                if corners[slot] < 0:
                    if count == patches.shape[1]:
                        return 0
                    corners[slot] = corner
                    numbers[slot] = count
                    for i in range(size):
                        for j in range(size):
                            for c in range(channels):
                                pixel = np.uintp(corner + (c * height + i) * width + j)
                                patches[run, count, (i * size + j) * channels + c] = pixels[pixel]
                    count += 1
                index[run, place] = numbers[slot]
            patches[run, count:most] = 0  # so that all runs have as many
            patches[:run, most:count] = 0
            most = max(most, count)
        return most

    return find


@compiled
def _copy_out(distinct: np.ndarray, index: np.ndarray, placed: np.ndarray) -> None:
    for run in range(len(index)):
        for p in range(index.shape[1]):
            for c in range(placed.shape[2]):
                placed[run, p, c] = distinct[run, index[run, p], c]


@compiled
def _add_up(placed: np.ndarray, index: np.ndarray, distinct: np.ndarray) -> None:
    for run in range(len(index)):
        for p in range(index.shape[1]):
            for c in range(placed.shape[2]):
                distinct[run, index[run, p], c] += placed[run, p, c]


def _placed(distinct: np.ndarray, index: np.ndarray) -> Tensor:
    placed = np.empty((*index.shape, distinct.shape[2]), distinct.dtype)
    _copy_out(distinct, index, placed)
    return torch.from_numpy(placed)


class _Placed(torch.autograd.Function):
    """`gather`, whose own gradient takes longer than the convolution."""

    @staticmethod
    def forward(ctx: Any, distinct: Tensor, index: np.ndarray) -> Tensor:
        ctx.index = index
        ctx.shape = distinct.shape
        return _placed(distinct.numpy(), index)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        placed = gradients[0].contiguous().numpy()
        distinct = np.zeros(ctx.shape, placed.dtype)
        _add_up(placed, ctx.index, distinct)
        return torch.from_numpy(distinct), None


def convolve(
    screens: Tensor, size: int, stride: int, layer: Callable[[Tensor], Tensor]
) -> Tensor | None:
    """`layer` on each patch of (runs, batch, channels, rows, columns), with channels put last.

    None if the screens are not bytes on the CPU, or if the patches are too wide or too varied.
    """
    if screens.dtype != torch.uint8 or not screens.is_cpu or size > WIDEST:
        return None
    runs, batch, channels, height, width = screens.shape
    rows = (height - size) // stride + 1
    columns = (width - size) // stride + 1
    count = batch * rows * columns
    patches = np.empty((runs, max(count // 2, min(count, FEW)), size * size * channels), np.uint8)
    index = np.empty((runs, count), np.uint32)
    table = np.empty((2, 2 << patches.shape[1].bit_length()), np.int64)
    pixels = np.ascontiguousarray(screens.numpy()).reshape(runs, -1)
    most = _finder(channels, height, width, size, stride)(pixels, patches, index, table)
    if not most:
        return None
    distinct = layer(torch.from_numpy(patches[:, :most]))
    if distinct.requires_grad:
        return _Placed.apply(distinct, index).view(runs, batch, rows, columns, -1)
    return _placed(distinct.numpy(), index).view(runs, batch, rows, columns, -1)
