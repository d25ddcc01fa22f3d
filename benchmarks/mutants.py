"""Plant the bugs of bugs.toml in a copy of the book, one at a time, and see what catches each.

For each bug we run the tests of its part of the library, and the drift check of one section that it
touches, which trains its agents again. For a bug marked `probes` we compare the probes alone, which
a draft computes in full: if one drifts, so would the whole check. Arguments pick bugs by words in
their names.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections import Counter
from pathlib import Path

from tdbook.build.init import PARTS

ROOT = Path(__file__).resolve().parent.parent
BUGS = tomllib.loads((ROOT / "benchmarks/bugs.toml").read_text(encoding="utf-8"))

LIKELIEST = {
    "exact": ["exact"],
    "linear": ["linear"],
    "logs": ["offline"],
    "prediction": ["_rules", "importance", "schedules", "by_hand"],
    "learner": ["deep/learner", "deep/targets", "deep/dqn"],
    "rules": ["losses", "networks", "fused", "deep/settings"],
    "replay": ["replay"],
    "training": ["training/loop"],
    "agent57": ["agent57/", "meme/"],
    "bbf": ["bbf/"],
}

PROBLEMS = {
    "probes": r"probe\.",
    "claims": "the claim",
    "prose": "the prose",
    "files": "figures/",
    "numbers": r"\S+ drifted",
    "marks": "",
}

COMPARE_PROBES = """
import sys
from pathlib import Path
from tdbook.build import baseline, drift
from tdbook.build.execute import execute
from tdbook.build.project import Project

project = Project(Path())
(page,) = project.select(sys.argv[1])
runs = baseline.accepted(page).numbers, execute(project, [page])[page].numbers
old, new = ({n: e for n, e in run.items() if n.startswith("probe.")} for run in runs)
sys.exit("\\n".join(drift.number_changes(old, new, 0)) or 0)
"""


def test_files(file):
    """The tests of this file's part of the library, the likeliest to fail first."""
    folder = ROOT / "tests" / ("deep" if "/deep/" in file else "library")
    first = next((name for name, words in LIKELIEST.items() if any(w in file for w in words)), "")
    paths = sorted(folder.glob("test_*.py"), key=lambda path: path.stem != f"test_{first}")
    return [str(path.relative_to(ROOT)) for path in paths if "cluster" not in path.name]


def guards(copy, bug):
    """The output of the tests and of the drift check, each empty if it passed."""

    def run(*command, **variables):
        variables = {
            **os.environ,
            "PYTHONPATH": str(copy / "src"),
            "PYTHONDONTWRITEBYTECODE": "1",
            **variables,
        }
        done = subprocess.run(
            [sys.executable, *command],
            cwd=copy,
            env=variables,
            capture_output=True,
            timeout=900,
            text=True,
        )
        return done.stdout + done.stderr if done.returncode else ""

    section, file = bug["section"], bug["file"]
    tests = run("-m", "pytest", "-x", "-q", *test_files(file)) if has_tests(file) else ""
    if bug.get("probes"):
        return tests, run("-c", COMPARE_PROBES, section, TDBOOK_DRAFT="1")
    return tests, run("-m", "tdbook.cli", "check", "--section", section)


def has_tests(file):
    return file.startswith("src/") and "/plot/" not in file


def verdict(check):
    """How many of each kind of thing the check objected to."""
    if "Traceback" in check or "cell failed" in check:
        return "a cell failed" if "cell failed" in check else check
    if not check:
        return "passes"
    lines = [re.sub(r"^[\w-]+: ", "", line) for line in check.splitlines()]
    problems = [
        line for line in lines if not line.startswith(("ran ", "Running", "Find", "the check"))
    ]
    kinds = Counter(
        next(k for k, start in PROBLEMS.items() if re.match(start, p)) for p in problems
    )
    return ", ".join(f"{kind} {count}" for kind, count in sorted(kinds.items()))


def main():
    missed = 0
    print("| Bug | Section | First test to fail | Drift check |\n|:--|:--|:--|:--|")
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch)
        for part in (*PARTS, "src", "tests", "pyproject.toml", "_build/agents"):
            if (ROOT / part).exists():
                copier = shutil.copytree if (ROOT / part).is_dir() else shutil.copy
                copier(ROOT / part, copy / part)
        for name, bug in BUGS.items():
            if sys.argv[1:] and not any(word in name for word in sys.argv[1:]):
                continue
            path = copy / bug["file"]
            original = path.read_text(encoding="utf-8")
            path.write_text(original.replace(bug["right"], bug["wrong"], 1), encoding="utf-8")
            tests, check = guards(copy, bug)
            path.write_text(original, encoding="utf-8")
            failed = re.search(r"FAILED \S+::(\w+)", tests)
            missed += not (failed or check)
            first = f"`{failed[1]}`" if failed else "none"
            print(f"| {name} | {bug['section']} | {first} | {verdict(check)} |", flush=True)
    sys.exit(f"the tests and the check both missed {missed} bugs" if missed else 0)


if __name__ == "__main__":
    main()
