"""Deep Q-learning in torch, with many independent runs stacked in each tensor."""

from tdbook.deep.agent57.agent import Agent57
from tdbook.deep.bbf.agent import BBF
from tdbook.deep.dqn import DQN
from tdbook.deep.evaluation import random_returns
from tdbook.deep.meme.agent import MEME
from tdbook.deep.optimizers import Optimizer
from tdbook.deep.pqn import PQN
from tdbook.deep.presets import ATARI_DQN, ATARI_HOUR, CHAPTER_DQN, rainbow
from tdbook.deep.trained import Agents, load
from tdbook.deep.training.probes import probe
from tdbook.deep.training.runs import compare, count_weights, train, tune

__all__ = [
    "train",
    "compare",
    "tune",
    "DQN",
    "PQN",
    "Agent57",
    "MEME",
    "BBF",
    "rainbow",
    "CHAPTER_DQN",
    "ATARI_DQN",
    "ATARI_HOUR",
    "Optimizer",
    "Agents",
    "load",
    "probe",
    "count_weights",
    "random_returns",
]
