"""Making a log by following a policy."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from tdbook.envs.policies import Policy
from tdbook.tabular.episodes import FixedPolicy, follow
from tdbook.tabular.tasks import Env, Task


def _labelled(numbers: np.ndarray, labels: Sequence) -> np.ndarray:
    """One number past the labels stands for the terminal state."""
    if isinstance(labels, range):
        return labels.start + numbers
    return pd.Series([*labels, None], dtype=object).to_numpy()[numbers]


def collect_log(
    env: Env, policy: Policy = None, *, episodes: int, seed: int = 0, max_steps: int | None = None
) -> pd.DataFrame:
    """Follow a policy and log each step.

    A terminal step's next_state is one past the last state, or missing if states have labels.
    """
    task = Task(env, episodes, 1, seed, max_steps, task_rewards=True)
    follower = FixedPolicy(task, policy)
    labels = task.problem.labels
    played = follow(task, follower)
    state = np.concatenate([episode.states[:-1] for episode in played])
    action = np.concatenate([episode.actions for episode in played])
    next_state = np.concatenate([episode.states[1:] for episode in played])
    return pd.DataFrame(
        {
            "episode": np.repeat(np.arange(episodes), [len(episode.actions) for episode in played]),
            "state": _labelled(state, labels.states),
            "action": _labelled(action, labels.actions),
            "reward": np.concatenate([episode.rewards for episode in played]),
            "next_state": _labelled(next_state, labels.states),
            "terminated": next_state == task.n_states,
            "behaviour_prob": follower.chances[state, action],
        }
    ).infer_objects()
