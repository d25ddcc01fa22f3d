"""Learning with linear function approximation, and how it can fail."""

from typing import TYPE_CHECKING

from tdbook._core.optional import on_first_use
from tdbook.linear.expected import (
    Chain,
    baird,
    emphatic_td,
    fixed_point,
    gradient_mc,
    random_chain,
    semi_gradient_td,
    sweep,
    tdc,
)
from tdbook.linear.prediction import tiled_td
from tdbook.linear.results import TiledControl, TiledPrediction, load
from tdbook.linear.sampled import tiled_sarsa
from tdbook.linear.three_states import spiral
from tdbook.linear.tiles import tile_coding

if TYPE_CHECKING:
    from tdbook.linear.tuning import tune
else:
    __getattr__ = on_first_use(__name__, {"tune": "tuning"})

__all__ = [
    "tile_coding",
    "tiled_td",
    "tiled_sarsa",
    "TiledPrediction",
    "TiledControl",
    "load",
    "tune",
    "Chain",
    "baird",
    "random_chain",
    "sweep",
    "semi_gradient_td",
    "gradient_mc",
    "tdc",
    "emphatic_td",
    "fixed_point",
    "spiral",
]
