"""Semi-gradient TD and SARSA from sampled steps, on tile features."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tdbook import exact
from tdbook._core import checks
from tdbook._core.jit import allocating, compiled, plain
from tdbook._core.streams import streams
from tdbook._core.workers import Pulse, beat, over_runs
from tdbook.acting import epsilon_greedy
from tdbook.envs.mdp import FiniteMDP
from tdbook.envs.policies import Policy
from tdbook.envs.simulator import Simulator
from tdbook.envs.world import World, reset, step
from tdbook.linear.tiles import Tiling, activate, semi_gradient_step, tile_coding, value
from tdbook.tabular.episodes import Episode, FixedPolicy, play, room_for
from tdbook.tabular.results import Prediction, Runs, divergence_bound
from tdbook.tabular.schedules import Schedule, alpha_schedule, epsilon_schedule
from tdbook.tabular.tasks import Task


def _by_episode(name: str, schedule: Schedule, episodes: int) -> np.ndarray:
    if schedule.power:
        raise ValueError(f"{name} cannot be per_visit here: tiles have no one count of visits")
    return schedule.by_episode(checks.count("episodes", episodes))


@allocating
def _td_run(
    world: World,
    policy: np.ndarray,
    tiles: np.ndarray,
    w: np.ndarray,
    alphas: np.ndarray,
    gamma: float,
    rng: np.ndarray,
    room: Episode,
    pulse: Pulse,
    truth: np.ndarray,
    errors: np.ndarray,
    v: np.ndarray,
) -> None:
    for done, alpha in enumerate(alphas):
        states, _, rewards = play(world, policy, room, rng)
        beat(pulse)
        for t, s in enumerate(states[:-1]):
            ended = states[t + 1] == len(tiles)
            following = 0.0 if ended else value(w, tiles[states[t + 1]])
            semi_gradient_step(w, tiles[s], rewards[t] + gamma * following, alpha)
        squares, scored = 0.0, 0
        for s in range(len(tiles)):
            v[s] = value(w, tiles[s])
            if not np.isnan(truth[s]):
                squares, scored = squares + (v[s] - truth[s]) ** 2, scored + 1
        errors[done] = np.sqrt(squares / scored)


def tiled_td(
    mdp: FiniteMDP,
    tiling: Tiling,
    points: ArrayLike,
    policy: Policy = None,
    *,
    alpha: float | Schedule,
    gamma: float,
    episodes: int,
    runs: int = 1,
    seed: int = 0,
) -> Prediction:
    """Semi-gradient TD(0) on tile features. `points` gives each state's place in the box."""
    if not isinstance(mdp, FiniteMDP):
        raise TypeError(f"mdp must be a FiniteMDP, got {mdp!r}")
    task = Task(mdp, episodes, runs, seed)
    alphas = _by_episode("alpha", alpha_schedule(alpha), episodes)
    places = np.asarray(points, dtype=float)
    if places.size != mdp.n_states * len(tiling.low) or not np.isfinite(places).all():
        raise ValueError(f"points must be {mdp.n_states} finite rows of {len(tiling.low)} numbers")
    size = 16.0 * (tiling.size + runs * (episodes + mdp.n_states))
    checks.fits_in_memory("the weights and results", size, "use fewer tiles or runs")
    tiles = np.empty((mdp.n_states, len(tiling.shifts)), np.uintp)
    for place, active in zip(places.reshape(mdp.n_states, -1), tiles, strict=True):
        activate(tiling, place, active)
    truth = np.where(mdp.live, exact.policy_v(mdp, policy, gamma=gamma), np.nan)
    follower = FixedPolicy(task, policy)

    def work(rngs: np.ndarray, pulse: Pulse) -> tuple[np.ndarray, ...]:
        errors, v = np.empty((len(rngs), episodes)), np.empty((len(rngs), mdp.n_states))
        with task.open(rngs, follower.meet) as (world, seen):
            problem, room = (world, follower.cumulative, tiles), room_for(world.step_limit)
            for rng, *results in zip(rngs, errors, v, strict=True):
                w = np.zeros(tiling.size)
                _td_run(*problem, w, alphas, float(gamma), rng, room, pulse, truth, *results)
        return errors, v, ~(errors < plain(divergence_bound)(world, 0.0)).all(axis=1), seen

    errors, v, diverged, seen = task.over_runs(work)
    errors[diverged], v[diverged] = np.nan, np.nan
    history = np.empty((runs, 0, mdp.n_states))
    return Prediction(errors, v, history, diverged, labels=mdp.labels, seen=seen)


