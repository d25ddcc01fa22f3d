import csv
import functools
import json
import shutil
import tempfile
from pathlib import Path

import pytest

from tdbook.classroom import handouts
from tdbook.classroom.assignment import read_all
from tdbook.classroom.grading import grade
from tdbook.classroom.running.supervision import Limits

ROOT = Path(__file__).parents[2]


@pytest.fixture
def course(tmp_path):
    shutil.copytree(ROOT / "assignments", tmp_path / "assignments")
    shutil.copytree(ROOT / "chapters", tmp_path / "chapters")
    return tmp_path


@pytest.fixture
def graded(course):
    """Grades files given by name and text, and gives each student's row with their feedback."""

    def run(files, limits=Limits(), zipped=False, **options):  # noqa: B008
        inbox = Path(tempfile.mkdtemp(dir=course))
        for name, text in files.items():
            (inbox / name).parent.mkdir(parents=True, exist_ok=True)
            (inbox / name).write_bytes(text.encode() if isinstance(text, str) else text)
        inbox = Path(shutil.make_archive(inbox, "zip", inbox)) if zipped else inbox
        run.output = grade(course, inbox, None, None, limits, **options)
        with (run.output / "gradebook.csv").open(encoding="utf-8-sig") as file:
            rows = list(csv.DictReader(file))
        feedback = [(run.output / row["feedback"]).read_text(encoding="utf-8") for row in rows]
        run.rows = [row | {"text": text} for row, text in zip(rows, feedback, strict=True)]
        return {row["student"]: row for row in run.rows}

    return run


@pytest.fixture(scope="session")
def solution():
    """A solved notebook, with some of its text replaced."""
    assignments = functools.cache(functools.partial(read_all, ROOT))

    def make(*edits, rearrange=list, number=1, seed=0):
        notebook = json.loads(handouts.notebook(assignments(seed)[number - 1], seed, solved=True))
        for old, new in edits:
            assert any(old in cell["source"] for cell in notebook["cells"]), old
            for cell in notebook["cells"]:
                cell["source"] = cell["source"].replace(old, new)
        return json.dumps(notebook | {"cells": rearrange(notebook["cells"])})

    return make
