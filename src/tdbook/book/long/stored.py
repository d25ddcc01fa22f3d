"""A long study as a notebook sees it."""

import os
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from tdbook._core.fingerprints import BOOK
from tdbook._core.workers import spread
from tdbook.book.long import films, results
from tdbook.book.long.curves import Curves
from tdbook.book.long.peer import StableBaselines
from tdbook.book.long.pieces import Piece
from tdbook.book.recording import ledger, slug
from tdbook.deep.agents import DeepAgent
from tdbook.deep.tasks.problems import BuiltIn
from tdbook.tuning import TUNING_SEED

_READ: dict[Path, results.Result] = {}


def _book() -> Path:
    """The book that this notebook is in, or for a downloaded one, the library's own."""
    here = Path.cwd()
    return next((f for f in (here, *here.parents) if (f / "_quarto.yml").is_file()), BOOK)


def _folder(name: str) -> Path:
    return _book() / "data" / "long" / name


def _path(name: str, task: str, label: str, seed: int) -> Path:
    return _folder(name) / f"{slug(task)}.{slug(label)}.{seed}.json"


def _make(job: tuple[Path, Piece]) -> tuple[Path, results.Result, np.ndarray | None]:
    try:
        result, film = results.make(job[1])
    except Exception as error:
        error.add_note(f"while making {job[0].name}")
        raise
    shutil.rmtree(job[1].checkpoint, ignore_errors=True)
    return job[0], result, film


def _is_due(path: Path, piece: Piece) -> bool:
    missing = any(file and not file.exists() for file in (path, piece.film))
    return missing or bool(results.why_outdated(piece, results.read(path)))


def _bring_up_to_date(name: str, pieces: Mapping[Path, Piece]) -> None:
    due = [(path, piece) for path, piece in pieces.items() if _is_due(path, piece)]
    print(f"{name}: {len(due)} of {len(pieces)} pieces to run", flush=True)
    for path, result, film in spread(_make, due, show=False, in_order=False):
        path.with_suffix(".npz").unlink(missing_ok=True)  # it would show the earlier agent
        if film is not None:
            films.write(path.with_suffix(".npz"), film)
        results.write(path, result)
        print(f"wrote {path.relative_to(_book()).as_posix()}", flush=True)


def _read(name: str, path: Path, piece: Piece) -> Curves:
    shown = path.relative_to(_book()).as_posix()
    if not path.exists():
        raise FileNotFoundError(f"there is no stored result {shown}: `make long` makes it")
    result = _READ[path] = results.read(path)
    if reason := results.why_outdated(piece, result):
        print(f"{shown} is out of date: {reason}. `make long` makes it again.")
    ledger.fact(f"stored.{name}.{path.stem}.is_up_to_date", not reason)
    return results.curves_of(result)


def stored_study(
    name: str,
    tasks: Mapping[str, str | BuiltIn],
    agents: Mapping[str, DeepAgent | StableBaselines],
    *,
    steps: int,
    runs: int,
    seeds: tuple[int, ...] = (0,),
    episodes: int = 20,
    filmed: bool = False,
) -> dict[str, dict[str, Curves]]:
    """Curves by agent and then task, as `make long` stored them in data/long/NAME/.

    Each seed is one piece of work, which trains `runs` runs together. The check fails if an
    agent's settings or rules are no longer those that made its result. If the games are
    `filmed`, each agent's last seed also keeps an episode, for `stored_film`.
    """
    if not seeds or len(set(seeds)) < len(seeds):
        raise ValueError(f"seeds must hold at least one seed, and none twice; got {seeds}")
    pieces = {}
    paths = {}
    for label, agent in agents.items():
        for task, env in tasks.items():
            for seed in seeds:
                paths[label, task, seed] = path = _path(name, task, label, seed)
                scratch = _book() / "_build" / "long" / f"{name}.{path.stem}"
                keeps = filmed and seed == seeds[-1] and isinstance(agent, DeepAgent)
                film = path.with_suffix(".npz") if keeps else None
                pieces[path] = Piece(env, agent, steps, seed, runs, episodes, scratch, film)
    if len(pieces) < len(paths):
        raise ValueError(f"in the study {name}, two labels differ only in case or punctuation")
    if "TDBOOK_LONG" in os.environ:
        _bring_up_to_date(name, pieces)
    found = {path: _read(name, path, piece) for path, piece in pieces.items()}
    return {
        label: {
            task: Curves(*np.concatenate([found[paths[label, task, s]] for s in seeds], axis=1))
            for task in tasks
        }
        for label in agents
    }


def at_best_rates(
    name: str,
    task: Mapping[str, str | BuiltIn],
    agents: Mapping[str, DeepAgent],
    rates: Sequence[float],
    *,
    steps: int,
) -> dict[str, DeepAgent]:
    """Each agent at the learning rate that ends best in a stored trial of two runs.

    The trial's seed is 1000, which results should avoid. Several tasks' scores are averaged.
    """
    if not rates:
        raise ValueError("rates must hold at least one learning rate to try")
    grid = {f"{k} {rate}": a.but(learning_rate=rate) for k, a in agents.items() for rate in rates}
    tried = stored_study(name, task, grid, steps=steps, runs=2, seeds=(TUNING_SEED,))
    late = {k: np.mean([c.scores[:, -3:] for c in found.values()]) for k, found in tried.items()}
    return {k: grid[max((f"{k} {rate}" for rate in rates), key=late.__getitem__)] for k in agents}


def stored_film(name: str, task: str, label: str) -> np.ndarray:
    """The screens that a `filmed` study kept, as (steps, rows, columns)."""
    pattern = f"{slug(task)}.{slug(label)}.*.npz"
    if found := sorted(_folder(name).glob(pattern)):
        return films.read(found[-1])
    if "TDBOOK_LONG" in os.environ:  # a page may show a film above the study that makes it
        return np.zeros((1, 1, 1), np.uint8)
    raise FileNotFoundError(
        f"there is no film data/long/{name}/{pattern}: `make long` makes one for a filmed study"
    )


def provenance(*names: str) -> str:
    """A sentence for the page, on how these stored studies were made."""
    for name in names:
        if all(path.parent != _folder(name) for path in _READ):
            raise ValueError(f"no study called {name!r} has been read: call stored_study first")
    read = [result for path, result in _READ.items() if path.parent in map(_folder, names)]
    hours = sum(results.curves_of(result).seconds[:, -1].sum() for result in read) / 3600
    commits, processors = (
        ", ".join(sorted({result["made"][part] for result in read}))
        for part in ("commit", "processor")
    )
    plural = "s" if "," in commits else ""
    return f"Training took {hours:.1f} core-hours ({processors}), at commit{plural} {commits}."
