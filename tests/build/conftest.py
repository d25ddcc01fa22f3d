import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

CONFIG = """project: {type: book, execute-dir: project}
book:
  title: Tiny
  chapters: [index.qmd, chapters/01-one.qmd, chapters/02-two.qmd]
bibliography: references.bib
format:
  html: {theme: none}
"""
ONE = """# One {#sec-one}

```{python}
import outer
from tdbook.book import ledger

ledger.mean("one.mean", [outer.value(), 2, 3])
ledger.claim("one.large", [5, 6, 7, 6], 1.0)
```

The mean is `{python} ledger["one.mean"].to(2)`, as @book says. See @sec-two.
"""
TWO = """# Two {#sec-two}

```{python}
from pathlib import Path

from tdbook.book import ledger

_ = ledger.exact("two.read", float(Path("data/input.txt").read_text()))
```

Deux égale `{python} ledger["two.read"]`.
"""
FILES = {
    "_quarto.yml": CONFIG,
    "index.qmd": "# Welcome {.unnumbered}\n",
    "references.bib": "@book{book, author={A Committee}, title={A Book}, year={2000}}\n",
    "chapters/01-one.qmd": ONE,
    "chapters/02-two.qmd": TWO,
    "outer.py": "import inner\n\ndef value():\n    return inner.VALUE\n",
    "inner.py": "VALUE = 1\n",
    "data/input.txt": "2",
}


@dataclass
class Book:
    root: Path

    def start(self, *arguments, **variables):
        command = [sys.executable, "-m", "tdbook.cli", *arguments]
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8"}
        return subprocess.Popen(command, cwd=self.root, env={**os.environ, **variables}, **output)

    def run(self, *arguments, fails=False, **variables):
        process = self.start(*arguments, **variables)
        output = process.communicate(timeout=300)[0]
        assert bool(process.returncode) == fails, output
        return output

    def edit(self, name, old, new):
        text = (self.root / name).read_text(encoding="utf-8")
        assert old in text
        (self.root / name).write_text(text.replace(old, new), encoding="utf-8")

    def page(self, name):
        return (self.root / "_book/chapters" / f"{name}.html").read_text(encoding="utf-8")

    def snapshot(self, *folders):
        paths = (path for folder in folders for path in (self.root / folder).rglob("*"))
        return {path: path.read_bytes() for path in paths if path.is_file()}


@pytest.fixture(scope="session")
def built_once(tmp_path_factory):
    root = tmp_path_factory.mktemp("original")
    for name, text in FILES.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text(text, encoding="utf-8")
    Book(root).run("accept")
    Book(root).run("build")
    return root


@pytest.fixture
def book(built_once, tmp_path):
    """A small book, built and accepted, in a path with a space and an accent."""
    return Book(Path(shutil.copytree(built_once, tmp_path / "mon livre é")))


@pytest.fixture(scope="session")
def book_at():
    return Book
