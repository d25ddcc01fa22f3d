"""How often a correct book fails the check, and how large a regression can pass it.

The first two parts resample the runs stored in data/baseline/. The third takes seeds as arguments,
builds the deep sections at each, and checks every seed's results against every other's.
"""

import itertools
import os
import sys
from collections import Counter
from pathlib import Path

import numpy as np

from tdbook import stats
from tdbook.build import baseline, drift
from tdbook.build.execute import execute
from tdbook.build.project import Project
from tdbook.build.results import load_fresh
from tdbook.records.entries import Entries, Entry

TRIALS = 4000
ACCEPTED = {page: baseline.accepted(page) for page in Project(Path()).pages}
ENTRIES = [entry for record in ACCEPTED.values() for entry in record.numbers.values()]
CHAOTIC = drift.count_chaotic(ACCEPTED.values())
POLE_STUDIES = ("source", "ladder", "devices", "the_cart_pole", "noise", "forecast", "seeds")
rng = np.random.default_rng(0)


def resampled(runs):
    return rng.choice(runs, len(runs))


def study(runs):
    value, se, low, high, count = stats.mean(runs)
    return Entries.of([Entry("x", "chaotic", value, se, low, high, count, runs.tolist())])


def drifts(old, new):
    return any(drift.number_changes(study(old), study(new), CHAOTIC))


def false_alarms():
    """The stored runs stand for all that might be. Entries fail together, so this overcounts."""
    print("| Resampled | Entries | Books in 100 that fail | Most often |\n|:--|--:|--:|:--|")
    trials = {
        # Both studies are drawn afresh, so that the accepted one can be unlucky too.
        "chaotic": lambda runs: drifts(resampled(runs), resampled(runs)),
        # Twice, since the stored runs differ from the truth as much as a repeat does.
        "claim": lambda runs: resampled(resampled(runs)).mean() <= 0,
    }
    for kind, fails in trials.items():
        stored = {e.name: np.array(e.samples) for e in ENTRIES if e.kind == kind and e.samples}
        failed = {name: [fails(runs) for _ in range(TRIALS)] for name, runs in stored.items()}
        worst = max(failed, key=lambda name: sum(failed[name]))
        rate = 100 * np.any(list(failed.values()), axis=0).mean()
        print(f"| {kind} | {len(stored)} | {rate:.2f} | {worst}: {np.mean(failed[worst]):.2%} |")


def scores_in(studies):
    return [e for e in ENTRIES if e.name.startswith(tuple(f"study.{name}." for name in studies))]


def regressions():
    """For each agent's score: the fall that is caught half the time, and dead runs."""
    print("\n| Task | Agents | Fall that passes: median, largest | A quarter dead is caught |")
    print("|:--|--:|--:|--:|")
    at_random = {e.name: e.value for e in ENTRIES if "random" in e.name}
    for task, dead, entries in [
        ("Cart-pole", at_random["cartpole.random.return"], scores_in(POLE_STUDIES)),
        ("Catch", at_random["catch.random"] / 50 - 1, scores_in(("catch", "experts"))),
    ]:
        learners = [e for e in entries if e.low > dead]
        falls = [drift.tolerance(e, CHAOTIC) / (e.value - dead) for e in learners]
        caught = {}
        for entry in learners:
            runs, alive = np.array(entry.samples), np.arange(entry.runs) % 4 > 0
            tries = [drifts(runs, np.where(alive, resampled(runs), dead)) for _ in range(100)]
            caught[entry.name] = np.mean(tries) >= 0.99
        spans = f"{np.median(falls):.0%}, {max(falls):.0%}"
        print(f"| {task} | {len(learners)} | {spans} | {sum(caught.values())} |")
        for name in (name for name, always in caught.items() if not always):
            print(f"not always caught: {name}", file=sys.stderr)


def trained_at(seed):
    os.environ["TDBOOK_SEED"] = seed
    project = Project(Path())
    pages = [page for page, record in ACCEPTED.items() if drift.count_chaotic([record])]
    results = {page: load_fresh(project, page, strictly=False) for page in pages}
    if stale := [page for page in pages if not results[page]]:
        results |= execute(project, stale)
    return {page: baseline.of_run(page, result) for page, result in results.items()}


def trained_changes(old, new):
    """Another seed also moves what is seeded, which another processor would not."""
    numbers = [Entries.of(e for e in r.numbers.values() if e.kind == "chaotic") for r in (old, new)]
    loose = [name for name, mark in old.marks.items() if mark.kind in ("trained", "either")]
    yield from drift.number_changes(*numbers, CHAOTIC)
    yield from (c for c in drift.mark_changes(old, new) if c.startswith(tuple(loose)))
    yield from drift.faults(new.numbers)


def other_seeds(seeds):
    books, alarms, failed = {seed: trained_at(seed) for seed in seeds}, Counter(), 0
    pairs = list(itertools.permutations(books, 2))
    for a, b in pairs:
        found = [c for page in books[a] for c in trained_changes(books[a][page], books[b][page])]
        alarms.update(f"seed {a} against {b}: {change}" for change in found)
        failed += bool(found)
    print(f"\n{failed} of {len(pairs)} pairs of seeds fail", *alarms, sep="\n")


if __name__ == "__main__":
    if sys.argv[1:]:
        other_seeds(sys.argv[1:])
    else:
        false_alarms()
        regressions()
