"""Deep Q-learning in torch, with many independent runs stacked in each tensor."""

from tdbook.deep.agents import ATARI_DQN, CHAPTER_DQN, DQN, PQN, rainbow
from tdbook.deep.playing import random_returns
from tdbook.deep.trained import Agents, load
from tdbook.deep.training.many import compare, count_weights, train
from tdbook.deep.training.probes import probe

__all__ = [
    "train",
    "compare",
    "DQN",
    "PQN",
    "rainbow",
    "CHAPTER_DQN",
    "ATARI_DQN",
    "Agents",
    "load",
    "probe",
    "count_weights",
    "random_returns",
]
