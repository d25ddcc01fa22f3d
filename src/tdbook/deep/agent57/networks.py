"""A family of policies, one for each arm, and Agent57's way of holding it."""

import numpy as np
import torch
from torch import Tensor, nn

from tdbook.deep.agent57.novelty import NoveltyNetworks
from tdbook.deep.agent57.recurrent import Core, Head, Inputs
from tdbook.deep.agent57.returns import unscale
from tdbook.deep.agent57.settings import SequenceSettings
from tdbook.deep.networks.base import Network
from tdbook.deep.policies import PolicyOutput
from tdbook.deep.randomness import Draws
from tdbook.deep.tasks.spaces import Space


class PolicyFamily(Network):
    """A memory is (runs, batch, memory_size)."""

    betas: Tensor
    gammas: Tensor
    favourite: Tensor  # each run's arm with the best returns of late, which plays after training
    shares: Tensor  # of each run's latest episodes, by arm
    unit: Tensor  # of each run's real rewards
    memory_size: int

    def __init__(self, draws: Draws, settings: SequenceSettings, space: Space) -> None:
        super().__init__(len(draws), space, settings)
        for name in ("betas", "gammas"):
            self.register_buffer(name, torch.tensor(getattr(settings, name)), persistent=False)
        self.register_buffer("favourite", torch.zeros(len(draws), dtype=torch.int64))
        self.register_buffer("shares", torch.zeros(len(draws), len(settings.betas)))
        self.unit = torch.ones(len(draws), 1, 1)  # which stays 1 unless rewards are scaled
        self.novelty = NoveltyNetworks(draws, settings, self) if any(settings.betas) else None

    def unroll(self, inputs: Inputs, memory: Tensor) -> tuple[Tensor, Tensor]:
        """Outputs of (runs, time, batch, ..., actions), and the memory after the last step."""
        raise NotImplementedError

    def read(self, outputs: Tensor, arms: Tensor) -> tuple[Tensor, Tensor]:
        """These arms' action values, and their preferences among the actions."""
        raise NotImplementedError

    def blank_memory(self, runs: int, batch: int) -> Tensor:
        return self.betas.new_zeros(runs, batch, self.memory_size)

    @torch.no_grad()
    def step(
        self, seen: Tensor, previous: np.ndarray, arms: np.ndarray, memory: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Values, preferences and the next memory, for one step of each of (runs, batch)."""
        indices = torch.from_numpy(np.stack([previous, arms])).to(seen.device)
        inputs = Inputs(seen[:, None], *indices.view(2, len(seen), 1, -1))
        outputs, memory = self.unroll(inputs, memory)
        values, preferences = self.read(outputs, inputs.arms)
        return values[:, 0] * self.unit, preferences[:, 0], memory


class Agent57Network(PolicyFamily):
    """One network for the real rewards, and one for the intrinsic. Both are told the arm."""

    def __init__(self, draws: Draws, settings: SequenceSettings, space: Space) -> None:
        super().__init__(draws, settings, space)
        arms = len(settings.betas)
        kinds = range(2 if self.novelty else 1)
        cores = [Core(draws, settings, self, arms) for _ in kinds]
        sizes = cores[0].width, settings.hidden[-1], 1, space.n_actions, settings.dueling
        self.cores = nn.ModuleList(cores)
        self.heads = nn.ModuleList(Head(draws, *sizes) for _ in kinds)
        self.memory_size = sum(core.memory_size for core in cores)

    def unroll(self, inputs: Inputs, memory: Tensor) -> tuple[Tensor, Tensor]:
        """Outputs are (runs, time, batch, kinds of reward, actions), and rescaled."""
        outputs = []
        memories = list(memory.tensor_split(len(self.cores), dim=2))
        for kind, (core, head) in enumerate(zip(self.cores, self.heads, strict=True)):
            features, memories[kind] = core.forward(inputs, memories[kind], self)
            outputs.append(head.forward(features))
        by_step = torch.cat(outputs, dim=2).unflatten(1, inputs.arms.shape[1:])
        return by_step, torch.cat(memories, dim=2)

    def mixture(self, arms: Tensor) -> Tensor:
        """The weight of each kind of reward, on a last axis: 1, and the arm's beta."""
        betas = self.betas[arms]
        return torch.stack([torch.ones_like(betas), betas][: len(self.cores)], dim=-1)

    def read(self, outputs: Tensor, arms: Tensor) -> tuple[Tensor, Tensor]:
        values = unscale(outputs)
        return values[..., 0, :], (self.mixture(arms)[..., None] * values).sum(dim=-2)


class BestArmPolicy:
    """A trained family plays the arm whose recent returns were best."""

    def __init__(self, family: PolicyFamily) -> None:
        self.family = family
        self.recurrent = family.memory_size > 0
        self.memory: Tensor | None = None

    def forward(self, by_run: np.ndarray) -> PolicyOutput:
        runs, copies = by_run.shape[:2]
        if self.memory is None:
            self.memory = self.family.blank_memory(runs, copies)
            self.previous = np.full(runs * copies, -1)
        seen = torch.from_numpy(by_run).float()
        arms = self.family.favourite.numpy().repeat(copies)
        values, preferences, self.memory = self.family.step(seen, self.previous, arms, self.memory)
        return PolicyOutput(values.numpy(), preferences.numpy())

    def observe(self, actions: np.ndarray, ended: np.ndarray) -> None:
        self.previous = np.where(ended, -1, actions)
