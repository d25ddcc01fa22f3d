"""Earlier releases' files, brought to today's form as they are read. No other module knows them."""

import re
from typing import Any

import numpy as np

Json = dict[str, Any]
_RENAMED_IDS = {"Taxi-v3": "Taxi-v4"}  # by Gymnasium 1.3, and the same problem


def settings(old: Json) -> Json:
    """Settings from before version 0.3, with the later ones at the values that they then had."""
    if "optimizer" in old or "gamma" not in old:  # today's, or those of another library's agent
        return old
    new = {"optimizer": {"name": "Adam"}, "scale_rewards": False}
    new |= {"cut_traces": False, "clip_returns": True, "target_epsilon": 0.01} | old
    if old["experts"] and "slots" not in old:
        new["slots"] = 1
    for name, value in new.items():
        if isinstance(value, dict) and "function" in value:
            new[name] = {"function": _without_digest(value["function"])}
    return new


def _without_digest(name: str) -> str:
    return re.sub(r" \([0-9a-f]{8}\)$", "", name)


def saved_agents(header: Json, arrays: dict[str, np.ndarray]) -> tuple[Json, dict[str, np.ndarray]]:
    """From format 1 or 2. What a space or a history then lacked has a default."""
    if header["format"] >= 3:
        return header, arrays
    header = {"noise": 0.0, "subclass": False, "earlier_steps": 0} | header
    header["settings"] = settings(header["settings"])
    header["gymnasium"] = _RENAMED_IDS.get(header["gymnasium"], header["gymnasium"])
    renamed = {
        name.replace("standardize.moments", "standardize._extra_state"): array
        for name, array in arrays.items()
    }
    return header, renamed


def checkpoint_request(request: Json) -> Json:
    """From format 1, which named no agent's class and took a digest of the reader's code."""
    if request["format"] >= 2:
        return request
    env = str(_RENAMED_IDS.get(request["env"], request["env"]))
    agents = {name: settings(old) for name, old in request["agents"].items()}
    return request | {
        "env": env if env == _without_digest(env) else None,
        "space": request["space"] | {"real_pixels": False},
        "agents": agents,
    }


def checkpoint_state(state: Json, request: Json) -> Json:
    """One stack's state from format 1, given the request that it was trained under."""
    if "format" in state:
        return state
    steps = request["steps"]
    due = sorted({*request["snapshots"], steps})
    new = state | {
        "steps": steps,
        "snapshots": dict(zip(map(str, due), state["kept"], strict=False)),
    }
    new["reward_scale"] = {"sizes": state["exploration"].get("sizes")}
    experience = state["experience"]
    if replay := experience.get("replay"):
        new["experience"] = experience | {
            "buffer": replay,
            "rngs": replay["rngs"],
            "extras": experience.get("notes"),
            "priorities": _priorities(experience),
        }
    else:
        rollout = [step | {"task_reward": None} for step in experience["rollout"]]
        new["experience"] = experience | {"rollout": rollout}
    return new


def _priorities(experience: Json) -> Json | None:
    replay = experience["replay"]
    owner = experience if "trees" in experience else replay
    if (trees := owner["trees"]) is None:
        return None
    rows = len(replay["written"])
    items_a_row = experience.get("memories", replay["filled"]).shape[1]
    leaves = trees[:, trees.shape[1] // 2 :][:, : rows // len(trees) * items_a_row]
    return {
        "leaves": leaves.reshape(rows, -1),
        "top": owner["top"],
        "followed": replay["written"].copy(),
    }
