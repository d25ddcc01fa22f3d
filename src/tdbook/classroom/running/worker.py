"""Runs one submission's cells in order, in IPython, and tests each task where the student does.

It tells its supervisor before each step. A step that passes a limit ends this process, and the
next one skips that step.
"""

import contextlib
import os
import random
import re
import sys
import warnings
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

import tdbook.classroom
from tdbook.classroom import practice
from tdbook.classroom.assignment import Question
from tdbook.classroom.practice import Verdict, asserting, attempt, built_in, described
from tdbook.classroom.running.job import Job
from tdbook.classroom.running.statements import defined_by, is_stub, statements
from tdbook.classroom.tasks import NEED_TORCH

RETRIES = 3


class _Shell(InteractiveShell):
    def enable_gui(self, gui: Any = None) -> None:
        """There is no screen."""

    def showtraceback(self, *_: Any, **__: Any) -> None:
        """Nobody is reading, and drawing one is slow."""

    def ask_exit(self) -> None:
        raise SystemExit


def _new_shell(folder: str) -> InteractiveShell:
    config = Config({"HistoryManager": {"enabled": False}})
    shell = _Shell.instance(config=config, ipython_dir=str(Path(folder, ".ipython")))
    for installer in ("pip", "conda", "mamba", "micromamba", "uv"):  # not on the grader's machine
        shell.magics_manager.register_function(lambda line: None, "line", installer)
    return shell


class _Grader:
    def __init__(self, job: Job, pipe: Connection, shell: InteractiveShell) -> None:
        self.job = job
        self.pipe = pipe
        self.shell = shell
        self.names = shell.user_ns
        self.questions = {question.name: question for question in job.questions}
        self.marks = dict(job.marks)
        self.step = ""
        self.cells_run = 0
        self.failed: dict[str, tuple[str, BaseException]] = {}  # by step
        self.hopeless: dict[str, Any] = {}  # the work that passed a limit in its test

    def unpassed(self) -> list[Question]:
        return [
            q for q in self.job.questions if self.marks.get(q.name, Verdict("")).status != "passed"
        ]

    def run_statement(self, step: str, source: str) -> None:
        if step in self.job.stopped or is_stub(source) and defined_by(source) in self.names:
            return
        self.pipe.send(("begin", step))
        self.step = step
        self.failed.pop(step, None)
        result = self.shell.run_cell(source)
        if error := result.error_before_exec or result.error_in_exec:
            self.failed[step] = source, error

    def run_next_cell(self) -> None:
        self.cells_run += 1
        for i, source in enumerate(statements(self.job.cells[self.cells_run - 1]), 1):
            self.run_statement(f"Code cell {self.cells_run}, statement {i}", source)

    def later_cells_matter(self) -> bool:
        """The experiments take long, so they run only if something after them might earn marks."""
        words = [rf"\b{question.name}\b" for question in self.unpassed()]
        words += [r"\b(def|class|import|check)\b"] * any(q.is_task for q in self.unpassed())
        later = set(range(self.cells_run, len(self.job.cells))) - self.job.given
        return any(re.search(word, self.job.cells[i]) for word in words for i in later)

    def check(self, work: Any, assertions: Any = None) -> None:
        """Stands in for the notebook's `check`, so it sees the variables that the student's did."""
        name = practice.name_of(work, self.names, self.questions)
        if name and (question := self.questions[name]) in self.unpassed() and question.is_task:
            self.test(question, work, self.step)
            self.pipe.send(("begin", self.step))

    def test(self, question: Question, work: Any, when: str) -> None:
        step = f"test of {question.name} at {when}"
        if step in self.job.stopped:
            mark = self.job.stopped[step]
            self.hopeless[question.name] = work
        else:
            self.pipe.send(("begin", step))
            mark = attempt(lambda: self.run_checks(question, work))
        self.record(question, mark)

    def run_checks(self, question: Question, work: Any) -> None:
        if question.built_in:
            built_in(question.name, work)()
        for code in [*question.visible, *question.hidden]:
            asserting(lambda: exec(code, {"np": np, **self.names, question.name: work}))()  # noqa: B023

    def record(self, question: Question, mark: Verdict) -> None:
        self.marks[question.name] = mark
        self.pipe.send(("mark", (question.name, mark._replace(message=mark.message[:1000]))))

    def why_absent(self, name: str) -> Verdict:
        for source, error in self.failed.values():
            if defined_by(source) == name:
                status = "syntax error" if isinstance(error, SyntaxError) else "error"
                return Verdict(status, f"Its definition raised {described(error)}")
        if name in self.names:
            return Verdict("not done", "This is not written yet.")
        return Verdict("not found", f"Nothing in the notebook is called {name}.")

    def test_the_rest(self, when: str) -> bool:
        """Whether anything failed for want of a name."""
        for question in self.unpassed():
            if (work := self.names.get(question.name)) is None:
                self.record(question, self.why_absent(question.name))
            elif self.hopeless.get(question.name) is not work:
                self.test(question, work, when)
        return any("NameError" in self.marks[q.name].message for q in self.unpassed())

    def grade(self) -> None:
        while self.later_cells_matter():
            self.run_next_cell()
        wanting = self.test_the_rest("the end")
        for retry in range(RETRIES):  # for cells that were run out of order
            if not wanting:
                break
            while retry and self.cells_run < len(self.job.cells):
                self.run_next_cell()
            for step, (source, error) in list(self.failed.items()):
                if isinstance(error, NameError):
                    self.run_statement(step, source)
            wanting = self.test_the_rest(f"retry {retry}")
        errors = {step: error for step, (_, error) in self.failed.items()}
        notes = [
            f"{step}: {described(error)[:150]}."
            for step, error in errors.items()
            if not isinstance(error, NotImplementedError)
        ]
        self.pipe.send(("done", notes))


def main(job: Job, pipe: Connection, folder: str) -> None:
    os.chdir(folder)
    sys.path.insert(0, folder)
    for name, content in job.modules.items():
        Path(name).write_bytes(content)
    for stream in range(3):
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    warnings.simplefilter("ignore")
    grader = _Grader(job, pipe, _new_shell(folder))
    tdbook.classroom.check = grader.check
    # The given imports are here already, in case their cell was deleted.
    grader.names.update(np=np, check=grader.check)
    if NEED_TORCH & grader.questions.keys():
        import torch

        grader.names["torch"] = torch
        torch.manual_seed(0)
    random.seed(0)
    np.random.seed(0)  # noqa: NPY002 (so that regrading gives the same result)
    with contextlib.suppress(BrokenPipeError):
        grader.grade()
