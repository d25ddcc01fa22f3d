"""Time the library beside its peers. Each job gets a new process, held to the same cores.

Times leave out imports. Unless marked warm, they include all that a process's first call costs.
Each is the median of three rounds, in which the contenders take turns. It needs Linux.

CONTEST=words picks contests by their titles, and BEFORE=commit adds the library as it was then.
"""

import json
import os
import re
import resource
import subprocess
import sys
import tempfile
import time
from functools import partial
from statistics import median

import maps
import peers
import pixel_peers
import pixels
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
        ("tdbook", our_steps(make, episodes), 3, 1),
    ]


def warm(prepare):
    """The same job, timed after a first call has paid for compiling and loading."""

    def prepare_warm(runs):
        prepare(1)()
        return prepare(runs)

    return prepare_warm


def first_ever(prepare):
    """The same job, with no compiled code on the disk."""

    def prepare_bare(runs):
        os.environ["NUMBA_CACHE_DIR"] = os.environ["EMPTY_FOLDER"]
        return prepare(runs)

    return prepare_bare


def our_dqn(runs):
    from tdbook import deep, envs

    def job():
        agents = deep.train(envs.cartpole(), deep.CHAPTER_DQN, steps=peers.STEPS, runs=runs)
        return agents.curves[:, -6:].mean()

    return job


def on_minatar(jax_loop, ours):
    return [
        ("JAX", jax_loop, 1, 1),
        ("JAX, tuned for a CPU", partial(jax_loop, tuned=True), 4, 1),
        ("tdbook", ours, 4, 1),
        ("tdbook", ours, 1, 1),
    ]


# The first of each list is the yardstick. Each entry is a label, a job, its runs and its cores.
CONTESTS = {
    "Cliff Q-learning": [
        ("Plain Python", peers.python_cliff, 300, 1),
        ("tdbook, warm", warm(our_cliff), 20_000, 1),
        ("tdbook, warm, two cores", warm(our_cliff), 20_000, 2),
        ("tdbook", our_cliff, 1000, 1),
        ("tdbook, first ever", first_ever(our_cliff), 1000, 1),
    ],
    "Q-learning on Blackjack-v1": from_steps(blackjack, 10_000),
    "Q-learning on a reader's corridor": from_steps(corridor, 30_000),
    "The source's DQN": [
        ("Stable-Baselines3, warm", warm(peers.stable_baselines), 3, 1),
        ("Plain torch", peers.plain_torch, 1, 1),
        ("tdbook", our_dqn, 1, 1),
        ("JAX", peers.jax_loop, 32, 1),
        ("tdbook", our_dqn, 32, 1),
        ("tdbook, first ever", first_ever(our_dqn), 32, 1),
        ("JAX", peers.jax_loop, 128, 1),
        ("tdbook", our_dqn, 128, 1),
    ],
    "The Nature DQN on Pong, warm": [
        ("Stable-Baselines3", pixel_peers.stable_baselines, 1, 1),
        ("Plain torch", pixel_peers.plain_torch, 1, 1),
        ("tdbook", pixels.pong, 1, 1),
    ],
    "DQN on MinAtar, warm": on_minatar(pixel_peers.jax_dqn, pixels.dqn),
    "Rainbow on MinAtar, warm": [("tdbook", pixels.rainbow, runs, 1) for runs in (4, 1)],
    "PQN on MinAtar, warm": on_minatar(pixel_peers.jax_pqn, pixels.pqn),
    "`optimal_q` with slip, warm": [
        ("Value iteration in SciPy, 90,000 cells", partial(maps.value_iteration, 300), 3, 1),
        ("tdbook, 90,000 cells", partial(maps.ours, 300), 3, 1),
        ("tdbook, 900,000 cells", partial(maps.ours, 949), 3, 1),
        ("tdbook, a million cells", partial(maps.ours, 1000), 3, 1),
    ],
}


def time_one(contest, index):
    _, prepare, runs, cores = CONTESTS[contest][index]
    psutil.Process().cpu_affinity(psutil.Process().cpu_affinity()[:cores])
    os.environ.update(TDBOOK_WORKERS=str(cores), OMP_NUM_THREADS="1", TDBOOK_PROGRESS="0")
    job, started = prepare(runs), time.perf_counter()
    reward = job()
    seconds, peak = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_SELF)
    shown = "" if reward is None else f"{reward:.3g}"
    print(json.dumps([seconds / runs, peak.ru_maxrss / 2**20, shown]))


def in_new_process(contest, index, commit):
    with tempfile.TemporaryDirectory() as folder:
        variables = os.environ | {"EMPTY_FOLDER": folder}
        script = __file__
        if commit:  # with its own benchmarks, which say the same settings in its own words
            archive = subprocess.check_output(["git", "archive", commit, "src", "benchmarks"])
            subprocess.run(["tar", "-xC", folder], input=archive, check=True)
            variables["PYTHONPATH"] = f"{folder}/src"
            script = f"{folder}/benchmarks/speed.py"
        command = [sys.executable, script, contest, str(index)]
        return json.loads(subprocess.check_output(command, env=variables))


def main():
    before = os.environ.get("BEFORE")
    for contest, entries in CONTESTS.items():
        if not re.search(os.environ.get("CONTEST", ""), contest):
            continue
        results = {(index, None): [] for index in range(len(entries))}
        if before:
            results |= {(i, before): [] for i, e in enumerate(entries) if "tdbook" in e[0]}
        for row in tqdm(ROUNDS * [*results], leave=False, disable=None):
            results[row].append(in_new_process(contest, *row))
        print(f"\n| {contest} | Runs | Time a run | Speed | Memory | Result |\n|:--{'|--:' * 5}|")
        yardstick = median(results[0, None])[0]
        for (index, commit), rounds in results.items():
            (label, _, runs, _), (seconds, memory, result) = entries[index], median(rounds)
            label += f", at {commit}" if commit else ""
            shown = f"{seconds:.3g} s" if seconds > 0.05 else f"{1000 * seconds:.3g} ms"
            cells = f"{runs:,} | {shown} | {yardstick / seconds:.3g}× | {memory:.2f} GB | {result}"
            print(f"| {label} | {cells} |", flush=True)


if __name__ == "__main__":
    time_one(sys.argv[1], int(sys.argv[2])) if sys.argv[1:] else main()
