"""Trained agents: their learning curves, and how they act."""

import contextlib
import math
from collections.abc import Iterator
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
from tdbook.deep import evaluation, storage
from tdbook.deep.evaluation import Play, Player
from tdbook.deep.history import learning_curves, point_steps
from tdbook.deep.losses import make_loss
from tdbook.deep.networks.base import Network, Weights, load_weights
from tdbook.deep.policies import Policy
from tdbook.deep.randomness import EVALUATION, TEST_ACTIONS, WEIGHTS, Draws, streams_of
from tdbook.deep.settings import LossSettings, replaced
from tdbook.deep.tasks import normalizers
from tdbook.deep.tasks.copies import open_copies
from tdbook.deep.tasks.problems import BuiltIn, Problem, describe, make_env, with_frames
from tdbook.deep.tasks.spaces import Space
from tdbook.deep.tasks.translation import Translator, with_labels
from tdbook.envs.gym.factory import endless_episode
from tdbook.envs.mdp import FiniteMDP


class Agents(storage.Saved):
    """Independent runs of one deep agent, after training. `.settings` is that agent."""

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

    def at(self, step: int) -> Agents:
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
        load_weights(network, self.weights_of(runs))
        return network.requires_grad_(False)

    def weights_of(self, runs: range) -> Weights:
        # The latest of these runs. A lone run stands for any.
        rows = np.array(runs) % len(self)
        latest = self.weights[max(self.weights)]
        return {name: a[rows] if len(a) == len(self) else a for name, a in latest.items()}

    def space_of(self, env: Problem) -> Space:
        # As these agents would read it.
        if not self.space.suits(found := describe(env, like=self.space)):
            raise ValueError(f"env has {found}, but the agents trained with {self.space}")
        if self.space.order and found.order and self.space.order != found.order:
            raise ValueError(
                f"a network knows states and actions by their places. These agents trained with "
                f"{self.space.order}, but env has {found.order}: make it with the same"
            )
        return found

    def q(self, observations: Any, masks: ArrayLike | None = None) -> np.ndarray:
        """Every run's action values, as (runs, batch, actions). Illegal actions hold -inf.

        Pass one of the environment's own observations or a list of them, and their `masks` if it
        gives those apart. An agent with a memory takes each as an episode's first.
        """
        batch = self._translator.frames(observations)
        legal = self._translator.legal(batch, masks)
        values = self.settings.make_policy(self.network).forward(self._for_each_run(batch)).values
        return np.where(legal, values, -np.inf)

    def distribution(self, observations: Any) -> tuple[np.ndarray, np.ndarray]:
        """C51's atoms, and every run's probabilities of them as (runs, batch, actions, atoms)."""
        if not isinstance(self.settings, LossSettings) or self.settings.loss != "c51":
            raise ValueError("only agents with loss='c51' learn a distribution of returns")
        batch = self._for_each_run(self._translator.frames(observations))
        logits = self.network(torch.from_numpy(batch).float())
        loss: Any = make_loss(self.settings, logits)
        return loss.atoms.numpy(), logits.softmax(dim=-1).numpy()

    def act(self, observation: Any, run: int = 0, *, mask: ArrayLike | None = None) -> Any:
        """One run's greedy action, ready for ``env.step``."""
        player = self.player(run)
        if player.policy.recurrent:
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
        return Player(self.settings.make_policy(self._single_runs[run]), self._translator)

    def environment(self, run: int = 0) -> gym.Env:
        """A new environment as one run saw it, with its frame stack and any learned scaling."""
        problem = self._problem(None)
        env = make_env(problem, self.space_of(problem))
        normalizers.restore(env, self._statistics, self._run(run), frozen=True)
        if self.space.labelled and self._translator.mdp:
            return with_labels(env, self._translator.mdp)
        return with_frames(env, self.space)

    def evaluate(
        self,
        episodes: int = 20,
        *,
        env: Problem | None = None,
        max_steps: int | None = None,
        seed: int | None = None,
        epsilon: float | None = None,
        progress: bool = True,
    ) -> np.ndarray:
        """Greedy episodes' returns, (runs, episodes), in the task's own rewards.

        `env` and `seed` default to those of training, though the episodes are new ones. `epsilon`
        is 0, or 0.05 on Atari. On MinAtar, `max_steps` is 5,000.
        """
        options: dict[str, Any] = dict(env=env, max_steps=max_steps, seed=seed, epsilon=epsilon)
        return self.play(episodes, **options, progress=progress).returns

    def play(
        self,
        episodes: int = 20,
        *,
        env: Problem | None = None,
        max_steps: int | None = None,
        seed: int | None = None,
        epsilon: float | None = None,
        progress: bool = True,
    ) -> Play:
        """As `evaluate`, with what each agent predicted at the start beside what it got."""
        problem = self._problem(env)
        episodes = checks.count("episodes", episodes)
        width = min(episodes, 100) if isinstance(problem, BuiltIn) else 1
        protocol = evaluation.protocol_for(problem, epsilon, max_steps)
        policy = self.settings.make_policy(self.network)
        with self._testing(problem, policy, range(len(self)), width, protocol, seed) as test:
            each = math.ceil(episodes / width)
            played = evaluation.play_episodes(*test, each, self.settings, progress)
        return Play(*(array.reshape(len(self), -1)[:, :episodes] for array in played))

    def watch(
        self,
        run: int = 0,
        *,
        max_steps: int | None = None,
        seed: int | None = None,
        epsilon: float | None = None,
    ) -> np.ndarray:
        """The observations of one episode by one run, played as in `evaluate`."""
        problem = self._problem(None)
        protocol = evaluation.protocol_for(problem, epsilon, max_steps)
        policy = self.player(run).policy
        with self._testing(problem, policy, range(run, run + 1), 1, protocol, seed) as test:
            copies, move = test
            seen = [copies.observation[0]]
            over = False
            while not over:
                step = move()[0]
                seen.append(step.observation[0])
                over = step.terminated[0] or step.truncated[0]
                if not over and len(seen) > evaluation.longest_episode(copies):
                    raise endless_episode()
        return self._translator.observations(seen)

    def train(self, steps: int, **options: Any) -> Agents:
        """New agents that go on from these for so many more steps, exploring as they last did.

        An option is a setting to change, such as `learning_rate`, or else one of `deep.train`'s.
        For a changed task, call that with `initial=`.
        """
        from tdbook.deep.training.runs import train

        if fixed := options.keys() & {"env", "agent", "initial"}:
            raise TypeError(
                f"to give {min(fixed)}, call deep.train(env, agents.settings, initial=agents, ...)"
            )
        changes = {name: options.pop(name) for name in self.settings.as_dict() if name in options}
        settings = self.settings.but(**changes)
        first = changes.get("epsilon_start", settings.epsilon_end)
        options.setdefault("seed", self.seed)
        settled = replaced(settings, epsilon_start=first)
        further = train(self._problem(None), settled, steps=steps, initial=self, **options)
        return replace(further, settings=settings)  # so that a changed task is still explored

    def save(self, path: str | Path) -> None:
        """Write the weights, settings and history to one safetensors file, for `deep.load`."""
        storage.write(self, Path(path))

    @cached_property
    def _translator(self) -> Translator:
        return Translator(self.space, self.env)

    @cached_property
    def _statistics(self) -> dict[str, np.ndarray]:
        return normalizers.statistics_in(self.weights[max(self.weights)])

    def _for_each_run(self, batch: np.ndarray) -> np.ndarray:
        return np.tile(batch, (len(self), *[1] * batch.ndim))

    def _run(self, run: int) -> int:
        return checks.index("run", run, len(self))

    @contextlib.contextmanager
    def _testing(
        self,
        problem: Problem,
        policy: Policy,
        runs: range,
        width: int,
        protocol: evaluation.Protocol,
        seed: int | None,
    ) -> Iterator[tuple[Any, Any]]:
        """So many copies of the problem for each run, and a function that moves them all."""
        seed = self.seed if seed is None else seed
        rngs = streams_of(seed, runs, EVALUATION, width)
        choices = streams_of(seed, runs, TEST_ACTIONS, width)
        statistics = {name: array[runs.start :] for name, array in self._statistics.items()}
        options: dict[str, Any] = {"frozen": True, "max_steps": protocol.max_steps}
        with open_copies(problem, self.space_of(problem), rngs, statistics, **options) as copies:
            move = evaluation.policy_step
            yield copies, partial(move, copies, policy, len(runs), protocol.epsilon, choices)

    def _problem(self, env: Problem | None) -> Problem:
        problem = self.env if env is None else env
        if problem is None:
            raise ValueError(
                "these agents were saved without their environment: pass it to deep.load as env="
            )
        return problem


def load(
    path: str | Path, env: Problem | None = None, *, kind: type | None = None, **functions: Any
) -> Agents:
    """Agents written by `Agents.save`.

    A file holds no code. So pass `env` unless they trained on an id or a simulator, `kind` if the
    agent's class was your own, and your own `network=`. To train further, pass your own `loss=`.
    """
    saved = storage.read(Path(path), kind, functions)
    saved.env = saved.env if env is None else env
    agents = Agents(**vars(saved))
    if isinstance(env, FiniteMDP):
        agents.space_of(env)
    if functions or kind:
        _ = agents.network  # which refuses one that does not fit the weights
    return agents
