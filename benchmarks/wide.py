"""Time every method on one core, once compiled, at its usual size and at ten times it."""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial

import gymnasium as gym
import maps
import numpy as np
from torch import nn

from tdbook import deep, envs, linear, tabular

CLIFF, WALK, POLE = envs.cliff(time_limit=500), envs.random_walk(19, -1), envs.cartpole()
ACTING = dict(epsilon=0.1, gamma=1.0, episodes=500)
SMALL = deep.DQN(hidden=(64,), batch=32, warmup=100)
BINS = dict(atoms=21, value_range=(0, 100))


def control(method, **options):
    return lambda size: partial(method, CLIFF, runs=int(1000 * size), **ACTING, **options)


def prediction(rule, **options):
    settings = dict(alpha=0.05, gamma=1.0, episodes=100, **options)
    return lambda size: partial(tabular.predict, WALK, rule, runs=int(1000 * size), **settings)


def training(agent, env=POLE, runs=32, steps=2000, least=150):
    def job(size):
        return partial(deep.train, env, agent, steps=max(int(steps * size), least), runs=runs)

    return job


def solving(size, slip):
    return maps.ours(int(300 * size**0.5), slip=slip)


def from_log(size, method, *arguments):
    log = tabular.collect_log(envs.random_mdp(50, 4, seed=0), episodes=int(10_000 * size))
    return partial(method, log, *arguments, gamma=0.99)


def from_arrays(size):
    states, rng = int(1000 * size**0.5), np.random.default_rng(0)
    chances = rng.dirichlet(np.ones(states), (4, states))
    return partial(envs.from_arrays, chances, rng.normal(size=(states, 4)))


def own_module(inputs, outputs):
    return nn.Sequential(nn.Linear(inputs, 64), nn.ReLU(), nn.Linear(64, outputs))


def own_loss(values, targets):
    return (values - targets) ** 2


def with_checkpoints(size):
    def job():
        with tempfile.TemporaryDirectory() as folder:
            training(SMALL)(size)(checkpoint=folder, checkpoint_every=int(500 * size) + 1)

    return job


def using(size, use):
    agents = deep.train("CartPole-v1", SMALL, steps=200, runs=32)
    seen = np.random.default_rng(0).normal(size=(int(1000 * size), 4)).astype(np.float32)
    return partial(use, agents, seen)


