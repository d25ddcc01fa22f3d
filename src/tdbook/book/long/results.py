"""The file that keeps a piece's result, and whether that result still stands."""

import json
import subprocess
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np

from tdbook._core.files import read_text, write_atomically
from tdbook._core.fingerprints import LIBRARY, package_version
from tdbook.book.long.curves import Curves
from tdbook.book.long.pieces import Piece
from tdbook.deep import upgrades
from tdbook.deep.agents import DeepAgent

FORMAT = 1
PACKAGES = ("torch", "gymnasium", "ale-py", "minatar", "stable-baselines3")
PROBE_TOLERANCE = 1e-5

Result = dict[str, Any]


def _circumstances() -> dict[str, Any]:
    from cpuinfo import get_cpu_info  # it starts a program, so every reader of results would rerun

    git = ["git", "-C", str(LIBRARY)]
    commit, edits = (
        subprocess.run([*git, *words], capture_output=True, text=True).stdout.strip()
        for words in (["rev-parse", "--short", "HEAD"], ["status", "--porcelain", "."])
    )
    processor = get_cpu_info()
    kind = [f"{part} {processor[part]}" for part in ("family", "model") if part in processor]
    return {
        "commit": (commit or f"tdbook {package_version('tdbook')}") + " with edits" * bool(edits),
        "processor": ", ".join([processor.get("brand_raw", "unknown"), *kind]),
        "date": date.today().isoformat(),
        "versions": {name: package_version(name) for name in PACKAGES},
    }


def make(piece: Piece) -> tuple[Result, np.ndarray | None]:
    screen = piece.screen()
    result = {"format": FORMAT, "request": piece.request(), "made": _circumstances()}
    result |= {"screen": screen, "probe": (probe := piece.probe(screen))}
    curves, film = piece.train(probe)
    for name, array in curves._asdict().items():
        result[name] = [[float(f"{x:.7g}") for x in run] for run in array]
    return result, film


def write(path: Path, result: Result) -> None:
    lines = (f" {json.dumps(key)}: {json.dumps(value)}" for key, value in result.items())
    write_atomically(path, "{\n" + ",\n".join(lines) + "\n}\n")


def read(path: Path) -> Result:
    try:
        result = json.loads(read_text(path))
        newer = result["format"] > FORMAT
        if not newer:
            result["request"]["settings"] = upgrades.settings(result["request"]["settings"])
            _ = result["made"]["commit"], result["made"]["processor"]
            if not np.isfinite(curves_of(result)).all():
                raise ValueError("a curve lacks a number")
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(
            f"{path} is damaged ({error!r}): restore it, or delete it and run `make long`"
        ) from None
    if newer:
        raise ValueError(f"{path} has format {result['format']}: upgrade tdbook to read it")
    return result


def curves_of(result: Result) -> Curves:
    return Curves(*np.array([result[name] for name in Curves._fields], float))


def why_outdated(piece: Piece, result: Result) -> str:
    """Empty if running the piece again would follow the same settings and rules."""
    old = dict(result["request"])
    new = json.loads(json.dumps(piece.request()))
    old_settings = old.pop("settings")
    new_settings = new.pop("settings")
    unused = piece.agent.unused() if isinstance(piece.agent, DeepAgent) else {}
    for name in sorted(new_settings.keys() - unused.keys()):
        default = getattr(type(piece.agent), name, None)  # for one that was added since
        old[name] = old_settings[name] if name in old_settings else json.loads(json.dumps(default))
        new[name] = new_settings[name]
    if changed := [name for name in new if old.get(name) != new[name]]:
        return "; ".join(f"{name} was {old.get(name)}, and is now {new[name]}" for name in changed)
    was = result.get("probe", [])
    now = piece.probe(result.get("screen"))
    if len(was) != len(now) or not np.allclose(now, was, PROBE_TOLERANCE, 0):
        return f"a rule of the agent has changed, since its probe gave {was} and now gives {now}"
    return ""
