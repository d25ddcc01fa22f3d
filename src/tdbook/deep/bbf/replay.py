"""BBF's batches: each step comes with the few that followed it, and screens are shifted."""

from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor

from tdbook._core.streams import uniforms
from tdbook.deep.dqn import TransitionReplay, Transitions
from tdbook.deep.networks.convolutions import is_large_screen


class Future(NamedTuple):
    """Each is (runs, batch, jumps, ...)."""

    actions: Tensor
    observations: Tensor  # that those actions led to
    real: Tensor  # False once the episode has ended


def shift(screens: np.ndarray, offsets: np.ndarray, most: int) -> np.ndarray:
    """Move each of (batch, channels, rows, columns) by its two offsets, repeating the edges."""
    padded = np.pad(screens, [(0, 0), (0, 0), (most, most), (most, most)], mode="edge")
    windows = sliding_window_view(padded, screens.shape[2:], axis=(2, 3))
    return windows[np.arange(len(screens)), :, most - offsets[:, 0], most - offsets[:, 1]]


class ReplayWithFutures(TransitionReplay):
    agent: Any

    def batch(self, starts: np.ndarray, progress: float) -> Transitions:
        batch = super().batch(starts, progress)
        return batch._replace(future=self._future(starts)) if self.agent.prediction else batch

    def observations(self, slots: np.ndarray) -> np.ndarray:
        return self._shifted(super().observations(slots))

    def _future(self, starts: np.ndarray) -> Future:
        window = self.buffer.window(self.rows, starts, self.agent.jumps)
        ahead = np.arange(1, self.agent.jumps + 1)[:, None]
        seen = self.buffer.observations(self.rows, starts[:, None] + ahead).swapaxes(1, 2)
        real = np.logical_and.accumulate(window.real, axis=0)
        tensor = self.learner.tensor
        return Future(
            actions=tensor(np.moveaxis(window.actions, 0, 2)),
            observations=tensor(self._shifted(seen.copy())),
            real=tensor(np.moveaxis(real, 0, 2).copy()),
        )

    def _shifted(self, screens: np.ndarray) -> np.ndarray:
        """On a small screen, one pixel can be the whole difference between two states."""
        most = self.agent.shift
        if not most or not is_large_screen(self.buffer.space):
            return screens
        flat = screens.reshape(-1, *screens.shape[-3:])
        draws = uniforms(self.rngs, 2 * len(flat) // len(self.rngs)).reshape(-1, 2)
        offsets = (draws * (2 * most + 1)).astype(int) - most
        return shift(flat, offsets, most).reshape(screens.shape)
