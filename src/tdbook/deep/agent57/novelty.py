"""The intrinsic reward of Never Give Up (Badia et al., 2020): new in this episode, and in life."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from tdbook.deep.agent57.recurrent import Torso
from tdbook.deep.agent57.settings import SequenceSettings
from tdbook.deep.networks.base import Network
from tdbook.deep.networks.layers import Dense, Linear
from tdbook.deep.randomness import Draws

EMBEDDING = 8  # numbers
NEIGHBOURS = 10
KERNEL_WIDTH = 0.0001
SAME_PLACE = 0.15  # the paper's 0.008 needs an embedding that has trained for far longer
SOFTENING = 0.1
MOST_SCALING = 5.0
FADING = 0.99  # of running statistics at each step, or an untrained network's would rule them
REMEMBERED = 2000  # of an episode's latest steps


def episodic_novelty(distances: np.ndarray) -> np.ndarray:
    """From squared distances to the nearest embeddings of this episode, over their usual size."""
    likeness = KERNEL_WIDTH / (np.maximum(distances - SAME_PLACE, 0) + KERNEL_WIDTH)
    visits = likeness.sum(axis=-1)
    return SOFTENING / (np.sqrt(visits) + SOFTENING)


def lifelong_novelty(errors: np.ndarray, mean: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """From the errors of a network that learns to copy a random one (Burda et al., 2019)."""
    return np.clip(1 + (errors - mean) / spread, 1, MOST_SCALING)


class Embedding(nn.Module):
    """From an observation to a few numbers."""

    def __init__(self, draws: Draws, settings: SequenceSettings, owner: Network) -> None:
        super().__init__()
        self.torso = Torso(draws, settings, owner.space, owner.inputs)
        self.output = Linear(draws, self.torso.width, EMBEDDING)

    def forward(self, observations: Tensor, owner: Network) -> Tensor:
        return self.output.forward(self.torso.forward(observations, owner))


class NoveltyNetworks(nn.Module):
    def __init__(self, draws: Draws, settings: SequenceSettings, owner: Network) -> None:
        super().__init__()
        self.embedding = Embedding(draws, settings, owner)
        self.random = Embedding(draws, settings, owner)
        self.copier = Embedding(draws, settings, owner)
        self.random.requires_grad_(False)
        self.compare = Dense(Linear(draws, 2 * EMBEDDING, settings.hidden[-1]))
        self.guess = Linear(draws, settings.hidden[-1], owner.space.n_actions)

    def copying_errors(self, seen: Tensor, owner: Network) -> Tensor:
        gaps = self.copier.forward(seen, owner) - self.random.forward(seen, owner)
        return gaps.square().mean(dim=2)

    def losses(self, before: Tensor, actions: Tensor, after: Tensor, owner: Network) -> Tensor:
        """For each step: how badly the embeddings tell its action, plus the copier's error."""
        pair = torch.cat([self.embedding.forward(seen, owner) for seen in (before, after)], dim=2)
        logits = self.guess.forward(self.compare.forward(pair))
        guessing = functional.cross_entropy(logits.movedim(2, 1), actions, reduction="none")
        return guessing + self.copying_errors(after, owner)


class Moments:
    """Each run's mean and spread of the finite numbers that it has lately been shown."""

    STATE = ("sums",)

    def __init__(self, runs: int) -> None:
        self.sums = np.zeros((3, runs, 1))

    def track(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        finite = np.isfinite(x := x.reshape(len(x), -1).astype(float))
        x = np.where(finite, x, 0)
        self.sums = FADING * self.sums + np.sum([finite, x, x * x], axis=2, keepdims=True)
        mean, square = self.sums[1:] / np.maximum(self.sums[0], 1e-12)
        return mean, np.sqrt(np.maximum(square - mean**2, 0))


class Curiosity:
    """Pays each copy for what it has just seen. Arrays are (runs, envs, ...)."""

    STATE = ("embeddings", "counts", "distances", "errors")

    def __init__(self, networks: NoveltyNetworks, owner: Network, runs: int, envs: int) -> None:
        self.networks = networks
        self.owner = owner
        self.embeddings = np.zeros((runs, envs, NEIGHBOURS, EMBEDDING), np.float32)
        self.counts = np.zeros((runs, envs), np.int64)
        self.distances = Moments(runs)
        self.errors = Moments(runs)

    @torch.no_grad()
    def rewards(self, seen: Tensor) -> np.ndarray:
        here = self.networks.embedding.forward(seen, self.owner).cpu().numpy()
        errors = self.networks.copying_errors(seen, self.owner).cpu().numpy()
        nearest = self._nearest(here)
        self._remember(here)
        usual = self.distances.track(nearest)[0]
        mean, spread = self.errors.track(errors)
        episodic = episodic_novelty(nearest / (usual[..., None] + 1e-12))
        return episodic * lifelong_novelty(errors, mean, spread + 1e-12)

    def forget(self, ended: np.ndarray) -> None:
        self.counts[ended.reshape(self.counts.shape)] = 0

    def _nearest(self, here: np.ndarray) -> np.ndarray:
        kept = self.embeddings[:, :, : max(int(self.counts.max()), NEIGHBOURS)]
        gaps = kept - here[:, :, None]
        distances = np.einsum("...i,...i", gaps, gaps)
        distances[np.arange(kept.shape[2]) >= self.counts[..., None]] = np.inf
        return np.sort(distances, axis=2)[..., :NEIGHBOURS]

    def _remember(self, here: np.ndarray) -> None:
        room = self.embeddings.shape[2]
        if room <= self.counts.max() and room < REMEMBERED:
            more = min(room, REMEMBERED - room)
            self.embeddings = np.pad(self.embeddings, [(0, 0), (0, 0), (0, more), (0, 0)])
        self.embeddings[*np.indices(self.counts.shape), self.counts % REMEMBERED] = here
        self.counts += 1
