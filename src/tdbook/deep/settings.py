"""The groups of settings that agents share. An agent inherits only the groups that it uses."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from tdbook._core import checks
from tdbook.deep.optimizers import Optimizer
from tdbook.deep.tasks.spaces import Space

MAY_BE_ZERO = ("experts", "warmup", "burn_in", "shift")

Needs = dict[str, str]  # for each setting that has no effect, what would give it one


def needing(what: str, present: object, *names: str) -> Needs:
    return {} if present else dict.fromkeys(names, what)


def refuse_unused(needs: Needs, asked: Mapping[str, Any], before: Any) -> None:
    for name in sorted(needs.keys() & asked.keys()):
        if asked[name] is not None and asked[name] != getattr(before, name):
            raise ValueError(f"{name} has no effect without {needs[name]}: leave it out")


def _refuse_unknown(kind: Any, asked: Mapping[str, Any]) -> None:
    known = sorted(field.name for field in fields(kind))
    if unknown := sorted(asked.keys() - known):
        raise TypeError(f"{kind.__name__} has no setting {unknown[0]}. It has {', '.join(known)}")


class _RefusesUnused(type):
    """Only the call knows which settings were asked for, and which were merely inherited."""

    def __call__(cls, *arguments: Any, **asked: Any) -> Any:
        _refuse_unknown(cls, asked)
        settings = super().__call__(*arguments, **asked)
        refuse_unused(settings.unused(), asked, cls)
        return settings


def build[S: AgentSettings](kind: type[S], values: Mapping[str, Any]) -> S:
    """Settings from values that nobody has just asked for, so that any may be unused."""
    _refuse_unknown(kind, values)
    return type.__call__(kind, **values)


def replaced[S: AgentSettings](settings: S, **changes: Any) -> S:
    return build(type(settings), settings.as_dict() | changes)


def _as_json(value: Any) -> Any:
    if isinstance(value, Optimizer):
        return {"name": value.name, **dict(value.options)}
    if callable(value):  # code is not saved, so a function is only named
        return {"function": getattr(value, "__qualname__", type(value).__name__)}
    return value.item() if isinstance(value, np.generic) else value


@dataclass(frozen=True, kw_only=True)
class AgentSettings(metaclass=_RefusesUnused):
    """What every agent has. Steps are counted over all of a run's copies of the environment."""

    gamma: float = 0.99
    envs: int = 1  # copies of the environment for each run
    hidden: tuple[int, ...] = (128,)  # the width of each hidden layer
    dueling: bool = False
    scale_inputs: bool = True  # standardize vector observations by their running mean and spread
    centre_images: bool = False  # subtract the running mean image, which is mostly background
    optimizer: Optimizer = Optimizer("Adam")
    learning_rate: float = 0.01
    decay: bool = True  # lower the learning rate to 0 in a straight line
    clip_norm: float | None = None  # of each run's own gradient
    clip_rewards: bool = False  # learn from rewards clipped to [-1, 1]
    scale_rewards: bool = True  # the network's unit is the rewards' mean size, zeros aside
    epsilon_start: float = 1.0
    epsilon_end: float = 0.02
    exploration: float = 0.25  # the share of training over which epsilon falls
    bootstrap_time_limits: bool = True  # False makes the classic mistake, for the book to show

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if field.type is bool:
                checks.choice(field.name, value, (True, False))
            elif field.type is int or field.type == int | None and value is not None:
                checks.count(field.name, value, least=0 if field.name in MAY_BE_ZERO else 1)
        for name in ("gamma", "epsilon_start", "epsilon_end", "exploration"):
            checks.fraction(name, getattr(self, name))
        checks.positive("learning_rate", self.learning_rate)
        if self.clip_norm is not None:
            checks.positive("clip_norm", self.clip_norm)
        if not isinstance(self.optimizer, Optimizer):
            raise TypeError(
                f'optimizer must be like deep.Optimizer("Adam", eps=1e-4), got {self.optimizer!r}'
            )
        if not isinstance(self.hidden, tuple | list) or not self.hidden:
            raise TypeError(
                f"hidden must be a tuple of layer widths like (128,), got {self.hidden!r}"
            )
        object.__setattr__(self, "hidden", tuple(checks.count("hidden", n) for n in self.hidden))

    def but(self, **changes: Any) -> Self:
        """A copy with some settings changed. A change that could have no effect is refused."""
        changed = replaced(self, **changes)
        refuse_unused(changed.unused(), changes, self)
        return changed

    def unused(self) -> Needs:
        # The settings that the others leave with nothing to do.
        falls = self.epsilon_start != self.epsilon_end
        return {
            **needing("an epsilon_start that differs from epsilon_end", falls, "exploration"),
            **needing("exploration above 0", self.exploration, "epsilon_start"),
        }

    def unused_on(self, space: Space) -> Needs:
        # Those that this task leaves with nothing to do.
        return needing("images", space.kind == "image", "centre_images")

    def as_dict(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self) if field.init}

    def to_json(self) -> dict[str, Any]:
        return {name: _as_json(value) for name, value in self.as_dict().items()}

    @property
    def outputs_per_action(self) -> int:
        return 1

    def epsilon(self, progress: float) -> float:
        """The exploration rate once this share of training has passed."""
        done = min(progress / self.exploration, 1.0) if self.exploration else 1.0
        return self.epsilon_start + done * (self.epsilon_end - self.epsilon_start)


