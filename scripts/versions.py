"""Run the documented examples after `pip install .`, which takes the newest dependencies."""

import os
import re
import subprocess
import sys
import tempfile
import venv
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PAGES = ("README.md", "docs/library.md", "chapters/own-problem.qmd")


def run_examples(prefix: Path, page: str) -> None:
    text = (ROOT / page).read_text(encoding="utf-8")
    script = prefix / f"{Path(page).stem}-examples.py"
    script.write_text("\n".join(re.findall(r"(?ms)^```\{?python\}?\n(.*?)^```", text)), "utf-8")
    variables = {**os.environ, "MPLBACKEND": "agg", "PYTHONPATH": "", "TDBOOK_PROGRESS": "0"}
    command = [prefix / "bin/python", script]
    if subprocess.run(command, cwd=prefix, env=variables, stdout=subprocess.DEVNULL).returncode:
        sys.exit(f"the examples in {page} fail on the newest dependencies")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor() as pool:
        prefix = Path(scratch)
        venv.create(prefix, with_pip=True)
        pip = [str(prefix / "bin/python"), "-m", "pip", "install", "--quiet", "--no-compile"]
        subprocess.run([*pip, str(ROOT)], check=True)
        list(pool.map(partial(run_examples, prefix), PAGES))
    print("The examples run on the newest dependencies.")


if __name__ == "__main__":
    main()
