"""Stable-Baselines3's DQN, trained by the clock and measured as our own agents are."""

import time
from dataclasses import asdict, dataclass
from typing import Any

import gymnasium as gym
import numpy as np

from tdbook.book.long.curves import LOOKS, Curves, episodes_at
from tdbook.deep.tasks.problems import describe, make_env, with_frames


def _greedy_score(model: Any, env: gym.Env, episodes: int) -> float:
    total = 0.0
    for _ in range(episodes):
        observation = env.reset()[0]
        over = False
        while not over:
            action = model.predict(observation, deterministic=True)[0]
            observation, reward, terminated, truncated, _ = env.step(int(action))
            total = total + float(reward)
            over = terminated or truncated
    return total / episodes


@dataclass(frozen=True, kw_only=True)
class StableBaselines:
    """The defaults are the Atari settings of the RL Baselines3 Zoo (Raffin, 2020)."""

    seconds: float  # of one core, after which it is stopped
    total_timesteps: int = 10_000_000  # which its schedule for epsilon expects
    buffer_size: int = 100_000
    learning_rate: float = 1e-4
    batch_size: int = 32
    learning_starts: int = 100_000
    target_update_interval: int = 1000
    train_freq: int = 4
    gradient_steps: int = 1
    exploration_fraction: float = 0.1
    exploration_final_eps: float = 0.01

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    def curves(self, name: str, seed: int, episodes: int) -> Curves:
        from stable_baselines3 import DQN

        env, trial = (with_frames(make_env(name), describe(name)) for _ in range(2))
        trial.reset(seed=2**31 + seed)
        settings = self.to_json()
        seconds = settings.pop("seconds")
        total_timesteps = settings.pop("total_timesteps")
        model = DQN("CnnPolicy", env, seed=seed, device="cpu", **settings)
        looks: list[tuple[int, float, float]] = []
        origin = time.thread_time()

        def goes_on(*_: Any) -> bool:
            nonlocal origin
            spent = time.thread_time() - origin
            if spent >= (len(looks) + 1) * seconds / LOOKS:
                score = _greedy_score(model, trial, episodes_at(len(looks), episodes))
                looks.append((model.num_timesteps, spent, score))
                origin = time.thread_time() - spent  # the clock stands still while it plays
            return len(looks) < LOOKS

        model.learn(total_timesteps, callback=goes_on)
        return Curves(*np.array(looks).T[:, None])
