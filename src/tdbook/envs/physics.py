"""The cart-pole, the mountain car and a game of catch."""

import math

import numpy as np

from tdbook._core.jit import compiled
from tdbook._core.streams import integer, uniform
from tdbook.envs.simulator import Simulator

GRAVITY = 9.8
CART_MASS = 1.0
POLE_MASS = 0.1
HALF_LENGTH = 0.5
FORCE = 10.0
TICK = 0.02
MAX_POSITION = 2.4
MAX_ANGLE = math.radians(12)
BOARD = 6


@compiled
def _stand_pole(state: np.ndarray, rng: np.ndarray) -> None:
    for i in range(4):
        state[i] = 0.1 * uniform(rng) - 0.05


@compiled
def push_cart(state: np.ndarray, action: int) -> tuple[float, bool]:
    position = state[0]
    velocity = state[1]
    angle = state[2]
    spin = state[3]
    # Powers are written 2.0, since numba compiles a routine of its own for a whole-number one.
    sin = math.sin(angle)
    cos = math.cos(angle)
    mass = CART_MASS + POLE_MASS
    push = ((FORCE if action == 1 else -FORCE) + POLE_MASS * HALF_LENGTH * spin**2.0 * sin) / mass
    turning = (GRAVITY * sin - cos * push) / (HALF_LENGTH * (4 / 3 - POLE_MASS * cos**2.0 / mass))
    state[0] = position + TICK * velocity
    state[1] = velocity + TICK * (push - POLE_MASS * HALF_LENGTH * turning * cos / mass)
    state[2] = angle + TICK * spin
    state[3] = spin + TICK * turning
    return 1.0, abs(state[0]) > MAX_POSITION or abs(state[2]) > MAX_ANGLE


def cartpole(time_limit: int = 200, noise: float = 0.0) -> Simulator:
    """Balance a pole by pushing its cart left (0) or right (1).

    Each step pays 1, plus a normal draw whose standard deviation is `noise`.
    """
    high = (MAX_POSITION, 3.0, MAX_ANGLE, 3.0)
    low = tuple(-bound for bound in high)
    return Simulator("cartpole", _stand_pole, push_cart, 4, 2, low, high, time_limit, noise=noise)


@compiled
def _park_car(state: np.ndarray, rng: np.ndarray) -> None:
    state[0] = -0.6 + 0.2 * uniform(rng)
    state[1] = 0.0


@compiled
def drive_car(state: np.ndarray, action: int) -> tuple[float, bool]:
    velocity = state[1] + 0.001 * (action - 1) - 0.0025 * math.cos(3 * state[0])
    velocity = min(max(velocity, -0.07), 0.07)
    position = min(max(state[0] + velocity, -1.2), 0.6)
    state[0] = position
    state[1] = max(velocity, 0.0) if position == -1.2 else velocity
    return -1.0, position >= 0.5 and velocity >= 0


def mountain_car(time_limit: int = 5000) -> Simulator:
    """Rock a weak car out of a valley: reverse (0), coast (1) or forward (2). Each step pays -1."""
    bounds = (-1.2, -0.07), (0.6, 0.07)
    return Simulator("mountain_car", _park_car, drive_car, 2, 3, *bounds, time_limit)


@compiled
def _drop_ball(state: np.ndarray, rng: np.ndarray) -> None:
    state[0] = 0
    state[1] = integer(rng, BOARD)
    state[2] = integer(rng, 3) - 1
    state[3] = BOARD // 2


@compiled
def _move_paddle(state: np.ndarray, action: int) -> tuple[float, bool]:
    row = state[0] + 1
    column = state[1]
    drift = state[2]
    paddle = state[3]
    if not 0 <= column + drift < BOARD:
        drift = -drift
    column += drift
    paddle = min(max(paddle + action - 1, 0), BOARD - 1)
    state[0] = row
    state[1] = column
    state[2] = drift
    state[3] = paddle
    landed = row == BOARD - 1
    return (1.0 if column == paddle else -1.0) if landed else 0.0, landed


@compiled
def _draw_board(state: np.ndarray, image: np.ndarray) -> None:
    image.fill(0)
    image[0, BOARD - 1, int(state[3])] = 255
    image[0, int(state[0]), int(state[1])] = 255


def catch() -> Simulator:
    """Move a paddle left (0), not at all (1) or right (2) under a ball, on a 6 by 6 screen.

    A catch pays 1 and a miss -1. The ball may fall aslant, so one frame does not show where it
    will land.
    """
    bounds = (0, 0, -1, 0), (BOARD - 1, BOARD - 1, 1, BOARD - 1)
    screen = (BOARD, BOARD)
    return Simulator(
        "catch", _drop_ball, _move_paddle, 4, 3, *bounds, BOARD, _draw_board, screen, 2
    )