@dataclass(frozen=True, kw_only=True)
class TorsoSettings(AgentSettings):
    """The layers between an observation and the last hidden layer."""

    convolutions: tuple[tuple[int, int, int], ...] | None = None  # each (channels, size, stride)
    layer_norm: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if (layers := self.convolutions) is None:
            return
        listed = isinstance(layers, tuple | list) and layers
        if not listed or not all(isinstance(one, tuple | list) and len(one) == 3 for one in layers):
            raise TypeError(
                "convolutions must hold (channels, size, stride) for each layer, "
                f"like ((16, 3, 1),), got {layers!r}"
            )
        checked = tuple(tuple(checks.count("convolutions", n) for n in layer) for layer in layers)
        object.__setattr__(self, "convolutions", checked)


@dataclass(frozen=True, kw_only=True)
class NetworkSettings(TorsoSettings):
    """The built-in Q-network, or the reader's own."""

    noisy: bool = False  # noisy layers; set both epsilons to 0 to explore by them alone
    experts: int = 0  # if above 0, a Soft MoE with this many experts is the last hidden layer
    slots: int | None = None  # of each expert; by default, enough in all for one a token
    network: Callable | None = None  # in place of those: your own `make_module(inputs, outputs)`

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.network is None:
            return
        if not callable(self.network):
            raise TypeError(f"network must be a function that makes a module, got {self.network!r}")
        for name in ("hidden", "convolutions", "layer_norm", "dueling", "noisy", "experts"):
            if getattr(self, name) not in (False, getattr(type(self), name)):
                raise ValueError(f"{name} shapes the built-in network: with network=, leave it out")

    def unused(self) -> Needs:
        return {
            **super().unused(),
            **needing("experts", self.experts, "slots"),
            **needing("the built-in network", self.network is None, "layer_norm"),
        }


@dataclass(frozen=True, kw_only=True)
class LossSettings(AgentSettings):
    """How a network's outputs for one action are trained toward a target."""

    loss: str | Callable = "squared"  # or "huber", "c51", "hl_gauss", `my_loss(values, targets)`
    value_range: tuple[float, float] | None = None  # of discounted returns, for "c51", "hl_gauss"
    atoms: int = 51  # or bins, for those two losses
    clip_returns: bool = False  # cut returns off at value_range, where otherwise training stops
    cut_traces: bool = True  # end a return at an action that is not greedy; False is uncorrected

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.loss, type):
            raise TypeError(f"loss must be a function, not a class: try {self.loss.__name__}()")
        if not callable(self.loss):
            checks.choice("loss", self.loss, ("squared", "huber", "c51", "hl_gauss"))
        if self.classifies:
            checks.count("atoms", self.atoms, least=2 if self.loss == "c51" else 8)
            if self.value_range is None:
                raise ValueError(f"loss {self.loss!r} needs value_range=(lowest, highest return)")
        if self.value_range is not None:
            bounds = tuple(checks.number("value_range", bound) for bound in self.value_range)
            if len(bounds) != 2 or bounds[0] >= bounds[1]:
                raise ValueError(f"value_range must be (lowest, highest), got {self.value_range}")
            object.__setattr__(self, "value_range", bounds)

    def unused(self) -> Needs:
        of_bins = "value_range", "atoms", "clip_returns"
        return {
            **super().unused(),
            **needing('loss="c51" or "hl_gauss"', self.classifies, *of_bins),
            **needing('loss="squared", "huber" or your own', not self.classifies, "scale_rewards"),
        }

    @property
    def classifies(self) -> bool:
        return self.loss in ("c51", "hl_gauss")

    @property
    def outputs_per_action(self) -> int:
        return self.atoms if self.classifies else 1


