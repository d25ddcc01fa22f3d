"""Time the commands behind the make targets, on a fresh copy of the book.

The one argument, 1 by default, multiplies the run counts, as in `make SCALE=10`.
"""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil


def resident_bytes(process):
    """Of a process and all its children. Shared libraries count once for each."""
    with contextlib.suppress(psutil.Error):
        return sum(p.memory_info().rss for p in [process, *process.children(recursive=True)])
    return 0


def measure(label, command, **variables):
    started, peak = time.perf_counter(), 0
    process = psutil.Popen(["tdbook", command], env=os.environ | variables, stdout=sys.stderr)
    while process.poll() is None:
        peak = max(peak, resident_bytes(process))
        with contextlib.suppress(psutil.TimeoutExpired):
            process.wait(0.2)
    if process.wait():
        raise subprocess.CalledProcessError(process.wait(), f"tdbook {command}")
    print(f"| {label} | {time.perf_counter() - started:.1f} s | {peak / 1e9:.1f} GB |", flush=True)


def main(scale="1"):
    os.environ["TDBOOK_SCALE"] = scale
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        subprocess.run(["tdbook", "init", "."], stdout=sys.stderr, check=True)
        print("| Target | Time | Peak memory |\n|:--|--:|--:|")
        measure("`make`, from nothing", "build")
        measure("`make`, nothing changed", "build")
        measure("`make check`, after `make`", "check")
        if float(scale) == 1:  # no other can be accepted
            measure("`make accept`, after `make`", "accept")
        with Path("chapters/06-td-control.qmd").open("a", encoding="utf-8") as page:
            page.write("\nOne more sentence.\n")
        measure("`make`, after a prose edit", "build")
        measure("`make assignments`", "assignments")
        measure("`make draft`, from nothing", "build", TDBOOK_DRAFT="1")


if __name__ == "__main__":
    main(*sys.argv[1:])
