"""Saved agents: arrays in a safetensors file, with JSON in its header. Nothing is pickled."""

import json
import zipfile
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import safetensors
import safetensors.numpy

from tdbook import envs
from tdbook._core.files import write_atomically
from tdbook.deep import upgrades
from tdbook.deep.agent57.agent import Agent57
from tdbook.deep.agents import DeepAgent
from tdbook.deep.bbf.agent import BBF
from tdbook.deep.dqn import DQN
from tdbook.deep.history import History
from tdbook.deep.meme.agent import MEME
from tdbook.deep.optimizers import Optimizer
from tdbook.deep.pqn import PQN
from tdbook.deep.settings import build
from tdbook.deep.tasks.problems import Problem
from tdbook.deep.tasks.spaces import Space
from tdbook.envs.simulator import Simulator

FORMAT = 3
AGENTS: dict[str, type[DeepAgent]] = {a.__name__: a for a in (DQN, PQN, Agent57, MEME, BBF)}
_SIMULATORS = {
    "cartpole": envs.cartpole(),
    "mountain_car": envs.mountain_car(),
    "catch": envs.catch(),
}


@dataclass(repr=False)
class Saved:
    env: Problem | None
    space: Space
    settings: DeepAgent
    steps: int
    seed: int
    updates: int
    history: History
    weights: dict[int, dict[str, np.ndarray]]  # by the step at which they were kept
    earlier_steps: int = 0  # of the training that this one went on from


def _is_built_in(env: Problem | None) -> bool:
    """Whether its name, time limit and noise say all about it."""
    if not isinstance(env, Simulator) or env.name not in _SIMULATORS:
        return False
    return env == replace(_SIMULATORS[env.name], time_limit=env.time_limit, noise=env.noise)


def write(saved: Saved, path: Path) -> None:
    env: Any = saved.env
    kind = type(saved.settings)
    header = {
        "format": FORMAT,
        "kind": kind.__name__,
        "subclass": kind not in AGENTS.values(),
        "settings": saved.settings.to_json(),
        "space": asdict(saved.space),
        "counts": [saved.steps, saved.seed, saved.updates],
        "earlier_steps": saved.earlier_steps,
        "gymnasium": env if isinstance(env, str) else None,
        "simulator": [env.name, env.time_limit] if _is_built_in(env) else None,
        "noise": env.noise if _is_built_in(env) else 0.0,
    }
    arrays = {f"history/{name}": array for name, array in asdict(saved.history).items()}
    for step, weights in saved.weights.items():
        arrays |= {f"{step}/{name}": np.ascontiguousarray(a) for name, a in weights.items()}
    text = json.dumps(header, default=lambda number: number.item())  # for NumPy's numbers
    write_atomically(path, safetensors.numpy.save(arrays, {"tdbook": text}))


def _saved_env(header: dict) -> Problem | None:
    if header["simulator"] and header["simulator"][0] in _SIMULATORS:
        name, time_limit = header["simulator"]
        return replace(_SIMULATORS[name], time_limit=time_limit, noise=header["noise"])
    # An id with a colon names a module to import, which a file should not get to choose.
    return None if ":" in (header["gymnasium"] or "") else header["gymnasium"]


def _unsaved_loss(*_: Any) -> NoReturn:
    raise ValueError("a file cannot hold your loss function: pass it to deep.load as loss=")


def _class_of(header: dict, path: Path, kind: Any) -> type[DeepAgent]:
    name = header["kind"]
    if kind is None and not header["subclass"]:
        return AGENTS[name]
    if not (isinstance(kind, type) and issubclass(kind, DeepAgent) and kind.__name__ == name):
        raise ValueError(
            f"the agents in {path} are of the class {name}, and a file holds no code: "
            f"pass kind={name}"
        )
    return kind


def _settings(header: dict, path: Path, kind: Any, functions: dict[str, Any]) -> DeepAgent:
    kind = _class_of(header, path, kind)
    saved = header["settings"]
    values = {field.name: saved[field.name] for field in fields(kind) if field.name in saved}
    values = {name: tuple(v) if isinstance(v, list) else v for name, v in values.items()}
    values["optimizer"] = Optimizer(**saved["optimizer"])
    coded = {k: v["function"] for k, v in values.items() if isinstance(v, dict) and "function" in v}
    given = {name: function for name, function in functions.items() if function is not None}
    if spare := given.keys() - coded.keys():
        raise ValueError(f"the agents in {path} have no {min(spare)} of their own: leave it out")
    for name, function in coded.items():
        if name not in given and name != "loss":
            raise ValueError(
                f"the agents in {path} have their own {name}, {function}, and a file holds no "
                f"code: pass it as {name}="
            )
        values[name] = given.get(name, _unsaved_loss)
    return build(kind, values)


def read(path: Path, kind: Any, functions: dict[str, Any]) -> Saved:
    if path.is_dir() or zipfile.is_zipfile(path):
        raise ValueError(
            f"{path} does not hold saved agents. For a checkpoint, repeat the call to deep.train "
            "with resume=True. For a table or tiles, use tabular.load or linear.load"
        )
    try:
        with safetensors.safe_open(path, "np") as file:
            header = json.loads((file.metadata() or {})["tdbook"])
            arrays = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118 (not a dict)
        header, arrays = upgrades.saved_agents(header, arrays)
    except (safetensors.SafetensorError, KeyError, ValueError) as error:
        raise ValueError(f"{path} is damaged, or does not hold saved agents ({error})") from None
    if header["format"] > FORMAT:
        raise ValueError(
            f"{path} has format {header['format']}, from a newer tdbook: upgrade to open it"
        )
    groups: dict[str, dict] = {}
    for key, array in arrays.items():
        group, name = key.split("/")
        groups.setdefault(group, {})[name] = array
    steps, seed, updates = header["counts"]
    return Saved(
        env=_saved_env(header),
        space=Space(**{**header["space"], "shape": tuple(header["space"]["shape"])}),
        settings=_settings(header, path, kind, functions),
        steps=steps,
        seed=seed,
        updates=updates,
        history=History(**groups.pop("history")),
        weights={int(step): groups[step] for step in sorted(groups, key=int)},
        earlier_steps=header["earlier_steps"],
    )