@dataclass(frozen=True, kw_only=True)
class BufferSettings(AgentSettings):
    """A replay buffer, which a run's copies share, and when to learn from it."""

    buffer: int = 50_000
    batch: int = 128
    warmup: int = 1000  # steps before the first update
    update_every: int = 4  # steps between rounds of updates
    updates: int = 1  # in each round
    priority_power: float = 0.5  # the priority exponent
    correction_start: float = 0.4  # the importance weights' exponent, which rises to 1

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("priority_power", "correction_start"):
            checks.fraction(name, getattr(self, name))
        checks.count("buffer", self.buffer, least=self.batch)

    def unused(self) -> Needs:
        return {
            **super().unused(),
            **needing("priority_power above 0", self.priority_power, "correction_start"),
        }

    def correction(self, progress: float) -> float:
        return self.correction_start + progress * (1 - self.correction_start)

    def updates_due(self, step: int) -> int:
        # How many follow the copies' step that brought the count to `step`.
        earlier = max(step - self.envs, self.warmup)
        return max(step // self.update_every - earlier // self.update_every, 0) * self.updates

    def first_update(self) -> int:
        due = (self.warmup // self.update_every + 1) * self.update_every
        return math.ceil(due / self.envs) * self.envs


@dataclass(frozen=True, kw_only=True)
class NStepSettings(BufferSettings, LossSettings):
    """Replaying single steps, each with the rewards of the few that followed it."""

    double: bool = True
    n_step: int = 1
    prioritized: bool = False
    reset_every: int | None = None  # updates between shrink-and-perturb resets
    reset_keep: float = 0.5  # the share that survives a reset, of the layers before the last hidden
    n_step_start: int | None = None  # n at first, and just after a reset
    gamma_start: float | None = None  # gamma at those times, if that is lower
    anneal: int = 1000  # updates over which n and gamma move from those to their usual values

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.fraction("reset_keep", self.reset_keep)
        if self.batch % self.envs:
            raise ValueError(f"envs must divide batch = {self.batch}: each copy gives a share")
        if self.gamma_start is not None:
            checks.number("gamma_start", self.gamma_start, 0, 1 - 1e-9)

    def unused(self) -> Needs:
        first = self.horizon(0)
        return {
            **super().unused(),
            **needing("prioritized=True", self.prioritized, "priority_power", "correction_start"),
            **needing("reset_every", self.reset_every, "reset_keep"),
            **needing("a higher gamma", (self.gamma_start or 0) <= self.gamma, "gamma_start"),
            **needing("n_step_start or gamma_start", first != (self.n_step, self.gamma), "anneal"),
            **needing("n_step above 1", max(self.n_step, first[0]) > 1, "cut_traces"),
        }

    def horizon(self, updates_since_reset: int) -> tuple[int, float]:
        """n and gamma for the next update. n and 1 - gamma fall exponentially, as in BBF."""
        done = min(updates_since_reset / self.anneal, 1.0)
        n = self.n_step
        if self.n_step_start is not None:
            n = round(self.n_step_start * (n / self.n_step_start) ** done)
        gamma = self.gamma
        if self.gamma_start is not None and self.gamma_start < gamma:
            gamma = 1 - (1 - self.gamma_start) * ((1 - gamma) / (1 - self.gamma_start)) ** done
        return n, gamma
