"""Saving training as it goes, in a folder that holds the request and a file for each stack.

Such a file is a NumPy archive of arrays, with JSON to say where each belongs. Nothing is pickled.
"""

import contextlib
import json
import time
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from tdbook._core.files import read_text, replacing, write_atomically
from tdbook.deep import upgrades

FORMAT = 2
SECONDS_BETWEEN = 10
MOST_TIME_SAVING = 0.05

# These may differ on resuming. A function's name says nothing of whether it is the same.
_FREE = ("steps", "snapshots", "function", "masked", "real_pixels")

Json = dict[str, Any]


class Checkpoint:
    """One stack's file. It is due every so many steps, or else by the clock."""

    def __init__(self, path: Path, every: int | None) -> None:
        self.path = path
        self.every = every
        self.last_step = 0
        self.next_time = time.monotonic() + SECONDS_BETWEEN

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

        layout = json.dumps({"format": FORMAT, **state}, default=place)
        with replacing(self.path) as partial, partial.open("wb") as file:
            np.savez(file, layout=np.array(layout), **arrays)  # type: ignore[arg-type]
        pause = max(SECONDS_BETWEEN, (time.monotonic() - started) / MOST_TIME_SAVING)
        self.last_step = state["step"]
        self.next_time = time.monotonic() + pause

    def read(self, request: Json) -> Json | None:
        """The state, if there is one. `request` is what the folder was last asked to train."""
        if not self.path.exists():
            return None
        state = self.read_as_written()
        self.last_step = state["step"]
        return upgrades.checkpoint_state(state, request)

    def read_as_written(self) -> Json:
        try:
            with np.load(self.path) as file:
                return json.loads(
                    file["layout"].item(),
                    object_hook=lambda node: file[node["array"]] if "array" in node else node,
                )
        except (zipfile.BadZipFile, EOFError, KeyError, ValueError) as error:
            raise ValueError(
                f"the checkpoint {self.path} is damaged ({error}): delete it to begin its runs anew"
            ) from None


def _differences(old: Any, new: Any, name: str) -> Iterator[str]:
    """Among the things that both know of."""
    if isinstance(old, dict) and isinstance(new, dict):
        if name == "agents" and len(old) != len(new):
            yield f"there were {len(old)} agents, and now there are {len(new)}"
        elif name == "optimizer" and old != new:
            yield f"optimizer was {old}, and is now {new}"
        else:
            for key in new:
                if key in old and key not in _FREE:
                    yield from _differences(old[key], new[key], key)
    elif old != new:
        yield f"{name} was {old}, and is now {new}"


def _write_request(path: Path, request: Json) -> None:
    write_atomically(path, json.dumps(request | {"format": FORMAT}, indent=1))


def _earlier_request(path: Path) -> Json | None:
    if not path.exists():  # each stack's file holds a copy
        stack = Checkpoint(min(path.parent.glob("runs-*.npz")), None).read_as_written()
        return stack.get("request")
    try:
        request = upgrades.checkpoint_request(json.loads(read_text(path)))
        _ = request["steps"], request["snapshots"], request["env"], request["space"]["real_pixels"]
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(
            f"{path} is damaged ({error!r}). Delete the file, and call again"
        ) from None
    if request["format"] > FORMAT:
        raise ValueError(f"{path} is from a newer tdbook: upgrade to resume it")
    return request


def _require_same(folder: Path, earlier: Json, request: Json) -> None:
    compared = dict(request)
    for name in ("env", "the environment's id"):
        if None in (earlier.get(name), request[name]):  # it is code, so the caller's word stands
            del compared[name]
    if earlier.get("runs") != request["runs"]:  # which is the cause of any other size of stack
        del compared["stack"]
    changes = list(_differences(earlier, json.loads(json.dumps(compared)), "it"))
    if request["steps"] < earlier["steps"]:
        changes.append(f"steps was {earlier['steps']}, and can only be raised")
    if changes:
        raise ValueError(
            f"the checkpoint in {folder} is of other training: {'; '.join(changes)}. Pass the "
            "earlier values to resume it, or name another folder"
        )


@contextlib.contextmanager
def claimed(folder: Path, request: Json, resume: bool) -> Iterator[Json]:
    """Hold a folder for a request. Gives the request under which its files were written."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "training.json"
    with contextlib.ExitStack() as held:
        try:
            held.enter_context(FileLock(folder / "training.lock", timeout=0))
        except Timeout:
            raise RuntimeError(f"another program is training in {folder}") from None
        earlier = None
        if not any(folder.glob("runs-*.npz")):
            _write_request(path, request)
        elif not resume:
            raise FileExistsError(
                f"{folder} already holds a training. Pass resume=True to go on with it, if the "
                "environment and your code are as they were, or name another folder"
            )
        elif earlier := _earlier_request(path):
            _require_same(folder, earlier, request)
        for unfinished in folder.glob(".runs-*.partial"):  # left by a program that was killed
            unfinished.unlink()
        try:
            yield earlier or request
        except KeyboardInterrupt as stop:
            stop.add_note(f"With resume=True, the call goes on from the checkpoint in {folder}.")
            raise
        # Only now, so that a refusal changes nothing.
        _write_request(path, (earlier or request) | {"steps": request["steps"]})
