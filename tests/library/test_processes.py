"""What only a process of its own can show: running on NumPy alone, Ctrl-C, and logs."""

import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

ONLY_NUMPY = """
import sys
for name in "numba scipy pandas gymnasium joblib psutil tqdm matplotlib torch".split():
    sys.modules[name] = None
"""
EVERY_METHOD = """
import numpy as np
from tdbook import envs, tabular as t

def noisy(q, reward, next_state, next_action, epsilon, gamma):
    return reward + gamma * q[next_state].max() + np.random.random()

found = []
for mdp, gamma in [(envs.gridworld("S..\\n#CG", slip=0.2), 1), (envs.maximization_bias(3), 0.9)]:
    shared = dict(gamma=gamma, episodes=12, runs=2, seed=5)
    alpha = t.per_visit(0.7, 0.5)
    for method, options in [
        (t.sarsa, {}), (t.q_learning, {}), (t.expected_sarsa, {}), (t.double_q_learning, {}),
        (t.n_step_sarsa, {"n": 3}), (t.sarsa_lambda, {"lam": 0.5}), (t.mc_control, {}),
        (t.off_policy_mc_control, {}), (t.curious_q_learning, {}), (noisy, {}),
    ][: None if gamma == 1 else 1]:
        options |= {} if method is t.off_policy_mc_control else {"alpha": alpha}
        runs = t.control(mdp, method, epsilon=0.3, max_steps=30, **shared, **options)
        found += [runs.q, runs.returns]
    for method in [t.first_visit_mc, t.every_visit_mc, t.td_zero]:
        found += [t.predict(mdp, method, alpha=alpha, **shared).errors]
    found += [t.predict(mdp, method, **shared).errors for method in (t.batch_td, t.batch_mc)]
    for method in [t.td_lambda, t.true_online_td, t.online_lambda_return, t.offline_lambda_return]:
        found += [t.predict(mdp, method, alpha=alpha, lam=0.5, **shared).v]
    found += [*t.off_policy_returns(mdp, None, **shared), *t.sample_episodes(mdp)[0]]
result = np.concatenate([array.ravel() for array in found])
"""


def python(code, **options):
    command = [sys.executable, "-W", "error", "-c", code]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options)


def test_numpy_alone_gives_the_same_results():
    alone, here = python(f"{ONLY_NUMPY}{EVERY_METHOD}print(*result.tolist())"), {}
    exec(EVERY_METHOD, here)
    assert np.array_equal(np.array(alone.communicate()[0].split(), float), here["result"])


@pytest.mark.parametrize(
    "call",
    [
        "t.control(loop, t.sarsa, alpha=0.1, epsilon=0.1, gamma=0.9, episodes=n)",
        "t.control(envs.to_gymnasium(loop), t.sarsa, alpha=0.1, epsilon=0, gamma=0.9, episodes=n)",
        "t.predict(loop, t.td_zero, alpha=0.1, gamma=0.9, episodes=n)",
    ],
    ids=["control", "from steps", "predict"],
)
def test_ctrl_c_stops_a_single_run(call):
    process = python(
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "from tdbook import envs, tabular as t; loop = envs.loop(0, time_limit=100_000)\n"
        f"n = 1; {call}; print(flush=True); n = 2_000_000\n"  # which would take an hour
        f"try: {call}\nexcept KeyboardInterrupt: print('stopped')"
    )
    try:
        process.stdout.readline()
        time.sleep(0.5)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=30)[0] == "stopped\n"
    finally:
        process.kill()


def test_a_log_gets_a_few_lines_of_progress_with_the_recent_return():
    code = (
        "from tdbook import deep, envs; from tdbook._core import progress\n"
        "progress.QUIET_SECONDS = 0; deep.train(envs.cartpole(), steps=30_000)"
    )
    variables = {**os.environ, "TDBOOK_PROGRESS": "1"}
    log = python(code, stderr=subprocess.PIPE, env=variables).communicate()[1]
    assert 1 <= len(log.splitlines()) <= 10 and "return " in log.splitlines()[-1]
