import errno
import shutil
import time
from itertools import filterfalse
from pathlib import Path

import psutil
import pytest

from tdbook.build import commands
from tdbook.build.project import Project

ONE = "chapters/01-one.qmd"
STALLS = """import outer, pathlib, time
from tdbook._core.workers import spread

def stall(_):
    pathlib.Path("started").touch()
    time.sleep(200)

if not pathlib.Path("started").exists():
    list(spread(stall, [0, 1]))
"""


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_killed_build_leaves_nothing_running_and_the_next_resumes(book):
    before = book.snapshot("_book", "data")
    book.edit(ONE, "import outer\n", STALLS)
    build = book.start("build", TDBOOK_WORKERS="2")
    wait_for((book.root / "started").exists)
    family = psutil.Process(build.pid).children(recursive=True)
    build.kill()
    build.wait()
    wait_for(lambda: all(map(gone, family)))
    assert len(family) >= 2 and book.snapshot("_book", "data") == before
    assert "Running 01\n" in book.run("build")
    book.run("check")


def test_a_terminated_build_stops_a_kernel_too_busy_to_notice(book):
    book.edit(ONE, "import outer\n", 'open("started", "w").close() or sum(range(10**12))\n')
    build = book.start("check")
    wait_for((book.root / "started").exists)
    family = psutil.Process(build.pid).children(recursive=True)
    try:
        build.terminate()
        assert "stopped" in build.communicate(timeout=60)[0]
        wait_for(lambda: all(map(gone, family)), seconds=10)
    finally:
        for process in filterfalse(gone, family):
            process.kill()


def test_a_build_killed_between_its_two_renames_gets_its_book_back(book):
    before = book.snapshot("_book")
    (book.root / "_book").rename(book.root / "_build/previous_book")
    book.run("check")
    assert book.snapshot("_book") == before


@pytest.mark.parametrize(
    ("command", "place"),
    [(commands.accept, "baseline"), *((commands.build, p) for p in ["coming", "results", "html"])],
)
def test_a_full_disk_loses_nothing(book, monkeypatch, command, place):
    book.edit("data/input.txt", "2", "3")
    before, write = book.snapshot("_book", "data"), Path.write_bytes

    def fill_the_disk(path, content):
        if place not in path.parts:
            return write(path, content)
        write(path, content[:10])
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(Path, "write_bytes", fill_the_disk)
        patch.setattr(shutil, "copyfile", lambda a, b, **_: fill_the_disk(b, a.read_bytes()))
        command(Project(book.root))
    assert book.snapshot("_book", "data") == before
    book.run("build")
    assert "égale 3" in book.page("02-two")


def test_damaged_caches_are_made_again(book):
    one, two = sorted(book.root.glob("_build/results/*/*.json"))
    one.write_text(one.read_text().replace('"value": 2.0', '"value": 9.0'))
    two.write_bytes(b"\x00\xff{")
    (book.root / "_build/html/_book/chapters/01-one.html").write_text("junk")
    assert "Running 01, 02" in book.run("build")
    assert "The mean is 2.00" in book.page("01-one")


def test_two_builds_at_once_take_turns(book):
    book.edit("data/input.txt", "2", "3")
    builds = [book.start("build") for _ in range(2)]
    outputs = [build.communicate(timeout=200)[0] for build in builds]
    assert [build.returncode for build in builds] == [0, 0]
    assert sum("Running 02" in output for output in outputs) == 1
    assert "égale 3" in book.page("02-two")


def test_crlf_sources_with_a_bom_build_under_the_c_locale(book):
    for name in (
        ONE,
        "chapters/02-two.qmd",
        "_quarto.yml",
        "references.bib",
        "data/baseline/01.csv",
        "data/baseline/marks/01.csv",
    ):
        path = book.root / name
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    book.edit("data/input.txt", "2", "2.0")
    assert "Running 02\n" in book.run("build", LANG="C", LC_ALL="C")
    book.run("check", LANG="C", LC_ALL="C")
    assert "Deux égale 2" in book.page("02-two")