@dataclass(repr=False)
class TiledControl(Runs):
    """`returns` is (runs, episodes), and the final `weights` are (runs, actions, features)."""

    columns = {"return": "returns"}
    returns: np.ndarray
    weights: np.ndarray
    diverged: np.ndarray


class TiledAgent(NamedTuple):
    w: np.ndarray  # (actions, features)
    tiling: Tiling
    alpha: float
    epsilon: float
    gamma: float
    rng: np.ndarray
    points: np.ndarray  # each state's place in the box
    values: np.ndarray  # of each action, in the state where it last chose one


@compiled
def choose(agent: TiledAgent, active: np.ndarray) -> int:
    for action in range(len(agent.w)):
        agent.values[action] = max(value(agent.w[action], active), -1e300)  # -inf means illegal
    return epsilon_greedy(agent.values, agent.epsilon, agent.rng)


@compiled
def sarsa_episode(
    world: World, agent: TiledAgent, active: np.ndarray, next_active: np.ndarray
) -> None:
    state = reset(world, agent.rng)
    activate(agent.tiling, agent.points[state], active)
    action, truncated = choose(agent, active), False
    while not truncated:
        reward, state, terminated, truncated = step(world, state, action, agent.rng)
        if terminated:
            semi_gradient_step(agent.w[action], active, reward, agent.alpha)
            return
        activate(agent.tiling, agent.points[state], next_active)
        next_action = choose(agent, next_active)
        target = reward + agent.gamma * agent.values[next_action]
        semi_gradient_step(agent.w[action], active, target, agent.alpha)
        active, next_active, action = next_active, active, next_action


@allocating
def _sarsa_runs(
    world: World,
    points: np.ndarray,
    tiling: Tiling,
    plan: tuple[np.ndarray, np.ndarray, float],
    rngs: np.ndarray,
    pulse: Pulse,
    weights: np.ndarray,
    returns: np.ndarray,
) -> None:
    alphas, epsilons, gamma = plan
    values = np.empty(weights.shape[1])
    tiles = np.empty((2, len(tiling.shifts)), np.uintp)
    for run, episode in np.ndindex(returns.shape):
        beat(pulse)
        alpha, epsilon = float(alphas[episode]), float(epsilons[episode])
        agent = TiledAgent(weights[run], tiling, alpha, epsilon, gamma, rngs[run], points, values)
        sarsa_episode(world, agent, tiles[0], tiles[1])
        returns[run, episode] = world.total[0]


def tiled_sarsa(
    env: Simulator,
    *,
    alpha: float | Schedule,
    epsilon: float | Schedule,
    gamma: float,
    episodes: int,
    tiles: int = 8,
    tilings: int = 8,
    runs: int = 1,
    seed: int = 0,
) -> TiledControl:
    """Semi-gradient SARSA with tile coding over a simulator's state, such as the mountain car's."""
    tiling = tile_coding(env.low, env.high, tiles=tiles, tilings=tilings)
    alphas = _by_episode("alpha", alpha_schedule(alpha), episodes)
    epsilons = _by_episode("epsilon", epsilon_schedule(epsilon), episodes)
    plan, rngs = (alphas, epsilons, checks.fraction("gamma", gamma)), streams(seed, runs)
    size = 16.0 * runs * (env.n_actions * tiling.size + episodes)
    checks.fits_in_memory("the weights and results", size, "use fewer tiles or runs")

    def work(rngs: np.ndarray, pulse: Pulse) -> tuple[np.ndarray, ...]:
        weights = np.zeros((len(rngs), env.n_actions, tiling.size))
        returns = np.empty((len(rngs), episodes))
        points = np.zeros((1, env.state_size))
        _sarsa_runs(env.world(points), points, tiling, plan, rngs, pulse, weights, returns)
        return returns, weights

    returns, weights = over_runs(work, rngs, episodes)
    diverged = ~(np.abs(weights) < 1e4 * env.time_limit).all(axis=(1, 2))
    returns[diverged], weights[diverged] = np.nan, np.nan
    return TiledControl(returns, weights, diverged)
