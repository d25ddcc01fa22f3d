"""Random tensors for stacked runs, where each run draws from its own stream."""

import numpy as np
import torch

from tdbook._core.streams import streams, uniforms

WEIGHTS, NOISE, ACTIONS, SAMPLES, ENVIRONMENT, EVALUATION, TEST_ACTIONS = range(7)


def streams_of(seed: int, runs: range, purpose: int, each: int = 1) -> np.ndarray:
    """`each` streams for every one of these runs, as (runs * each, 1)."""
    return streams(seed, runs.stop * each, purpose)[runs.start * each :].copy()


def draw_actions(weights: np.ndarray, rngs: np.ndarray) -> np.ndarray:
    """An action for each row, with chances in proportion to its weights."""
    running = weights.cumsum(axis=1)
    return (running > uniforms(rngs, 1) * running[:, -1:]).argmax(axis=1)


class Draws:
    STATE = ("generators",)

    def __init__(self, seed: int, runs: range, purpose: int) -> None:
        self.generators = [np.random.default_rng(word) for word in streams_of(seed, runs, purpose)]

    def __len__(self) -> int:
        return len(self.generators)

    def seeds(self) -> list[int]:
        return [int(rng.integers(2**63)) for rng in self.generators]

    def uniform(self, bound: float, *shape: int) -> torch.Tensor:
        draws = [rng.uniform(-bound, bound, shape).astype(np.float32) for rng in self.generators]
        return torch.from_numpy(np.stack(draws))

    def among(self, values: np.ndarray, n: int) -> torch.Tensor:
        """n draws for each run from 2 ** 16 values. A word of a stream makes four."""
        words = np.stack([rng.bit_generator.random_raw(-(-n // 4)) for rng in self.generators])
        return torch.from_numpy(values.take(words.view(np.uint16)[:, :n]))


class Noise:
    """Noisy layers' factors, sign(x) sqrt|x| of normal draws. Drawn in blocks, used once each."""

    BLOCK = 16_384
    STATE = ("draws", "block", "used")

    def __init__(self, draws: Draws, like: torch.Tensor) -> None:
        self.draws = draws
        self.like = like
        self.block = like.new_empty(0, 0, 0)
        self.used = 0
        # Drawing among the normal's quantiles is four times as quick as drawing from it.
        x = torch.special.ndtri((torch.arange(2**16, dtype=torch.float64) + 0.5) / 2**16)
        self.factors = (x.sign() * x.abs().sqrt()).float().numpy()

    def take(self, n: int) -> torch.Tensor:
        """Fresh factors, (runs, 1, n)."""
        if self.used + n > self.block.shape[2]:
            drawn = self.draws.among(self.factors, max(n, self.BLOCK))
            self.block = drawn.to(self.like)[:, None]
            self.used = 0
        self.used += n
        return self.block.narrow(2, self.used - n, n)
