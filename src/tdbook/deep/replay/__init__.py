"""Experience replay: a buffer that gives windows of steps, and a sum tree to draw by priority."""

from tdbook.deep.replay.buffer import ReplayBuffer, Window, buffer_bytes, spare_slots
from tdbook.deep.replay.priorities import Priorities, importance_weights

__all__ = [
    "ReplayBuffer",
    "Window",
    "buffer_bytes",
    "spare_slots",
    "Priorities",
    "importance_weights",
]
