"""Time the library beside its peers. Each job gets a new process, held to the same cores.

Times leave out imports. Unless marked warm, they include all that a first call costs, such as
compiling. Each is the median of three rounds, in which the contenders take turns. Holding a process
to a core needs Linux or Windows.
"""

import json
import os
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
        results = [[] for _ in entries]
        for index in tqdm(ROUNDS * [*range(len(entries))], leave=False, disable=None):
            output = subprocess.check_output([sys.executable, __file__, contest, str(index)])
            results[index].append(json.loads(output))
        print(f"\n| {contest} | Runs | Time a run | Speed | Late reward |\n|:--|--:|--:|--:|--:|")
        yardstick = median(seconds for seconds, _ in results[0])
        for (label, _, runs, _), rounds in zip(entries, results, strict=True):
            seconds, reward = median(rounds)
            shown = f"{seconds:.3g} s" if seconds > 0.05 else f"{1000 * seconds:.3g} ms"
            print(f"| {label} | {runs:,} | {shown} | {yardstick / seconds:.1f}× | {reward:.0f} |")


if __name__ == "__main__":
    time_one(sys.argv[1], int(sys.argv[2])) if sys.argv[1:] else main()
