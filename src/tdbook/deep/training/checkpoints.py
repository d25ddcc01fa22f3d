"""Saving training as it goes. Each part names what it must keep in its `STATE`.

A checkpoint is a NumPy archive of arrays, with JSON to say where each belongs. Nothing is pickled.
"""

import contextlib
import json
import time
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from filelock import FileLock, Timeout
from torch import Tensor, nn

from tdbook._core.files import read_text, replacing, write_atomically

FORMAT = 1
SECONDS_BETWEEN = 10
MOST_TIME_SAVING = 0.05


def capture(part: Any) -> Any:
    """A part's state as dictionaries, lists, arrays and numbers."""
    if isinstance(part, nn.Module):
        return {name: capture(tensor) for name, tensor in part.state_dict().items()}
    if isinstance(part, Tensor):
        return part.detach().cpu().numpy()
    if isinstance(part, np.random.Generator):
        return part.bit_generator.state
    if isinstance(part, list):
        return [capture(item) for item in part]
    if hasattr(part, "STATE"):
        return {name: capture(getattr(part, name)) for name in part.STATE}
    return part


def restore(part: Any, saved: Any) -> Any:
    """The part in its saved state. Weights change in place, since other parts hold them too."""
    if isinstance(part, nn.Module):
        part.load_state_dict({name: torch.from_numpy(array) for name, array in saved.items()})
    elif isinstance(part, Tensor):
        return torch.from_numpy(saved).to(part)
    elif isinstance(part, np.random.Generator):
        part.bit_generator.state = saved
    elif isinstance(part, list) and len(part) == len(saved):
        return list(map(restore, part, saved))
    elif hasattr(part, "STATE"):
        for name in part.STATE:
            setattr(part, name, restore(getattr(part, name), saved[name]))
    else:
        return saved
    return part


class Checkpoint:
    """One stack's file. It is due every so many steps, or else by the clock."""

    def __init__(self, path: Path, every: int | None) -> None:
        self.path, self.every = path, every
        self.last_step, self.next_time = 0, time.monotonic() + SECONDS_BETWEEN

    def due(self, step: int) -> bool:
        if self.every:
            return step // self.every > self.last_step // self.every
        return time.monotonic() >= self.next_time

    def write(self, state: dict[str, Any]) -> None:
        started = time.monotonic()
        arrays: dict[str, np.ndarray] = {}

        def place(array: np.ndarray) -> dict[str, str]:
            arrays[name := str(len(arrays))] = array
            return {"array": name}

        layout = json.dumps(state, default=place)
        with replacing(self.path) as partial, partial.open("wb") as file:
            np.savez(file, layout=np.array(layout), **arrays)  # type: ignore[arg-type]
        pause = max(SECONDS_BETWEEN, (time.monotonic() - started) / MOST_TIME_SAVING)
        self.last_step, self.next_time = state["step"], time.monotonic() + pause

    def read(self) -> dict[str, Any] | None:
        if not self.path.exists():
            return None
        try:
            with np.load(self.path) as file:
                state = json.loads(
                    file["layout"].item(),
                    object_hook=lambda node: file[node["array"]] if "array" in node else node,
                )
        except (zipfile.BadZipFile, EOFError, KeyError, ValueError) as error:
            raise ValueError(
                f"the checkpoint {self.path} is damaged ({error}): delete it to begin its runs anew"
            ) from None
        self.last_step = state["step"]
        return state


def _differences(old: Any, new: Any, name: str) -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict) and old.keys() == new.keys():
        for key in old:
            yield from _differences(old[key], new[key], key)
    elif old != new:
        yield f"{name} was {old}, and is now {new}"


@contextlib.contextmanager
def claimed(folder: Path, request: dict[str, Any]) -> Iterator[None]:
    """Hold a checkpoint folder for one request, and refuse if it belongs to another."""
    folder.mkdir(parents=True, exist_ok=True)
    text, path = json.dumps({"format": FORMAT, **request}, indent=1), folder / "training.json"
    with contextlib.ExitStack() as held:
        try:
            held.enter_context(FileLock(folder / "training.lock", timeout=0))
        except Timeout:
            raise RuntimeError(f"another program is training in {folder}") from None
        if not path.exists() or not any(folder.glob("runs-*.npz")):
            write_atomically(path, text)
        elif changes := list(_differences(json.loads(read_text(path)), json.loads(text), "it")):
            raise ValueError(
                f"the checkpoint in {folder} is of other training: {'; '.join(changes)}. "
                f"Name another folder or, if the change does not matter, delete {path.name}"
            )
        for unfinished in folder.glob(".runs-*.partial"):  # left by a program that was killed
            unfinished.unlink()
        try:
            yield
        except KeyboardInterrupt as stop:
            stop.add_note(f"The same call resumes from the last checkpoint in {folder}.")
            raise
