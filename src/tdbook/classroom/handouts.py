"""Writing each assignment as a student's notebook and an instructor's solution."""

import ast
from pathlib import Path

from tdbook._core.course import read_course
from tdbook._core.files import write_atomically
from tdbook._core.fingerprints import digest
from tdbook._core.ipynb import NotebookCell, code_cell, markdown_cell, notebook_json
from tdbook._core.markdown import pipe_table
from tdbook.build.sources import Cell, Prose
from tdbook.classroom.assignment import Assignment, defined_by, name_of, read_all
from tdbook.classroom.submissions import INTERPRETATION


def made_for(assignment: Assignment, seed: int) -> dict[str, str]:
    return {"assignment": assignment.name, "variant": digest(seed)[:8]}


def _stub(cell: Cell) -> str:
    """Built from the name, arguments and docstring alone, so that nothing else can come along."""
    node = defined_by(cell)
    if isinstance(node, ast.Assign):
        return f"{name_of(cell)} = None  # type your answer, as a number"
    docstring = ast.get_source_segment(cell.code, node.body[0]) if ast.get_docstring(node) else ""
    head = f"def {node.name}({ast.unparse(node.args)}):"
    return f"{head}\n    {docstring}\n    raise NotImplementedError"


def _cells(assignment: Assignment, block: Prose | Cell, solved: bool) -> list[NotebookCell]:
    if isinstance(block, Prose):
        return [markdown_cell(block.text.strip())] if block.text.strip() else []
    role = block.options["role"]
    if role == "given":
        return [code_cell(block.code)]
    if role == "hidden-check":
        return [code_cell(f"# Hidden check\n{block.code}")] if solved else []
    if role == "model-answer":
        return [
            markdown_cell(
                f"**{INTERPRETATION}**\n\n{ast.literal_eval(block.code).strip() if solved else ''}"
            )
        ]
    question = assignment.questions[name_of(block)]
    checks = [code_cell(f"check({question.name})")] if question.checked else []
    return [code_cell(block.code if solved else _stub(block)), *checks]


def _rubric(assignment: Assignment) -> NotebookCell:
    rows = [
        [f"`{q.name}`", f"{q.points:g}", "passes the grader's check"]
        for q in assignment.questions.values()
    ]
    for block in assignment.blocks:
        if isinstance(block, Cell) and block.options["role"] == "model-answer":
            rows.append(["Interpretation", str(block.options["points"]), block.options["rubric"]])
    note = (
        "The grader runs checks like yours on other inputs. It runs only your definitions and what "
        "they need, and they may not use `tdbook`. Your instructor marks the interpretation."
    )
    return markdown_cell(
        f"## Rubric\n\n{pipe_table(['Part', 'Points', 'Earned if it'], rows)}\n\n{note}"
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
