"""Networks with a memory. A sequence is (runs, time, batch, ...)."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from tdbook.deep.agent57.settings import SequenceSettings
from tdbook.deep.networks.base import Network
from tdbook.deep.networks.convolutions import Convolutions
from tdbook.deep.networks.layers import Dense, Linear
from tdbook.deep.networks.standard import duel
from tdbook.deep.randomness import Draws
from tdbook.deep.tasks.spaces import Space


def lstm_step(gates: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
    """The next output and cell (Hochreiter and Schmidhuber, 1997)."""
    write, keep, news, read = gates.sigmoid().chunk(4, dim=-1)
    cell = keep * cell + write * (2 * news - 1)  # a tanh, from the same call as the three gates
    return read * cell.tanh(), cell


class LSTM(nn.Module):
    """torch's own cannot stack runs, nor clear its memory inside a sequence."""

    def __init__(self, draws: Draws, inputs: int, width: int) -> None:
        super().__init__()
        self.from_inputs = Linear(draws, inputs, 4 * width)
        self.from_memory = nn.Parameter(draws.uniform(width**-0.5, width, 4 * width))
        with torch.no_grad():  # so that it begins by keeping most of its cell
            self.from_inputs.bias[..., width : 2 * width] += 2

    def forward(self, x: Tensor, goes_on: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """`goes_on` is 0 where an episode begins. `memory` is the output and the cell, joined."""
        driven = self.from_inputs.forward(x.flatten(1, 2)).unflatten(1, x.shape[1:3])
        output, cell = memory.chunk(2, dim=2)
        outputs = []
        for drive, kept in zip(driven.unbind(1), goes_on[..., None].unbind(1), strict=True):
            gates = drive.baddbmm(output * kept, self.from_memory)
            output, cell = lstm_step(gates, cell * kept)
            outputs.append(output)
        return torch.stack(outputs, dim=1), torch.cat([output, cell], dim=2)


class Torso(nn.Module):
    """From observations of (runs, batch, ...) to the last hidden layer."""

    def __init__(self, draws: Draws, settings: SequenceSettings, space: Space, inputs: int):
        super().__init__()
        self.convolutions = Convolutions(draws, settings, space)
        self.width = self.convolutions.outputs or inputs
        self.layers = nn.ModuleList()
        for width in settings.hidden:
            self.layers.append(Dense(Linear(draws, self.width, width), settings.layer_norm))
            self.width = width

    def forward(self, observations: Tensor, owner: Network) -> Tensor:
        if self.convolutions:
            x = self.convolutions.forward(observations, owner.standardize)
        else:
            x = owner.prepare(observations)
        for layer in self.layers:
            x = layer.forward(x)
        return x


class Inputs(NamedTuple):
    """Each is (runs, time, batch, ...)."""

    seen: Tensor
    previous: Tensor  # the action that led here, or -1 where an episode begins
    arms: Tensor


class Core(nn.Module):
    """A torso, then an LSTM that is also told the previous action, and the arm if there are `arms`.

    What follows it sees both what went into the LSTM and what came out.
    """

    def __init__(self, draws: Draws, settings: SequenceSettings, owner: Network, arms: int):
        super().__init__()
        self.torso = Torso(draws, settings, owner.space, owner.inputs)
        self.arms = arms
        self.width = self.torso.width + arms
        self.memory_size = 2 * (settings.memory or 0)
        self.lstm = None
        if settings.memory:
            self.width += owner.space.n_actions + 1
            self.lstm = LSTM(draws, self.width, settings.memory)
            self.width += settings.memory

    def forward(self, inputs: Inputs, memory: Tensor, owner: Network) -> tuple[Tensor, Tensor]:
        """Features with time and batch on one axis, and the memory after the last step."""
        x = self.torso.forward(inputs.seen.flatten(1, 2), owner).unflatten(1, inputs.arms.shape[1:])
        if self.arms:
            x = torch.cat([x, functional.one_hot(inputs.arms, self.arms)], dim=3)
        if self.lstm:
            x = torch.cat(
                [x, functional.one_hot(inputs.previous + 1, owner.space.n_actions + 1)], 3
            )
            recalled, memory = self.lstm.forward(x, (inputs.previous >= 0).to(x), memory)
            x = torch.cat([x, recalled], dim=3)
        return x.flatten(1, 2), memory


class Head(nn.Module):
    """A hidden layer, then a number for each action in each of so many sets."""

    def __init__(
        self, draws: Draws, inputs: int, hidden: int, sets: int, actions: int, duels: bool
    ):
        super().__init__()
        self.hidden = Dense(Linear(draws, inputs, hidden))
        self.sets = sets
        self.duels = duels
        self.output = Linear(draws, hidden, sets * (actions + duels))
        for weights in self.output.parameters():  # so that it begins with no preferences
            nn.init.zeros_(weights)

    def forward(self, x: Tensor) -> Tensor:
        y = self.output.forward(self.hidden.forward(x)).unflatten(2, (self.sets, -1))
        return duel(y[..., :1], y[..., 1:], action_axis=3) if self.duels else y
