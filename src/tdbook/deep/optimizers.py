"""The optimizer: which of torch's rules turns gradients into changes of the weights."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from tdbook._core import checks
from tdbook.deep.fast.adam import FusedAdam

# Each treats every weight alone, so it does not mix the runs that are stacked in a tensor.
ELEMENTWISE = ("Adam", "AdamW", "RAdam", "NAdam", "Adamax", "RMSprop", "Adagrad", "Adadelta", "SGD")


class Descent(Protocol):
    """An optimizer at work on some weights."""

    def step(self, gradients: Sequence[Tensor], learning_rate: float) -> None: ...


class Optimizer:
    """One of `torch.optim`'s optimizers by its name, with any of its options but `lr`.

    The names are Adam, AdamW, RAdam, NAdam, Adamax, RMSprop, Adagrad, Adadelta and SGD. The
    learning rate is the agent's own setting.
    """

    def __init__(self, name: str, **options: Any) -> None:
        checks.choice("the optimizer's name", name, ELEMENTWISE)
        if "lr" in options:
            raise ValueError("lr is the agent's own setting: pass it there, as learning_rate")
        self.name = name
        self.options = tuple((key, _plain(options[key])) for key in sorted(options))
        if options:
            _TorchDescent(self, [torch.zeros(1)])  # so that torch names a bad option at once

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Optimizer) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash((self.name, self.options))

    def __repr__(self) -> str:
        options = "".join(f", {key}={value!r}" for key, value in self.options)
        return f"Optimizer({self.name!r}{options})"

    def start(self, weights: list[Tensor]) -> Descent:
        options = dict(self.options)
        if self.name == "Adam" and options.keys() <= {"betas", "eps"}:
            return FusedAdam(weights, **options)
        return _TorchDescent(self, weights)


def _plain(option: Any) -> Any:
    """Hashable, and the same after a trip through JSON."""
    value = np.asarray(option).tolist()
    return tuple(value) if isinstance(value, list) else value


class _TorchDescent:
    STATE = ("state",)

    def __init__(self, optimizer: Optimizer, weights: list[Tensor]) -> None:
        self.weights = weights
        self.optimizer = getattr(torch.optim, optimizer.name)(weights, **dict(optimizer.options))

    def step(self, gradients: Sequence[Tensor], learning_rate: float) -> None:
        for weights, gradient in zip(self.weights, gradients, strict=True):
            weights.grad = gradient.contiguous()
        self.optimizer.param_groups[0]["lr"] = learning_rate
        self.optimizer.step()

    @property
    def state(self) -> dict[str, dict[str, np.ndarray]]:
        return {
            str(i): {name: tensor.cpu().numpy() for name, tensor in kept.items()}
            for i, kept in self.optimizer.state_dict()["state"].items()
        }

    @state.setter
    def state(self, saved: dict[str, dict[str, np.ndarray]]) -> None:
        tensors = {
            int(i): {name: torch.from_numpy(array) for name, array in kept.items()}
            for i, kept in saved.items()
        }
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": tensors})
