"""A stored result is used only where running the page again would give the same."""

from dataclasses import replace

import numba
import pytest

from tdbook import deep, envs
from tdbook.book import studies

TWO = "chapters/02-two.qmd"
READ = 'float(Path("data/input.txt").read_text())'
IN_A_WORKER = """sum(__import__("joblib").Parallel(2)(
    __import__("joblib").delayed(lambda: float(Path("data", "input" + ".txt").read_text()) / 2)()
    for _ in "ab"))"""


def write(name, text):
    return lambda book: (book.root / name).write_text(text)


@pytest.mark.parametrize(
    ("reading", "change"),
    [
        ('len(list(Path("data").iterdir()))', write("data/more.md", "")),
        (IN_A_WORKER, write("data/input.txt", "3")),
        ('float(Path("..", "outside.txt").read_text())', write("../outside.txt", "3")),
        (
            'float(__import__("os").popen("cat ../outside.txt").read())',
            write("../outside.txt", "3"),
        ),
    ],
    ids=["a listed folder", "a worker", "outside the book", "another program"],
)
def test_a_build_notices_whatever_a_page_read(book, reading, change):
    (book.root.parent / "outside.txt").write_text("2")
    book.edit(TWO, READ, reading)
    book.run("check")
    change(book)
    assert "two.read drifted: old 2, new 3" in book.run("build")


def test_a_page_that_starts_only_python_workers_is_kept(book):
    book.edit(TWO, READ, IN_A_WORKER)
    book.run("check")
    assert "Running" not in book.run("check")


def test_a_variable_that_a_page_reads_is_an_input(book):
    book.edit(TWO, READ, 'float(__import__("os").getenv("SIZE", 2))')
    book.run("check")
    assert "Running" not in book.run("check", UNRELATED="1")
    assert "old 2, new 3" in book.run("check", fails=True, SIZE="3")


def test_the_check_distrusts_a_result_once_any_file_but_the_text_changes(book):
    book.edit(TWO, READ, '2 + Path("data", "flag").exists()')  # which no audit hook reports
    book.run("check")
    book.edit(TWO, "Deux égale", "Deux vaut")
    assert "Running" not in book.run("check")
    (book.root / "data/flag").touch()
    assert "old 2, new 3" in book.run("check", fails=True)


def test_stored_agents_are_never_lent_to_another_environment(monkeypatch, tmp_path):
    monkeypatch.setenv("TDBOOK_CACHE", str(tmp_path))
    agent = {"DQN": deep.DQN(hidden=(8,), batch=8, warmup=20)}

    def losses(env):
        return studies._train_or_load(env, agent, 100, 1, 0, [])["DQN"].history.loss[0, -1]

    pole = envs.cartpole()
    blind = replace(pole, observe=numba.njit(lambda state, seen: seen.fill(0)))
    found = [losses(env) for env in [pole, blind, replace(pole, n_actions=3), pole]]
    assert len(set(found)) == 3 and found[0] == found[3]
    assert len(list(tmp_path.glob("*.safetensors"))) == 2
