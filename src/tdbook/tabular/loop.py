"""The loop over runs and episodes that every control method shares."""

from typing import Any, NamedTuple, NotRequired, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from tdbook import checks, exact
from tdbook.acting import epsilon_greedy
from tdbook.envs.mdp import FiniteMDP, World
from tdbook.jit import compiled
from tdbook.runs import over_runs
from tdbook.streams import streams
from tdbook.tabular.episodes import Episode, room_for
from tdbook.tabular.results import Control, divergence_bound, snapshot_slots
from tdbook.tabular.schedules import Rate, Schedule, alpha_schedule, epsilon_schedule, visit


class ControlSettings(TypedDict):
    """The keyword arguments that every control method takes."""

    alpha: float | Schedule
    epsilon: float | Schedule
    gamma: float
    episodes: int
    runs: NotRequired[int]
    seed: NotRequired[int]
    initial: NotRequired[float]
    max_steps: NotRequired[int | None]
    snapshots: NotRequired[ArrayLike]


class Agent(NamedTuple):
    q: np.ndarray
    alpha: Rate
    epsilon: Rate
    gamma: float
    rng: np.ndarray


class Memory(NamedTuple):
    """Room for a method's own records. `tables` and `notes` begin each run as zeros."""

    tables: np.ndarray  # (as many as asked for, states, actions)
    notes: np.ndarray
    episode: Episode
    chances: np.ndarray  # one number for each step of an episode


@compiled
def act(agent: Agent, state: int) -> int:
    return epsilon_greedy(agent.q[state], visit(agent.epsilon, state), agent.rng)


@compiled
def add(q: np.ndarray, state: int, action: int, change: float) -> None:
    """q[state, action] += change, except that overflow gives NaN, since -inf means illegal."""
    value = q[state, action] + change
    q[state, action] = value if value != -np.inf else np.nan


@compiled
def learn(agent: Agent, state: int, action: int, target: float) -> None:
    alpha = visit(agent.alpha, (state, action))
    add(agent.q, state, action, alpha * (target - agent.q[state, action]))


@compiled
def _bounded(q: np.ndarray, bound: float) -> bool:
    within = True
    for value in q.flat:
        within &= (abs(value) < bound) | (value == -np.inf)
    return within


@compiled
def _run_all(
    method: Any,
    options: tuple[Any, ...],
    task: tuple[World, float, float],
    plan: tuple[np.ndarray, float, np.ndarray, float, np.ndarray],
    scratch: tuple[Memory, np.ndarray, np.ndarray],
    rngs: np.ndarray,
    out: tuple[np.ndarray, ...],
) -> None:
    world, gamma, bound = task
    alphas, alpha_power, epsilons, epsilon_power, slots = plan
    memory, pair_visits, state_visits = scratch
    returns, lengths, truncated, tables, history = out
    for run in range(len(tables)):
        q = tables[run]
        memory.tables.fill(0.0)
        memory.notes.fill(0.0)
        pair_visits.fill(0.0)
        state_visits.fill(0.0)
        unchecked = 0
        for done in range(len(alphas)):
            alpha = Rate(alphas[done], alpha_power, pair_visits)
            epsilon = Rate(epsilons[done], epsilon_power, state_visits)
            agent = Agent(q, alpha, epsilon, gamma, rngs[run])
            total, steps, terminated = method(world, agent, memory, *options)
            # Reading the whole table after each episode would cost more than the episode.
            unchecked += steps
            if unchecked > 16 * q.size or done == len(alphas) - 1:
                unchecked = 0
                if not _bounded(q, bound):
                    q.fill(np.nan)
                    break
            returns[run, done], lengths[run, done] = total, steps
            truncated[run, done] = not terminated
            if slots[done + 1] >= 0:
                for state, action in np.ndindex(q.shape):
                    history[run, slots[done + 1], state, action] = q[state, action]


def run_control(
    mdp: FiniteMDP,
    method: Any,
    options: tuple[Any, ...] = (),
    tables: int = 0,
    notes: int = 0,
    /,
    *,
    alpha: float | Schedule,
    epsilon: float | Schedule,
    gamma: float,
    episodes: int,
    runs: int = 1,
    seed: int = 0,
    initial: float = 0.0,
    max_steps: int | None = None,
    snapshots: ArrayLike = (),
) -> Control:
    """Run ``method(world, agent, memory, *options)``, which plays and learns from one episode."""
    alphas, epsilons = alpha_schedule(alpha), epsilon_schedule(epsilon)
    gamma, episodes = checks.fraction("gamma", gamma), checks.count("episodes", episodes)
    start = exact.blank_q(mdp, checks.number("initial", initial))
    size = (
        2.0 * checks.count("runs", runs) * (13 * episodes + start.nbytes * (1 + np.size(snapshots)))
    )
    checks.fits_in_memory("the results", size, "use fewer runs, episodes or snapshots")
    if gamma == 1 and mdp.time_limit is None and max_steps is None:
        mdp.require_an_end(exact.probabilities(mdp, None))
    world, slots = mdp.world(max_steps), snapshot_slots(snapshots, episodes)
    task = (world, gamma, divergence_bound(mdp, initial, world.step_limit))
    plan = (
        alphas.by_episode(episodes),
        alphas.power,
        epsilons.by_episode(episodes),
        epsilons.power,
        slots,
    )

    def work(rngs: np.ndarray) -> tuple[np.ndarray, ...]:
        curves, limit = (len(rngs), episodes), world.step_limit
        returns, q = np.full(curves, np.nan), np.tile(start, (len(rngs), 1, 1))
        history = np.full((len(rngs), slots.max() + 1, *start.shape), np.nan)
        history[:, : slots[0] + 1] = start
        memory = Memory(
            np.zeros((tables, *start.shape)), np.zeros(notes), room_for(limit), np.empty(limit + 1)
        )
        scratch = (memory, np.zeros(start.shape), np.zeros(len(start)))
        out = (returns, np.zeros(curves, np.int32), np.zeros(curves, bool), q, history)
        _run_all(method, options, task, plan, scratch, rngs.copy(), out)
        return *out, np.isnan(returns[:, -1])

    return Control(*over_runs(work, streams(seed, runs)))
