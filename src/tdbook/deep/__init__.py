"""Deep Q-learning in torch, with many independent runs stacked in each tensor."""

from tdbook.deep.probes import probe
from tdbook.deep.settings import ATARI_DQN, CHAPTER_DQN, DQN, PQN, rainbow
from tdbook.deep.storage import load
from tdbook.deep.trained import Agents
from tdbook.deep.training import compare, count_weights, random_returns, train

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
