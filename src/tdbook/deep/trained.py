"""Trained agents: their learning curves, and how they act."""

import contextlib
import math
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike

from tdbook._core import checks
from tdbook.deep import storage
from tdbook.deep.history import learning_curves, point_steps
from tdbook.deep.networks.base import Network
from tdbook.deep.playing import Play, Player, greedy_step, longest_episode, play_episodes
from tdbook.deep.randomness import EVALUATION, WEIGHTS, Draws, streams_of
from tdbook.deep.tasks import normalizers
from tdbook.deep.tasks.copies import open_copies
from tdbook.deep.tasks.making import Ours, Problem, describe, limited, make_env, with_frames
from tdbook.deep.tasks.translation import Translator, with_labels
from tdbook.envs.copies import Copies
from tdbook.envs.gym.making import endless_episode


class Agents(storage.Saved):
    """Independent runs of one deep agent, after training."""

    def __len__(self) -> int:
        return len(self.history.loss)

    def __repr__(self) -> str:
        return f"Agents({len(self)} runs of {type(self.settings).__name__}, {self.steps:,} steps)"

    @property
    def returns(self) -> list[np.ndarray]:
        """Each run's training returns, episode by episode."""
        return np.split(self.history.total, np.searchsorted(self.history.run, range(1, len(self))))

    @property
    def curves(self) -> np.ndarray:
        """The mean training return at each of `curve_steps`, as (runs, points)."""
        return learning_curves(self.history, self.steps)

    @property
    def curve_steps(self) -> np.ndarray:
        return point_steps(self.steps)

    @property
    def score(self) -> np.ndarray:
        """Each run's area under its learning curve, as a mean return."""
        return self.curves.mean(axis=1)

    @property
    def arms(self) -> np.ndarray:
        """The share of each run's latest episodes that its bandit gave to each of `betas`."""
        if (shares := self.weights[max(self.weights)].get("shares")) is None:
            raise ValueError("only Agent57 and MEME have a bandit with arms")
        return shares

    def to_frame(self) -> pd.DataFrame:
        """One row for each training episode of each run."""
        history = self.history
        frame = pd.DataFrame({"run": history.run, "step": history.step, "return": history.total})
        frame.insert(1, "episode", frame.groupby("run").cumcount() + 1)
        return frame

    def at(self, step: int) -> "Agents":
        """The agents with the weights that they had at one of the `snapshots` asked of `train`."""
        checks.choice("step", step, self.weights)
        return replace(self, weights={step: self.weights[step]})

    @cached_property
    def network(self) -> Network:
        return self._network_of(range(len(self)))

    @cached_property
    def _single_runs(self) -> dict[int, Network]:
        return {}

    def _network_of(self, runs: range) -> Network:
        network = self.settings.make_network(Draws(0, runs, WEIGHTS), self.space)
        latest = self.weights[max(self.weights)]
        own = {
            name: torch.tensor(array[runs] if len(array) == len(self) else array)  # or shared
            for name, array in latest.items()
            if name not in self._statistics
        }
        try:
            network.load_state_dict(own)
        except RuntimeError as error:
            raise ValueError(f"network is not the one that was trained: {error}") from None
        return network.requires_grad_(False)

    def q(self, observations: Any, masks: ArrayLike | None = None) -> np.ndarray:
        """Every run's action values, as (runs, batch, actions). Illegal actions hold -inf.

        Pass one of the environment's own observations or a list of them, and their `masks` if it
        gives an ``info["action_mask"]``. An agent with a memory takes each as an episode's first.
        """
        batch = self._translator.frames(observations)
        legal = self._translator.legal(batch, masks)
        values = self.settings.make_judge(self.network).consider(self._for_each_run(batch)).values
        return np.where(legal, values, -np.inf)

    def distribution(self, observations: Any) -> tuple[np.ndarray, np.ndarray]:
        """C51's atoms, and every run's probabilities of them as (runs, batch, actions, atoms)."""
        if self.settings.loss != "c51":
            raise ValueError("only agents with loss='c51' learn a distribution of returns")
        batch = self._for_each_run(self._translator.frames(observations))
        logits = self.network(torch.from_numpy(batch).float())
        loss: Any = self.settings.make_loss(logits)
        return loss.atoms.numpy(), logits.softmax(dim=-1).numpy()

    def act(self, observation: Any, run: int = 0, *, mask: ArrayLike | None = None) -> Any:
        """One run's greedy action, ready for ``env.step``."""
        player = self.player(run)
        if player.judge.remembers:
            raise ValueError(
                "this agent has a memory, so it must know when an episode begins: call "
                "player = agents.player() after each reset, and then player.act(observation)"
            )
        return player.act(observation, mask=mask)

    def player(self, run: int = 0) -> Player:
        """One run, to play one episode through its `act`. It remembers what it is shown."""
        run = self._run(run)
        if run not in self._single_runs:
            self._single_runs[run] = self._network_of(range(run, run + 1))
        return Player(self.settings.make_judge(self._single_runs[run]), self._translator)

    def environment(self, run: int = 0) -> gym.Env:
        """A new environment as one run saw it, with its frame stack and any learned scaling."""
        env = make_env(self._problem(None), self.space)
        normalizers.restore(env, self._statistics, self._run(run), frozen=True)
        if self.space.labelled and self._translator.mdp:
            return with_labels(env, self._translator.mdp)
        return with_frames(env, self.space)

    def evaluate(
        self, episodes: int = 20, *, env: Problem | None = None, max_steps: int | None = None
    ) -> np.ndarray:
        """Greedy episodes' returns, (runs, episodes). `env` defaults to the training one."""
        return self.play(episodes, env=env, max_steps=max_steps).returns

    def play(
        self, episodes: int = 20, *, env: Problem | None = None, max_steps: int | None = None
    ) -> Play:
        """Greedy episodes, with what each agent predicted at the start beside what it got."""
        problem, episodes = self._problem(env), checks.count("episodes", episodes)
        width = min(episodes, 100) if isinstance(problem, Ours) else 1
        each = math.ceil(episodes / width)
        with self._open(problem, range(len(self)), width, max_steps) as copies:
            move = partial(greedy_step, copies, self.settings.make_judge(self.network), len(self))
            played = play_episodes(copies, move, each, self.settings.gamma)
        return Play(*(array.reshape(len(self), -1)[:, :episodes] for array in played))

    def watch(self, run: int = 0, *, max_steps: int | None = None) -> np.ndarray:
        """The observations of one greedy episode by one run."""
        judge = self.player(run).judge
        with self._open(self._problem(None), range(run, run + 1), 1, max_steps) as copies:
            seen, over = [copies.observation[0]], False
            while not over:
                step = greedy_step(copies, judge, 1)[0]
                seen.append(step.observation[0])
                over = step.terminated[0] or step.truncated[0]
                if not over and len(seen) > longest_episode(copies):
                    raise endless_episode()
        return self._translator.observations(seen)

    def save(self, path: str | Path) -> None:
        """Write the weights, settings and history to one safetensors file, for `deep.load`."""
        storage.write(self, Path(path))

    @cached_property
    def _translator(self) -> Translator:
        return Translator(self.space, self.env)

    @cached_property
    def _statistics(self) -> dict[str, np.ndarray]:
        latest = self.weights[max(self.weights)]
        return {k: a for k, a in latest.items() if k.startswith(normalizers.PREFIX)}

    def _for_each_run(self, batch: np.ndarray) -> np.ndarray:
        return np.tile(batch, (len(self), *[1] * batch.ndim))

    def _run(self, run: int) -> int:
        return checks.index("run", run, len(self))

    def _open(
        self, problem: Problem, runs: range, width: int, max_steps: int | None
    ) -> contextlib.closing[Copies]:
        if max_steps is not None:
            problem = limited(problem, self.space, checks.count("max_steps", max_steps))
        rngs = streams_of(self.seed, runs, EVALUATION, width)
        statistics = {name: array[runs.start :] for name, array in self._statistics.items()}
        return open_copies(problem, self.space, rngs, statistics, frozen=True)

    def _problem(self, env: Problem | None) -> Problem:
        problem = self.env if env is None else env
        if problem is None:
            raise ValueError("these agents were saved without their environment: pass env=")
        if not self.space.suits(found := describe(problem, like=self.space)):
            raise ValueError(f"env has {found}, but the agents trained with {self.space}")
        return problem


def load(path: str | Path, env: Problem | None = None, *, network: Any = None) -> Agents:
    """Agents written by `Agents.save`.

    A file holds no code. So pass `env` if they trained on a factory or an MDP, and `network` if it
    was your own.
    """
    saved = storage.read(Path(path), network)
    saved.env = saved.env if env is None else env
    agents = Agents(**vars(saved))
    if network is not None:
        _ = agents.network  # which refuses one that does not fit the weights
    return agents
