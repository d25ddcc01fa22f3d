"""The outside programs that rendering needs: Quarto, npm and Node."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from tdbook.build.errors import BuildError

_HOW_TO_GET = {
    "quarto": "Quarto 1.9 or later, from https://quarto.org or `conda install quarto`",
    **dict.fromkeys(("npm", "node"), "Node.js, from https://nodejs.org or `conda install nodejs`"),
}


class ToolError(BuildError):
    def __init__(self, command: str, log: str) -> None:
        super().__init__(f"`{command}` reported a problem:\n{log.strip()[-4000:]}")
        self.log = log


def require(program: str) -> str:
    if found := shutil.which(program):
        return found
    raise BuildError(
        f"rendering needs {program}, which is not on PATH. Install {_HOW_TO_GET[program]}. "
        "`tdbook check` works without it."
    )


def run(program: str, *arguments: str, folder: Path) -> str:
    """Run a program and give its output. Quarto exits 0 on a broken link, so warnings fail."""
    done = subprocess.run(
        [require(program), *arguments],
        cwd=folder,
        # Under LANG=C, Pandoc fails on an accented path.
        env={**os.environ, "LC_ALL": "C.UTF-8", "QUARTO_PYTHON": sys.executable},
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        check=False,
    )
    log = re.sub(r"\x1b\[[0-9;]*m", "", done.stdout + done.stderr)
    if done.returncode or program == "quarto" and re.search(r"\bWARN(ING)?\b", log):
        raise ToolError(" ".join([program, *arguments]), log)
    return done.stdout
