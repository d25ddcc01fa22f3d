"""Double DQN for one run, in ordinary torch. `deep.CHAPTER_DQN` makes the same updates."""

import copy
import random
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor, nn

GAMMA = 0.99
LEARNING_RATE = 0.002
BATCH = 128
BUFFER = 50_000
WARMUP = 1000
UPDATE_EVERY = 4
TARGET_EVERY = 500


def update(
    online: nn.Module, target: nn.Module, optimizer: torch.optim.Optimizer, batch: dict[str, Tensor]
) -> float:
    with torch.no_grad():  # a semi-gradient: the targets count as constants
        best = online(batch["next_state"]).argmax(dim=1, keepdim=True)
        following = target(batch["next_state"]).gather(1, best)
        targets = batch["reward"] + GAMMA * (1 - batch["terminated"]) * following
    values = online(batch["state"]).gather(1, batch["action"].long())
    loss = nn.functional.huber_loss(values, targets)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return loss.item()


class Buffer:
    def __init__(self, inputs: int) -> None:
        widths = {"state": inputs, "action": 1, "reward": 1, "next_state": inputs, "terminated": 1}
        self.columns = {name: np.zeros((BUFFER, n), np.float32) for name, n in widths.items()}
        self.added = 0

    def add(self, *step: Any) -> None:
        for column, value in zip(self.columns.values(), step, strict=True):
            column[self.added % BUFFER] = value
        self.added += 1

    def draw(self, size: int) -> dict[str, Tensor]:
        rows = torch.randint(min(self.added, BUFFER), (size,)).numpy()
        return {name: torch.from_numpy(column[rows]) for name, column in self.columns.items()}


@torch.no_grad()
def greedy(network: nn.Module, state: np.ndarray) -> int:
    return int(network(torch.from_numpy(state)).argmax())


def dqn(env: gym.Env, inputs: int, actions: int, steps: int, seed: int) -> nn.Module:
    rng, _ = random.Random(seed), torch.manual_seed(seed)
    online = nn.Sequential(nn.Linear(inputs, 128), nn.ReLU(), nn.Linear(128, actions))
    target = copy.deepcopy(online)
    optimizer, buffer = torch.optim.Adam(online.parameters(), LEARNING_RATE), Buffer(inputs)
    state = env.reset(seed=seed)[0]
    for t in range(1, steps + 1):
        epsilon = max(1 - 0.98 * t / (steps / 4), 0.02)
        action = rng.randrange(actions) if rng.random() < epsilon else greedy(online, state)
        next_state, reward, terminated, truncated, _ = env.step(action)
        buffer.add(state, action, reward, next_state, terminated)
        state = env.reset()[0] if terminated or truncated else next_state
        if t > WARMUP and t % UPDATE_EVERY == 0:
            update(online, target, optimizer, buffer.draw(BATCH))
        if t % TARGET_EVERY == 0:
            target.load_state_dict(online.state_dict())
    return online
