"""Machine code is kept on disk, and is never used for other code than it was made from."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import tdbook

PROGRAM = """
from numba.core import event
from tdbook import acting, envs, tabular

def learn(rule=tabular.q_learning, env=envs.cliff()):
    runs = tabular.control(env, rule, alpha=0.5, epsilon=0.1, gamma=0.9, episodes=30, max_steps=99)
    return runs.returns.sum()

with event.install_recorder("numba:compile") as compiles:
    {}
print(len(compiles.buffer) > 0, result)
"""


@pytest.fixture(scope="module")
def warmed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("library")
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(tdbook.__file__).parent, folder / "tdbook", ignore=ignore)
    compiled, result = run(folder)
    assert compiled
    return folder, result


@pytest.fixture
def library(warmed, tmp_path):
    return shutil.copytree(warmed[0], tmp_path / "copy")


def run(folder, statement="result = learn()", **variables):
    """Whether a new process compiled anything, and its result."""
    variables = {k: v for k, v in os.environ.items() if k != "NUMBA_CACHE_DIR"} | variables
    command = [sys.executable, "-W", "error", "-c", PROGRAM.format(statement)]
    compiled, result = subprocess.check_output(command, cwd=folder, env=variables).split()
    return compiled == b"True", float(result)


def test_a_second_process_compiles_nothing(warmed, library):
    assert run(library) == (False, warmed[1])


def test_an_edit_to_a_helper_in_another_file_is_seen(warmed, library):
    path, before = library / "tdbook/acting.py", len(list(library.rglob("*.nbc")))
    path.write_text(path.read_text().replace("uniform(rng) >= epsilon", "uniform(rng) >= 0.7"))
    compiled, result = run(library)
    assert compiled and result != warmed[1]
    assert result == run(library, NUMBA_DISABLE_JIT="1")[1]
    assert len(list(library.rglob("*.nbc"))) == before


def test_a_patch_in_one_process_never_reaches_the_next(warmed, library):
    for path in library.rglob("*.nbc"):
        path.unlink()
    patched = (
        "own = acting.uniform; acting.uniform = envs.world.normal; learn(); "
        "acting.uniform = own; result = learn(tabular.sarsa)"  # which still links to the patch
    )
    run(library, patched)
    wanted = "result = learn(tabular.sarsa)"
    assert run(library, wanted)[1] == run(library, wanted, NUMBA_DISABLE_JIT="1")[1]


def test_a_damaged_entry_is_compiled_again(warmed, library):
    for path in library.rglob("*.nbc"):
        path.write_bytes(path.read_bytes()[:-50] + bytes(50))
    assert run(library) == (True, warmed[1])


def test_closures_kept_by_different_processes_stay_apart(warmed, library):
    other = "learn(env=envs.corridor())"
    expected = warmed[1] + run(library, f"result = {other}")[1]
    assert run(library, f"result = learn() + {other}") == (False, expected)


def test_a_readers_rule_is_not_kept(library):
    before = {path.name for path in library.rglob("*.nbc")}
    run(library, "result = learn(lambda q, r, s, a, e, g: r + g * q[s, a])")
    new = {path.name for path in library.rglob("*.nbc")} - before
    assert not [name for name in new if "lambda" in name or "run_all" in name]
