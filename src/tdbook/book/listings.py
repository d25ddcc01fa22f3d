"""The library's source as a page shows it: with no decorators or type annotations."""

import ast
import inspect
import textwrap
from typing import Any

from tdbook.book.outputs import emit


def plain_source(function: Any, docstring: bool = True) -> str:
    source = textwrap.dedent(inspect.getsource(inspect.unwrap(function)))
    definition = ast.parse(source).body[0]
    if not isinstance(definition, ast.FunctionDef):
        return source.rstrip()
    for part in ast.walk(definition.args):
        if isinstance(part, ast.arg):
            part.annotation = None
    first = definition.body[1 if ast.get_docstring(definition) and not docstring else 0]
    lines = source.splitlines()
    start = first.lineno - 1
    while lines[start - 1].lstrip().startswith("#"):
        start -= 1
    return "\n".join([f"def {definition.name}({ast.unparse(definition.args)}):", *lines[start:]])


def listing(*functions: Any, numbered: bool = False) -> None:
    """Display functions' source, as it is in the library that just ran.

    `numbered` counts the lines of a body from 1, as the box of its algorithm does.
    """
    code = "\n\n\n".join(plain_source(function, not numbered) for function in functions)
    language = '{.python .numberLines startFrom="0"}' if numbered else "python"
    emit({"text/markdown": f"```{language}\n{code}\n```"})
