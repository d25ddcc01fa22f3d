"""Ready-made settings for DQN."""

from typing import Any

from tdbook.deep.dqn import DQN
from tdbook.deep.settings import refuse_unused, replaced


def rainbow(value_range: tuple[float, float], base: DQN | None = None, **changes: Any) -> DQN:
    """A DQN with all six of Rainbow's parts. `value_range` is the lowest and highest return.

    The paper's three-step returns are uncorrected: that is ``cut_traces=False``.
    """
    parts = {"double": True, "dueling": True, "prioritized": True, "n_step": 3, "loss": "c51"}
    noise = {"noisy": True, "epsilon_start": 0.0, "epsilon_end": 0.0}
    base = base or DQN()
    agent = replaced(base, **(parts | noise | {"value_range": value_range} | changes))
    refuse_unused(agent.unused(), changes, base)
    return agent


CHAPTER_DQN = DQN(
    scale_inputs=False,
    scale_rewards=False,
    loss="huber",
    learning_rate=0.002,
    decay=False,
    target_every=500,
    n_step=1,
)
"""The source chapter's Double DQN."""

ATARI_DQN = CHAPTER_DQN.but(
    hidden=(512,),
    learning_rate=1e-4,
    batch=32,
    buffer=1_000_000,
    warmup=50_000,
    target_every=10_000,
    exploration=0.1,
    epsilon_end=0.01,
    clip_rewards=True,
    clip_norm=10.0,
)
"""The Nature network and buffer, with Adam and the Double target."""

ATARI_HOUR = DQN(
    centre_images=True,
    convolutions=((32, 6, 6), (32, 4, 2)),
    hidden=(256,),
    envs=8,
    n_step=5,
    cut_traces=False,
    scale_rewards=False,
    learning_rate=6e-4,
    batch=32,
    buffer=100_000,
    warmup=5000,
    target_every=1000,
    exploration=0.05,
    epsilon_end=0.01,
    clip_rewards=True,
    clip_norm=10.0,
)
"""For an hour of one core, or about 700,000 steps: a small network, and uncorrected returns."""
