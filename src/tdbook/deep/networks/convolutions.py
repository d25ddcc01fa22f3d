"""From screens to features."""

import math
from typing import Any

from torch import Tensor, nn

from tdbook.deep.fast import patches
from tdbook.deep.networks.base import Centre
from tdbook.deep.networks.layers import Convolution
from tdbook.deep.randomness import Draws
from tdbook.deep.settings import TorsoSettings
from tdbook.deep.tasks.spaces import Space

NATURE_CONVOLUTIONS = ((32, 8, 4), (64, 4, 2), (64, 3, 1))  # channels, size, stride
SMALLEST_NATURE_IMAGE = 36


def is_large_screen(space: Space) -> bool:
    return space.kind == "image" and min(space.shape[1:]) >= SMALLEST_NATURE_IMAGE


class Convolutions(nn.ModuleList):
    """By default the Nature network's, or one layer for a small screen. Empty for other inputs."""

    def __init__(self, draws: Draws, settings: TorsoSettings, space: Space) -> None:
        super().__init__()
        self.channels = self.outputs = 0
        self.brightest = space.brightest
        if space.kind != "image":
            if settings.convolutions:
                raise ValueError(f"convolutions are for images, but this task has {space}")
            return
        self.channels, *sides = space.stacked_shape
        usual = NATURE_CONVOLUTIONS if is_large_screen(space) else ((16, min(3, *sides), 1),)
        for channels, size, stride in settings.convolutions or usual:
            if size > min(sides):
                raise ValueError(
                    f"a convolution of size {size} does not fit its input of {sides}: this task "
                    f"has {space}, so give smaller convolutions, or None"
                )
            layer = Convolution(draws, self.channels, channels, size, stride, settings.layer_norm)
            self.append(layer)
            self.channels = channels
            sides = [(side - size) // stride + 1 for side in sides]
        self.outputs = self.channels * math.prod(sides)

    def forward(self, screens: Tensor, centre: Centre | None) -> Tensor:
        """From (runs, batch, channels, rows, columns) of pixels, to (runs, batch, outputs)."""
        layers: list[Any] = list(self)
        x = _first(layers[0], screens, self.brightest, centre)
        for layer in layers[1:]:
            x = layer.forward(x)
        return x.flatten(2)


def _first(layer: Convolution, screens: Tensor, brightest: float, centre: Centre | None) -> Tensor:
    like = layer.dense.linear.weight
    quick = _on_distinct_patches(layer, screens, centre)
    if quick is not None:
        return quick
    if centre is None:
        return layer.forward(screens.movedim(2, 4).contiguous().to(like) / brightest)
    return layer.forward(centre.forward(screens.to(like) / brightest).movedim(2, 4).contiguous())


def _on_distinct_patches(layer: Convolution, screens: Tensor, centre: Centre | None) -> Any:
    dense = layer.dense
    weight = layer.dense.linear.weight
    shape = (layer.size, layer.stride)
    if centre is None:
        return patches.convolve(screens, *shape, lambda x: dense.forward(x.to(weight) / 255))
    # Centring would make every patch distinct. But the layer is linear, so it can come afterwards.
    gain = centre.GAIN / 255
    y = patches.convolve(screens, *shape, lambda x: dense.linear.forward(x.to(weight) * gain))
    if y is None:
        return None
    background = layer.patches(centre.GAIN * centre.mean.movedim(2, 4)).flatten(1, 3) @ weight
    centred = y.flatten(2, 3) - background[:, None]
    return dense.activate(centred.flatten(1, 2)).view(y.shape)
