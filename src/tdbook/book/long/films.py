"""One greedy episode of a trained agent, kept so that readers can watch it."""

import zipfile
from pathlib import Path

import numpy as np

from tdbook import deep
from tdbook._core.files import replacing

LONGEST = 900  # steps: a minute of Atari


def record(agents: deep.Agents) -> np.ndarray:
    """The start of the first run's first episode, as (steps, rows, columns) of bytes."""
    seen = agents.watch(run=0, epsilon=0)[:LONGEST]
    if agents.space.frames > 1:
        return seen[:, -1].astype(np.uint8)
    kinds = np.arange(1, seen.shape[-1] + 1)  # a channel for each kind of object, as in MinAtar
    return ((seen > 0) * kinds).max(axis=-1).astype(np.uint8)


def write(path: Path, screens: np.ndarray) -> None:
    with replacing(path) as partial, partial.open("wb") as file:
        np.savez_compressed(file, screens=screens)


def read(path: Path) -> np.ndarray:
    try:
        with np.load(path) as archive:
            return archive["screens"]
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise ValueError(
            f"{path} is damaged ({error!r}): restore it, or delete it and run `make long`"
        ) from None
