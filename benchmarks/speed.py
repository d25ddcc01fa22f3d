"""Time the library beside its peers. Each job gets a new process, held to the same cores.

Times leave out imports. Unless marked warm, they include all that a first call costs, such as
compiling. Each is the median of three rounds, in which the contenders take turns. Holding a process
to a core needs Linux or Windows. CONTEST=words picks contests by their titles.
"""

import json
import os
import re
import subprocess
import sys
import time
from statistics import median

import peers
import psutil
from tqdm import tqdm

ROUNDS = 3


def our_cliff(runs):
    from tdbook import envs, tabular

    settings = dict(alpha=0.5, epsilon=0.1, gamma=1.0, episodes=500, runs=runs)
    return lambda: (
        tabular.control(envs.cliff(), tabular.q_learning, **settings).returns[:, -100:].mean()
    )


def blackjack():
    import gymnasium as gym

    return gym.make("Blackjack-v1")


def corridor():
    """An environment whose steps cost next to nothing, so that the learner's own cost shows."""
    import gymnasium as gym

    class Corridor(gym.Env):
        observation_space, action_space = gym.spaces.Discrete(21), gym.spaces.Discrete(2)

        def reset(self, *, seed=None, options=None):
            self.cell = 0
            return 0, {}

        def step(self, action):
            self.cell = max(self.cell + 2 * action - 1, 0)
            return self.cell, -1.0, self.cell == 20, False, {}

    return Corridor()


def our_steps(make, episodes):
    def prepare(runs):
        from tdbook import tabular

        settings = dict(alpha=0.1, epsilon=0.1, gamma=1.0, episodes=episodes, runs=runs)
        return lambda: (
            tabular.control(make, tabular.q_learning, **settings).returns[:, episodes // 2 :].mean()
        )

    return prepare


def from_steps(make, episodes):
    return [
        ("Plain Python", warm(peers.python_steps(make, episodes)), 3, 1),
        ("tdbook, warm", warm(our_steps(make, episodes)), 3, 1),
        ("tdbook", our_steps(make, episodes), 3, 1),
    ]


def warm(prepare):
    """The same job, timed after a first call has paid for compiling and loading."""

    def prepare_warm(runs):
        prepare(1)()
        return prepare(runs)

    return prepare_warm


def our_dqn(runs):
    from tdbook import deep, envs

    def job():
        agents = deep.train(envs.cartpole(), deep.CHAPTER_DQN, steps=peers.STEPS, runs=runs)
        return agents.curves[:, -6:].mean()

    return job


# The first of each list is the yardstick. Each entry is a label, a job, its runs and its cores.
CONTESTS = {
    "Cliff Q-learning": [
        ("Plain Python", peers.python_cliff, 300, 1),
        ("tdbook, warm", warm(our_cliff), 20_000, 1),
        ("tdbook, warm, two cores", warm(our_cliff), 20_000, 2),
        ("tdbook", our_cliff, 20_000, 1),
        ("tdbook", our_cliff, 1000, 1),
    ],
    "Q-learning on Blackjack-v1": from_steps(blackjack, 10_000),
    "Q-learning on a reader's corridor": from_steps(corridor, 30_000),
    "The source's DQN": [
        ("Stable-Baselines3, warm", warm(peers.stable_baselines), 3, 1),
        ("Plain torch, warm", warm(peers.plain_torch), 1, 1),
        ("tdbook, warm", warm(our_dqn), 1, 1),
        ("Plain torch", peers.plain_torch, 1, 1),
        ("tdbook", our_dqn, 1, 1),
        ("JAX", peers.jax_loop, 32, 1),
        ("tdbook", our_dqn, 32, 1),
        ("JAX", peers.jax_loop, 128, 1),
        ("tdbook", our_dqn, 128, 1),
    ],
}


def time_one(contest, index):
    _, prepare, runs, cores = CONTESTS[contest][index]
    psutil.Process().cpu_affinity(psutil.Process().cpu_affinity()[:cores])
    os.environ.update(TDBOOK_WORKERS=str(cores), OMP_NUM_THREADS="1", TDBOOK_PROGRESS="0")
    job, started = prepare(runs), time.perf_counter()
    reward = float(job())
    print(json.dumps([(time.perf_counter() - started) / runs, reward]))


def main():
    for contest, entries in CONTESTS.items():
        if not re.search(os.environ.get("CONTEST", ""), contest):
            continue
        results = [[] for _ in entries]
        for index in tqdm(ROUNDS * [*range(len(entries))], leave=False, disable=None):
            output = subprocess.check_output([sys.executable, __file__, contest, str(index)])
            results[index].append(json.loads(output))
        print(f"\n| {contest} | Runs | Time a run | Speed | Late reward |\n|:--|--:|--:|--:|--:|")
        yardstick = median(seconds for seconds, _ in results[0])
        for (label, _, runs, _), rounds in zip(entries, results, strict=True):
            seconds, reward = median(rounds)
            shown = f"{seconds:.3g} s" if seconds > 0.05 else f"{1000 * seconds:.3g} ms"
            print(f"| {label} | {runs:,} | {shown} | {yardstick / seconds:.1f}× | {reward:.3g} |")


if __name__ == "__main__":
    time_one(sys.argv[1], int(sys.argv[2])) if sys.argv[1:] else main()
