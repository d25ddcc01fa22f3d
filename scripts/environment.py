"""Create .conda/ from environment.yml. Needs nothing beyond Python's standard library."""

import os
import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PREFIX = ROOT / ".conda"

INSTALL_MICROMAMBA = """
import asyncio, os, sys
from rattler import VirtualPackage, install, solve

async def main():
    records = await solve(["conda-forge"], ["micromamba"], virtual_packages=VirtualPackage.detect())
    await install(records, target_prefix=sys.argv[1], show_progress=False)

asyncio.run(main())
os._exit(0)  # rattler's background threads can crash an orderly shutdown
"""


def fetch_micromamba(folder: Path) -> str:
    print("No micromamba, mamba or conda on PATH: fetching a temporary micromamba.", flush=True)
    venv.create(folder / "venv", with_pip=True)
    python = str(folder / "venv/bin/python")
    subprocess.run([python, "-m", "pip", "install", "--quiet", "py-rattler"], check=True)
    subprocess.run([python, "-c", INSTALL_MICROMAMBA, str(folder / "tool")], check=True)
    return str(folder / "tool/bin/micromamba")


def main() -> None:
    wanted, stamp = (ROOT / "environment.yml").read_text(encoding="utf-8-sig"), PREFIX / ".ready"
    if not stamp.exists() or stamp.read_text(encoding="utf-8") != wanted:
        create_environment()
    stamp.write_text(wanted, encoding="utf-8")


def run_conda(*arguments: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        found = filter(None, map(shutil.which, ["micromamba", "mamba", "conda"]))
        tool = next(found, None) or fetch_micromamba(Path(scratch))
        # Without a root of its own, a temporary micromamba would keep its downloads beside itself.
        cache = {"MAMBA_ROOT_PREFIX": str(Path.home() / ".cache/tdbook-mamba")}
        variables = {**cache, **os.environ} if tool.startswith(scratch) else dict(os.environ)
        variables["PIP_ROOT_USER_ACTION"] = "ignore"
        subprocess.run([tool, *arguments, "--yes", "--quiet"], check=True, env=variables)


def create_environment() -> None:
    print("Creating .conda/ from environment.yml. This takes a few minutes, once.", flush=True)
    shutil.rmtree(PREFIX, ignore_errors=True)
    run_conda("env", "create", "--prefix", str(PREFIX), "--file", str(ROOT / "environment.yml"))
    pip = [str(PREFIX / "bin/python"), "-m", "pip", "install", "--quiet", "--no-deps"]
    pip += ["--root-user-action=ignore"]
    subprocess.run([*pip, "--no-build-isolation", "--editable", str(ROOT)], check=True)


if __name__ == "__main__":
    try:
        main()
    except subprocess.CalledProcessError as error:
        sys.exit(f"Could not create the environment: {Path(error.cmd[0]).name} failed, see above.")
