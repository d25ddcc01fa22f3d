"""Semi-gradient SARSA from sampled steps, on tile features."""

import numpy as np
from numpy.typing import ArrayLike

from tdbook._core import checks
from tdbook._core.jit import allocating, compiled, plain
from tdbook._core.streams import streams
from tdbook._core.workers import Pulse, beat, over_runs
from tdbook.envs.points import Placed, boxed
from tdbook.envs.world import World, reset, step
from tdbook.linear.agent import TiledAgent, choose
from tdbook.linear.results import TiledControl
from tdbook.linear.settings import by_episode, first_weights, require_room, tiling_over
from tdbook.linear.tiles import Tiling, activate, semi_gradient_step
from tdbook.tabular.results import divergence_bound
from tdbook.tabular.schedules import Schedule, alpha_schedule, epsilon_schedule
from tdbook.tabular.starts import Initial, count_runs, for_runs
from tdbook.tabular.tasks import Env


@compiled
def sarsa_episode(
    world: World, agent: TiledAgent, active: np.ndarray, next_active: np.ndarray
) -> None:
    state = reset(world, agent.rng)
    activate(agent.tiling, agent.points[state], active)
    action, truncated = choose(agent, state, active), False
    while not truncated:
        reward, state, terminated, truncated = step(world, state, action, agent.rng)
        if terminated:
            semi_gradient_step(agent.w[action], active, reward, agent.alpha)
            return
        activate(agent.tiling, agent.points[state], next_active)
        next_action = choose(agent, state, next_active)
        target = reward + agent.gamma * agent.values[next_action]
        semi_gradient_step(agent.w[action], active, target, agent.alpha)
        active, next_active, action = next_active, active, next_action


@allocating
def _sarsa_runs(
    placed: Placed,
    tiling: Tiling,
    plan: tuple[np.ndarray, np.ndarray, float],
    rngs: np.ndarray,
    pulse: Pulse,
    weights: np.ndarray,
    returns: np.ndarray,
) -> None:
    world, points, legal = placed
    alphas, epsilons, gamma = plan
    values = np.empty(weights.shape[1])
    tiles = np.empty((2, len(tiling.shifts)), np.uintp)
    for run, episode in np.ndindex(returns.shape):
        beat(pulse)
        alpha = float(alphas[episode])
        epsilon = float(epsilons[episode])
        w = weights[run]
        agent = TiledAgent(w, tiling, alpha, epsilon, gamma, rngs[run], points, legal, values)
        sarsa_episode(world, agent, tiles[0], tiles[1])
        returns[run, episode] = world.total[0]


def tiled_sarsa(
    env: Env,
    *,
    alpha: float | Schedule,
    epsilon: float | Schedule,
    gamma: float,
    episodes: int,
    tiles: int = 8,
    tilings: int = 8,
    low: ArrayLike | None = None,
    high: ArrayLike | None = None,
    runs: int | None = None,
    seed: int = 0,
    initial: Initial = 0.0,
    max_steps: int | None = None,
    progress: bool = True,
) -> TiledControl:
    """Semi-gradient SARSA with tile coding.

    `env` is a simulator such as the mountain car, an MDP with features, or a Gymnasium id,
    environment, class or function whose observations are a `Box`. The tiles cover that box, or
    reach from `low` to `high`. `initial` is every action's first value, an array of weights, or
    earlier results on the same tiles.
    """
    alphas = by_episode("alpha", alpha_schedule(alpha), episodes)
    epsilons = by_episode("epsilon", epsilon_schedule(epsilon), episodes)
    plan = (alphas, epsilons, checks.fraction("gamma", gamma))
    max_steps = checks.count_or_none("max_steps", max_steps)
    runs = count_runs(runs, initial)
    box = boxed(env)
    tiling = tiling_over(box, "low= and high=", low, high, tiles=tiles, tilings=tilings)
    box.strict = low is None and high is None
    shape = (len(box.actions), tiling.size)
    require_room(runs, len(box.actions) * tiling.size + episodes)
    if isinstance(initial, TiledControl) and initial.actions != box.actions:
        raise ValueError(f"initial has the actions {initial.actions}, and env has {box.actions}")
    start = first_weights(initial, TiledControl, tiling, shape, runs)
    largest = tilings * max(start.max(), -start.min())

    def work(rngs: np.ndarray, these: slice, pulse: Pulse) -> tuple[np.ndarray, ...]:
        weights = np.empty((len(rngs), *shape))
        weights[:] = for_runs(start, these)
        returns = np.empty((len(rngs), episodes))
        with box.open(rngs, max_steps) as placed:
            _sarsa_runs(placed, tiling, plan, rngs, pulse, weights, returns)
        bound = plain(divergence_bound)(placed.world, largest)
        return returns, weights, ~(np.abs(weights) < bound).all(axis=(1, 2))

    rngs = streams(seed, runs)
    returns, weights, diverged = over_runs(work, rngs, episodes, box.stepped, progress)
    returns[diverged] = np.nan
    weights[diverged] = np.nan
    return TiledControl(
        returns=returns,
        weights=weights,
        tiling=tiling,
        actions=box.actions,
        masked=box.masked,
        diverged=diverged,
        env=env,
        seed=int(seed),
        max_steps=max_steps,
    )
