"""Saved results: a NumPy archive of their arrays, with the rest as JSON. Nothing is pickled."""

import json
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from tdbook._core.files import replacing
from tdbook.envs.labels import Labels
from tdbook.envs.mdp import FiniteMDP
from tdbook.envs.physics import cartpole, catch, mountain_car
from tdbook.envs.simulator import Simulator

FORMAT = 1
_SIMULATORS = {simulator.name: simulator for simulator in (cartpole(), catch(), mountain_car())}
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, NotImplementedError)


def _to_json(value: Any) -> Any:
    """A label of the reader's own class is kept by its repr, since a file holds no code."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or type(value) in (bool, int, float, str):
        return value
    if isinstance(value, tuple | list):
        return [_to_json(part) for part in value]
    if isinstance(value, range):
        return {"range": [value.start, value.stop, value.step]}
    if isinstance(value, frozenset):
        return {"set": [_to_json(part) for part in value]}
    if isinstance(value, np.ndarray):
        return {"array": value.tolist()}
    if isinstance(value, Labels):
        return {"labels": [_to_json(value.states), _to_json(value.actions)]}
    return {"repr": repr(value)}


def _from_json(value: Any, by_repr: dict[str, Any]) -> Any:
    if isinstance(value, list):
        return tuple(_from_json(part, by_repr) for part in value)
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    if kind == "range":
        return range(*content)
    if kind == "set":
        return frozenset(_from_json(content, by_repr))
    if kind == "array":
        return np.array(content)
    if kind == "labels":
        return Labels(*_from_json(content, by_repr))
    if content not in by_repr:
        raise ValueError(
            f"these results have the label {content}, and a file holds no code: pass the MDP that "
            "has that label as env="
        )
    return by_repr[content]


def _parts(labels: Iterable[Any]) -> Iterator[Any]:
    for label in labels:
        if isinstance(label, tuple | frozenset):
            yield from _parts(label)
        else:
            yield label


def _env_to_json(env: Any) -> Any:
    if isinstance(env, Simulator) and env.name in _SIMULATORS:
        described = [env.name, int(env.time_limit), float(env.noise)]
        return described if _env_from_json(described) == env else None
    return env if isinstance(env, str) else None


def _env_from_json(described: Any) -> Any:
    if isinstance(described, list):
        name, time_limit, noise = described
        return replace(_SIMULATORS[name], time_limit=time_limit, noise=noise)
    # An id with a colon names a module to import, which a file should not get to choose.
    return None if ":" in (described or "") else described


def write(results: Any, path: Path) -> None:
    parts = {field.name: getattr(results, field.name) for field in fields(results)}
    env = parts.pop("env")
    arrays: Any = {name: part for name, part in parts.items() if isinstance(part, np.ndarray)}
    header = {
        "format": FORMAT,
        "kind": type(results).__name__,
        "env": _env_to_json(env),
        "fields": {name: _to_json(part) for name, part in parts.items() if name not in arrays},
    }
    with replacing(path) as partial, partial.open("wb") as file:
        np.savez(file, tdbook=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)


def _open(path: Path) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    with path.open("rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                arrays = dict(archive)
            header = json.loads(arrays.pop("tdbook").tobytes())
        except (*_DAMAGE, OSError) as error:
            raise ValueError(
                f"{path} is damaged, or does not hold tabular or linear results ({error}). For "
                "deep agents, use deep.load"
            ) from None
    return header, arrays


def read(path: Path, env: Any, kinds: Iterable[type], elsewhere: str) -> Any:
    """Results of one of these kinds. `elsewhere` is the function that opens the others."""
    header, arrays = _open(path)
    if header["format"] > FORMAT:
        raise ValueError(
            f"{path} has format {header['format']}, from a newer tdbook: upgrade to open it"
        )
    kind = next((kind for kind in kinds if kind.__name__ == header["kind"]), None)
    if kind is None:
        raise ValueError(f"{path} holds a {header['kind']}: open it with {elsewhere}")
    labels = (*env.states, *env.actions) if isinstance(env, FiniteMDP) else ()
    by_repr = {repr(part): part for part in _parts(labels)}
    rest = {name: _from_json(part, by_repr) for name, part in header["fields"].items()}
    return kind(**arrays, **rest, env=_env_from_json(header["env"]) if env is None else env)
