"""BBF's update: the usual loss plus self-prediction, with weight decay and a trailing target."""

from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from tdbook.deep.bbf.network import BBFNetwork
from tdbook.deep.bbf.replay import Future
from tdbook.deep.dqn import DQNLearner, Transitions


def self_prediction(predicted: Tensor, actual: Tensor, real: Tensor) -> Tensor:
    """The features come as (runs, batch, steps ahead, features)."""
    gaps = functional.normalize(predicted, dim=3) - functional.normalize(actual, dim=3)
    return (gaps.square().sum(dim=3) * real).mean(dim=2)


@torch.no_grad()
def trail(target: Iterable[Tensor], online: Iterable[Tensor], rate: float) -> None:
    for old, new in zip(target, online, strict=True):
        old.lerp_(new, rate)  # old += rate * (new - old)


@torch.no_grad()
def decay(weights: Iterable[Tensor], learning_rate: float, weight_decay: float) -> None:
    for tensor in weights:
        tensor *= 1 - learning_rate * weight_decay


class BBFLearner(DQNLearner):
    network: BBFNetwork
    settings: Any

    def __init__(self, network: BBFNetwork, settings: Any) -> None:
        super().__init__(network, settings, noise=None, every=1)
        self.decayed = [w for name, w in network.named_parameters() if name.endswith("weight")]

    @property
    def acting(self) -> BBFNetwork:
        return self.target.network

    def after_step(self, step: int) -> None:
        """The target network trails after each update, so it is never copied."""

    def predict(self, batch: Transitions) -> tuple[Tensor, Tensor | None]:
        features = self.network.encode(batch.observations)
        outputs = self.network.head(features)
        if batch.future is None:
            return outputs, None
        misses = self.settings.prediction * self._misses(features, batch.future)
        unit = self.network.unit  # the Q loss is in squared units, and this must keep pace
        return outputs, misses if unit is None else misses * unit[..., 0] ** 2

    def _misses(self, features: Tensor, future: Future) -> Tensor:
        network = self.network
        expected = []
        for actions in future.actions.unbind(2):
            features = network.advance(features, actions)
            expected.append(features)
        predicted = network.predictor.forward(
            network.project(torch.stack(expected, 2).flatten(1, 2))
        )
        with torch.no_grad():
            actual = self.acting.project(self.acting.encode(future.observations.flatten(1, 2)))
        shape = *future.real.shape, -1
        return self_prediction(predicted.view(shape), actual.view(shape), future.real)

    def descend(self, gradients: Sequence[Tensor], learning_rate: float) -> None:
        decay(self.decayed, learning_rate, self.settings.weight_decay)
        super().descend(gradients, learning_rate)
        trail(self.acting.parameters(), self.network.parameters(), self.settings.target_rate)
        trail(self.acting.buffers(), self.network.buffers(), 1.0)  # the inputs' scaling
