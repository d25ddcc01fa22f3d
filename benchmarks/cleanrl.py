"""Our training returns at 250,000 steps, beside those that CleanRL publishes for 500,000.

We average each seed's last 100 training episodes, exploration included, and give the mean and
standard deviation over seeds. The settings were chosen on other seeds. Arguments pick rows, such as
"Acrobot-v1 PQN".
"""

import sys

import numpy as np

from tdbook import deep

SHARED = dict(hidden=(64, 64), learning_rate=0.002, exploration=0.1, epsilon_end=0.01)
SHARED |= dict(cut_traces=False, scale_rewards=False)
DQN = deep.DQN(n_step=3, buffer=100_000, warmup=2000, update_every=8, target_every=250, **SHARED)
PQN = deep.PQN(rollout=32, **SHARED)
# On Acrobot, a seed that stops exploring before it first swings up may never learn.
ACROBOT_DQN = DQN.but(exploration=0.25, layer_norm=True, learning_rate=0.003)
ACROBOT_PQN = PQN.but(exploration=0.25, hidden=(128,), learning_rate=0.005, lam=0.9)

# Our agent, and CleanRL's mean and spread.
ROWS = {
    "CartPole-v1 DQN": (DQN, 488.7, 16.1),
    "CartPole-v1 C51": (DQN.but(loss="c51", value_range=(0, 100)), 481.2, 20.5),
    "CartPole-v1 PQN": (PQN, 495.1, 6.9),
    "Acrobot-v1 DQN": (ACROBOT_DQN, -91.5, 7.2),
    "Acrobot-v1 C51": (DQN.but(loss="c51", value_range=(-100, 0)), -87.7, 5.5),
    "Acrobot-v1 PQN": (ACROBOT_PQN, -95.6, 5.7),
}

if __name__ == "__main__":
    print("| Task and agent | CleanRL | Ours | Reached |\n|:--|--:|--:|:--|")
    for row in sys.argv[1:] or ROWS:
        agent, mean, spread = ROWS[row]
        trained = deep.train(row.split()[0], agent, steps=250_000, runs=5)
        late = [returns[-100:].mean() for returns in trained.returns]
        ours = f"{np.mean(late):.1f} ± {np.std(late):.1f}"
        reached = "yes" if np.mean(late) >= mean - spread else "no"
        print(f"| {row} | {mean} ± {spread} | {ours} | {reached} |", flush=True)
