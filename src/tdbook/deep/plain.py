"""Double DQN for one run, in ordinary torch. `deep.CHAPTER_DQN` makes the same updates."""

import copy
import random

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor, nn

GAMMA, LEARNING_RATE, BATCH, BUFFER = 0.99, 0.002, 128, 50_000
WARMUP, UPDATE_EVERY, TARGET_EVERY = 1000, 4, 500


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


def dqn(env: gym.Env, inputs: int, actions: int, steps: int, seed: int) -> list[float]:
    torch.manual_seed(seed)
    rng = random.Random(seed)
    online = nn.Sequential(nn.Linear(inputs, 128), nn.ReLU(), nn.Linear(128, actions))
    target = copy.deepcopy(online)
    optimizer = torch.optim.Adam(online.parameters(), LEARNING_RATE)
    widths = {"state": inputs, "action": 1, "reward": 1, "next_state": inputs, "terminated": 1}
    buffer = {name: np.zeros((BUFFER, width), np.float32) for name, width in widths.items()}

    state, returns = env.reset(seed=seed)[0], [0.0]
    for t in range(steps):
        epsilon = max(1 - 0.98 * t / (steps / 4), 0.02)
        if rng.random() < epsilon:
            action = rng.randrange(actions)
        else:
            with torch.no_grad():
                action = int(online(torch.from_numpy(state)).argmax())
        next_state, reward, terminated, truncated, _ = env.step(action)
        for name, value in zip(
            buffer, (state, action, reward, next_state, terminated), strict=True
        ):
            buffer[name][t % BUFFER] = value
        state = next_state
        returns[-1] += float(reward)
        if terminated or truncated:
            state = env.reset()[0]
            returns.append(0.0)

        if t >= WARMUP and (t + 1) % UPDATE_EVERY == 0:
            rows = torch.randint(min(t + 1, BUFFER), (BATCH,)).numpy()
            batch = {name: torch.from_numpy(column[rows]) for name, column in buffer.items()}
            update(online, target, optimizer, batch)
        if (t + 1) % TARGET_EVERY == 0:
            target.load_state_dict(online.state_dict())
    return returns[:-1]
