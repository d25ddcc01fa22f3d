"""Writing each assignment as a student's notebook and an instructor's solution."""

import ast
import textwrap
from pathlib import Path

from tdbook._core.course import read_course
from tdbook._core.files import write_atomically
from tdbook._core.fingerprints import digest
from tdbook._core.ipynb import NotebookCell, code_cell, markdown_cell, notebook_json
from tdbook._core.markdown import pipe_table
from tdbook.build.sources import Cell, Prose
from tdbook.classroom.assignment import Assignment, Question, defined_by, name_of, read_all

RUBRIC = "## Rubric"


def made_for(assignment: Assignment, seed: int) -> dict[str, str]:
    return {"assignment": assignment.name, "variant": digest(seed)[:8]}


def _outline(node: ast.FunctionDef | ast.ClassDef) -> str:
    """Built from names, arguments and docstrings alone, so that nothing else can come along."""
    docstring = ast.get_docstring(node)
    body = [f'"""{docstring}{chr(10) * (chr(10) in docstring)}"""'] if docstring else []
    if isinstance(node, ast.FunctionDef):
        head = f"def {node.name}({ast.unparse(node.args)}):"
        text = "\n".join([*body, "raise NotImplementedError"])
    else:
        methods = [part for part in node.body if isinstance(part, ast.FunctionDef)]
        public = [m for m in methods if not m.name.startswith("_") or m.name.endswith("__")]
        bases = ", ".join(map(ast.unparse, node.bases))
        head = f"class {node.name}({bases}):" if bases else f"class {node.name}:"
        text = "\n\n".join([*body, *map(_outline, public)]) or "pass"
    kept = [ast.unparse(d) for d in node.decorator_list]
    marks = "".join(f"@{d}\n" for d in kept if d in ("property", "staticmethod", "classmethod"))
    return f"{marks}{head}\n{textwrap.indent(text, '    ')}"


def _stub(cell: Cell) -> str:
    node = defined_by(cell)
    if isinstance(node, ast.Assign):
        return f"{name_of(cell)} = None  # type your answer, as a number"
    return _outline(node)


def _self_check(question: Question) -> list[NotebookCell]:
    name = question.name
    if question.visible:
        assertions = textwrap.indent("\n".join(question.visible), "    ")
        head = f"from tdbook.classroom import check\n\n\ndef check_{name}():"
        return [code_cell(f"{head}\n{assertions}\n\n\ncheck({name}, check_{name})")]
    return [code_cell(f"check({name})")] if question.built_in else []


def _cells(assignment: Assignment, block: Prose | Cell, solved: bool) -> list[NotebookCell]:
    if isinstance(block, Prose):
        return [markdown_cell(block.text.strip())] if block.text.strip() else []
    match block.options["role"]:
        case "given":
            return [code_cell(block.code)]
        case "hidden-check" if solved:
            return [code_cell(f"# Hidden check\n{block.code}")]
        case "model-answer":
            written = assignment.written[block.line]
            cell = markdown_cell(f"**{written.label}**\n\n{written.model if solved else ''}")
            return [cell | {"metadata": {"tdbook": {"written": written.name}}}]
        case "task" | "answer":
            question = assignment.questions.get(name_of(block))
            code = block.code if solved else question and question.starter or _stub(block)
            return [code_cell(code), *(_self_check(question) if question else ())]
    return []


def _rubric(assignment: Assignment) -> NotebookCell:
    rows = [
        [f"`{q.name}`", f"{q.points:g}", "passes its check" if q.is_task else "is right"]
        for q in assignment.questions.values()
    ]
    for written in assignment.written.values():
        rows.append(
            [written.name.replace("_", " ").capitalize(), f"{written.points:g}", written.rubric]
        )
    note = (
        "The grader runs your notebook from the top, with the same checks. So restart, run all the "
        "cells, and read the checks before you hand in. A task may not call `tdbook`'s learners or "
        "solvers. Your instructor marks the written answers."
    )
    return markdown_cell(
        f"{RUBRIC}\n\n{pipe_table(['Part', 'Points', 'Earned if it'], rows)}\n\n{note}"
    )


def notebook(assignment: Assignment, seed: int, solved: bool) -> str:
    cells = [cell for block in assignment.blocks for cell in _cells(assignment, block, solved)]
    return notebook_json([*cells, _rubric(assignment)], tdbook=made_for(assignment, seed))


def write_all(root: Path) -> None:
    seed = read_course(root).seed
    for assignment in read_all(root, seed):
        for folder, ending, solved in (("student", "", False), ("solutions", "-solution", True)):
            path = root / "_assignments" / folder / f"hw{assignment.number}{ending}.ipynb"
            write_atomically(path, notebook(assignment, seed, solved))
    print("Hand out _assignments/student/. Keep _assignments/solutions/ to yourself.")
