"""One piece of a long study: a stack of runs of one agent on one task."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import torch

from tdbook import deep
from tdbook._core.fingerprints import digest
from tdbook.book.long import films
from tdbook.book.long.curves import LOOKS, Curves, episodes_at
from tdbook.book.long.peer import StableBaselines
from tdbook.deep.agents import DeepAgent
from tdbook.deep.history import POINTS
from tdbook.deep.tasks.problems import BuiltIn, describe, name_of
from tdbook.deep.training.probes import probe_stack

_PROBED: dict[tuple[DeepAgent, str], list[float]] = {}  # since seeds share a probe


class Speckles(gym.Env):
    """Stands in for a game in a probe, so that checking a stored result needs no emulator."""

    def __init__(self, shape: list[int], actions: int) -> None:
        self.observation_space = gym.spaces.Box(0, 255, shape, np.uint8)
        self.action_space = gym.spaces.Discrete(actions)
        self.shape = shape

    def _screen(self) -> np.ndarray:
        screen = np.full(self.shape, 40, np.uint8)
        screen.flat[self.np_random.integers(screen.size, size=8)] = 255
        return screen

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        return self._screen(), {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict]:
        luck = self.np_random.random()
        return self._screen(), 1.5 * (action % 2), luck < 0.05, luck > 0.95, {}


@dataclass(frozen=True)
class Piece:
    env: str | BuiltIn
    agent: DeepAgent | StableBaselines
    steps: int
    seed: int
    runs: int
    episodes: int
    checkpoint: Path
    film: Path | None  # where to keep an episode, if anywhere

    def request(self) -> dict[str, Any]:
        """All that was asked for."""
        sizes = {"seed": self.seed, "runs": self.runs, "episodes": self.episodes}
        if isinstance(self.agent, DeepAgent):  # the peer goes by the clock
            sizes["steps"] = self.steps
        agent = {"agent": type(self.agent).__name__, "settings": self.agent.to_json()}
        return {"env": name_of(self.env), **sizes, **agent}

    def screen(self) -> dict[str, Any] | None:
        """What a stand-in must know, if the task is a game, which may need a package of its own."""
        if not isinstance(self.env, str):
            return None
        if (space := describe(self.env)).kind != "image":
            return None
        return {"shape": space.stacked_shape, "actions": space.n_actions}

    def probe(self, screen: dict[str, Any] | None) -> list[float]:
        """Numbers that move if any rule of the agent does, its way of exploring included."""
        if not isinstance(self.agent, DeepAgent):
            return []
        key = self.agent, json.dumps(screen or name_of(self.env))
        if key not in _PROBED:
            env = self.env if screen is None else lambda: Speckles(**screen)
            found = probe_stack(self.agent, env, 1, torch.float64, at_random=False)
            _PROBED[key] = [float(found.losses[0]), float(np.abs(found.values).sum())]
        return _PROBED[key]

    def train(self, probe: list[float]) -> tuple[Curves, np.ndarray | None]:
        """The curves, and the film if one is wanted."""
        os.environ.pop("TDBOOK_CLUSTER", None)  # this worker is already one of the cluster's
        torch.set_num_threads(1)
        if isinstance(self.agent, StableBaselines):
            return self.agent.curves(str(self.env), self.seed, self.episodes), None
        if self.film and describe(self.env).kind != "image":
            raise ValueError("only a task whose observations are screens can be filmed")
        looks = [self.steps * (look + 1) // LOOKS for look in range(LOOKS)]
        sizes: dict[str, Any] = {"steps": self.steps, "runs": self.runs, "seed": self.seed}
        # So that training under other settings or rules is never taken up again.
        folder = self.checkpoint / digest(self.request(), [f"{x:.6g}" for x in probe])
        saving: dict[str, Any] = {"checkpoint": folder, "checkpoint_every": looks[0]}
        agents = deep.train(self.env, self.agent, snapshots=looks, resume=True, **sizes, **saving)
        scores = [
            agents.at(step).evaluate(episodes_at(look, self.episodes), epsilon=0).mean(axis=1)
            for look, step in enumerate(looks)
        ]
        seconds = agents.history.seconds[:, POINTS // LOOKS - 1 :: POINTS // LOOKS]
        curves = Curves(np.tile(looks, (self.runs, 1)), seconds, np.column_stack(scores))
        return curves, films.record(agents) if self.film else None
