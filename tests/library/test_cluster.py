import os
import time

import numpy as np
import pytest

from tdbook import deep, envs, tabular
from tdbook._core.workers import spread

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def cluster():
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(n_workers=2, silence_logs=50, **options) as local:
        yield local.scheduler_address


def results():
    settings = {"alpha": 0.5, "epsilon": 0.1, "gamma": 1, "episodes": 20, "runs": 30}
    agent = deep.DQN(hidden=(8,), batch=8, warmup=50)
    trained = deep.train(envs.cartpole(), agent, steps=200, runs=40)
    return tabular.control(envs.cliff(), tabular.sarsa, **settings).q, trained.q(np.ones(4))


def test_results_do_not_depend_on_the_workers(cluster, monkeypatch):
    found = []
    for name, value in [
        ("TDBOOK_WORKERS", "1"),
        ("TDBOOK_WORKERS", "3"),
        ("TDBOOK_CLUSTER", cluster),
    ]:
        monkeypatch.setenv(name, value)
        found.append(results())
    for other in found[1:]:
        assert all(map(np.array_equal, found[0], other, strict=True))


def test_losing_a_worker_loses_nothing(cluster, monkeypatch, tmp_path):
    death = tmp_path / "died"

    def square(n):
        if n == 5 and not death.exists():
            death.write_text(str(os.getpid()))
            os._exit(1)
        time.sleep(0.05)
        return n * n

    monkeypatch.setenv("TDBOOK_CLUSTER", cluster)
    assert list(spread(square, range(16))) == [n * n for n in range(16)]
    assert int(death.read_text()) != os.getpid()
