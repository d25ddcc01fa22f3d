"""Run the documented examples on the oldest and the newest packages that pyproject.toml admits.

Python and torch come from conda-forge, whose torch has a small build for the CPU. The rest come
from PyPI, as they would for a reader.
"""

import os
import re
import subprocess
import sys
import tempfile
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from environment import ROOT, run_conda

PAGES = ("README.md", "docs/library.md", "chapters/own-problem.qmd")
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
LOWEST = dict(requirement.split(">=") for requirement in PROJECT["dependencies"])


def examples(page: str) -> str:
    text = (ROOT / page).read_text(encoding="utf-8")
    return "\n".join(re.findall(r"(?ms)^```\{?python\}?\n(.*?)^```", text))


def install(prefix: Path, oldest: bool) -> None:
    least_python = "python=" + PROJECT["requires-python"].removeprefix(">=")
    # For the newest, torch chooses the Python: the latest Python may have only an older torch.
    base = [least_python, f"pytorch-cpu={LOWEST['torch']}"] if oldest else ["pytorch-cpu"]
    channel = ("--override-channels", "--channel", "conda-forge")
    run_conda("create", "--prefix", str(prefix), *channel, *base, "pip")
    wanted = [f"{n}=={v}" if oldest else f"{n}>={v}" for n, v in LOWEST.items() if n != "torch"]
    pip = [str(prefix / "bin/python"), "-m", "pip", "install", "--quiet", "--no-compile"]
    pip += ["--root-user-action=ignore"]
    subprocess.run([*pip, "--upgrade", "--prefer-binary", *wanted], check=True)
    subprocess.run([*pip, "--no-deps", str(ROOT)], check=True)


def run_examples(prefix: Path) -> None:
    python = str(prefix / "bin/python")
    report = "import sys; from importlib.metadata import version as v; "
    report += f"print(sys.version.split()[0], *(n + ' ' + v(n) for n in {list(LOWEST)}), sep=', ')"
    subprocess.run([python, "-c", report], check=True)
    variables = {**os.environ, "MPLBACKEND": "agg", "PYTHONPATH": "", "TDBOOK_PROGRESS": "0"}
    for page in PAGES:
        script = prefix / f"{Path(page).stem}-examples.py"
        script.write_text(examples(page), encoding="utf-8")
        done = subprocess.run(
            [python, script], cwd=prefix, env=variables, stdout=subprocess.DEVNULL
        )
        if done.returncode:
            sys.exit(f"the examples in {page} fail on the {prefix.name} dependencies")
    print(f"The examples run on the {prefix.name} dependencies.", flush=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor() as pool:
        prefixes = [Path(scratch, "oldest"), Path(scratch, "newest")]
        for prefix in prefixes:
            install(prefix, oldest=prefix.name == "oldest")
        list(pool.map(run_examples, prefixes))


if __name__ == "__main__":
    main()