# Each job takes a size, and returns what to time.
JOBS = {
    **{
        f"`{r.__name__}`, 1,000 cliff runs": control(tabular.control, method=r, alpha=0.5)
        for r in (tabular.q_learning, tabular.sarsa, tabular.expected_sarsa)
    },
    "`double_q_learning`": control(tabular.double_q_learning, alpha=0.5),
    "`n_step_sarsa`": control(tabular.n_step_sarsa, n=4, alpha=0.3),
    "`sarsa_lambda`": control(tabular.sarsa_lambda, lam=0.8, alpha=0.3),
    "`mc_control`": control(tabular.mc_control, alpha=0.1),
    "`off_policy_mc_control`": control(tabular.off_policy_mc_control),
    "`curious_q_learning`": control(tabular.curious_q_learning, alpha=0.5),
    "Q-learning on Taxi, 100 runs": lambda size: (
        lambda: tabular.control(
            envs.from_gymnasium("Taxi-v4"),
            tabular.q_learning,
            alpha=0.5,
            runs=int(100 * size),
            **ACTING,
        )
    ),
    "The same from steps, 2 runs": lambda size: partial(
        tabular.control,
        lambda: gym.make("Taxi-v4"),
        tabular.q_learning,
        alpha=0.5,
        runs=int(2 * size) or 1,
        **ACTING,
    ),
    **{
        f"`{r.__name__}`, 1,000 walk runs": prediction(r)
        for r in (tabular.td_zero, tabular.first_visit_mc, tabular.every_visit_mc)
    },
    "`n_step_td`": prediction(tabular.n_step_td, n=4),
    **{
        f"`{r.__name__}`": prediction(r, lam=0.8)
        for r in (
            tabular.td_lambda,
            tabular.replacing_td_lambda,
            tabular.true_online_td,
            tabular.offline_lambda_return,
        )
    },
    "`batch_td`, 1,000 five-state runs": lambda size: partial(
        tabular.predict_batch,
        envs.random_walk(),
        tabular.batch_td,
        gamma=1.0,
        episodes=100,
        runs=int(1000 * size),
    ),
    "Importance sampling, a million hands": lambda size: partial(
        tabular.off_policy_returns,
        envs.blackjack(),
        envs.stick_on(20),
        gamma=1.0,
        episodes=1000,
        runs=int(1000 * size),
    ),
    "`evaluate_log`, 100,000 rows": lambda size: from_log(
        size, tabular.evaluate_log, np.full((50, 4), 0.25)
    ),
    "`offline_q_learning`": lambda size: from_log(size, tabular.offline_q_learning),
    "`tiled_td`, 100 runs": lambda size: partial(
        linear.tiled_td,
        envs.random_walk(200, -1, 20),
        linear.tile_coding(0, 199),
        range(200),
        alpha=0.1,
        gamma=1.0,
        episodes=200,
        runs=int(100 * size),
    ),
    "`tiled_sarsa`, 100 runs": lambda size: partial(
        linear.tiled_sarsa,
        envs.mountain_car(),
        alpha=0.5,
        epsilon=0,
        gamma=1.0,
        episodes=100,
        runs=int(100 * size),
    ),
    "`tdc`, 10,000 sweeps": lambda size: partial(
        linear.sweep, linear.baird(), linear.tdc, alpha=0.005, beta=0.05, sweeps=int(10_000 * size)
    ),
    "`optimal_q`, 300 × 300 map": partial(solving, slip=0),
    "`optimal_q`, the same with slip": partial(solving, slip=0.2),
    "`from_arrays`, 4 million chances": from_arrays,
    "DQN, 32 runs of 2,000 steps": training(SMALL),
    "The same with checkpoints": with_checkpoints,
    "With your own network": training(SMALL.but(network=own_module, hidden=(128,))),
    "With your own loss": training(SMALL.but(loss=own_loss)),
    "C51": training(SMALL.but(loss="c51", **BINS)),
    "HL-Gauss": training(SMALL.but(loss="hl_gauss", **BINS)),
    "Rainbow": training(deep.rainbow((0, 100), SMALL, atoms=21)),
    "Soft MoE": training(SMALL.but(experts=4)),
    "PQN": training(deep.PQN(hidden=(64,))),
    "Agent57, 32 runs on the cue": training(deep.Agent57(warmup=400), envs.cue(), least=480),
    "MEME": training(deep.MEME(warmup=400), envs.cue(), least=480),
    "BBF, 4 runs of a tenth the steps": training(deep.BBF(warmup=100), runs=4, steps=200),
    "DQN on catch": training(SMALL, envs.catch()),
    "DQN on Gymnasium's CartPole-v1": training(SMALL, "CartPole-v1"),
    "`act`, 1,000 calls": partial(using, use=lambda agents, seen: [*map(agents.act, seen)]),
    "`q`, 1,000 observations": partial(using, use=deep.Agents.q),
}


def timed(job):
    started = time.perf_counter()
    return job(), time.perf_counter() - started


if __name__ == "__main__":
    os.environ.update(TDBOOK_WORKERS="1", TDBOOK_PROGRESS="0")
    print("| Job | Usual size | Ten times | Million steps a second |\n|:--|--:|--:|--:|")
    for label, job in JOBS.items():
        if any(word in label for word in sys.argv[1:] or [""]):
            job(0.01)()
            (result, usual), (_, large) = timed(job(1)), timed(job(10))
            rate = f"{result.lengths.sum() / usual / 1e6:.0f}" if hasattr(result, "lengths") else ""
            print(f"| {label} | {usual:.2f} s | {large:.1f} s | {rate} |", flush=True)
    for statement in (
        "import tdbook",
        "from tdbook import envs, exact, tabular",
        "from tdbook import deep",
    ):
        seconds = timed(partial(subprocess.run, [sys.executable, "-c", statement]))[1]
        print(f"| `{statement}` | {seconds:.2f} s | | |")
