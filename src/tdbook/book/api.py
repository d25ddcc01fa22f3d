"""The API reference: what griffe reads in the library's source, and the examples/ as they run."""

import re
from functools import cache
from pathlib import Path
from typing import Any
from unittest.mock import patch

import griffe
import matplotlib.pyplot as plt
from IPython.utils.capture import capture_output

from tdbook._core.fingerprints import LIBRARY
from tdbook.book.outputs import emit

EXAMPLES = Path(__file__).with_name("examples")
WIDTH = 88
_STARS = {griffe.ParameterKind.var_positional: "*", griffe.ParameterKind.var_keyword: "**"}


@cache
def _library() -> Any:
    # griffe would ask git about the repository, and a page that runs a program is never cached.
    with patch.object(griffe.GitInfo, "from_package", return_value=None):
        return griffe.load("tdbook", search_paths=[LIBRARY.parent], allow_inspection=False)


def examples(module: str) -> tuple[str, dict[tuple[str, ...], str]]:
    """The code that they all begin with, and each example by the names in its title."""
    cells = (EXAMPLES / f"{module}.py").read_text(encoding="utf-8").split("# %%")[1:]
    (_, setup), *cases = (cell.split("\n", 1) for cell in cells)
    return setup.strip(), {tuple(title.split()): code.strip() for title, code in cases}


def _code(text: str, language: str = "python") -> str:
    return f"````{language}\n{text}\n````"  # four, since an example may print a fence


def _prose(thing: Any) -> str:
    # Outside code spans, these characters would begin Markdown or a citation.
    parts = re.split(r"(`+[^`]*`+)", thing.docstring.value if thing.docstring else "")
    return "".join(
        p if p.startswith("`") else re.sub(r"([*^@\[\]<>#_])", r"\\\1", p) for p in parts
    )


def _parameters(thing: Any) -> dict[str, str]:
    if thing.is_class and "NamedTuple" in map(str, thing.bases):  # griffe gives these none
        fields = (field for field in thing.members.values() if field.is_attribute)
        return {
            f.name: f"{f.name}: {f.annotation}" + f" = {f.value}" * bool(f.value) for f in fields
        }
    written: dict[str, str] = {}
    for p in (p for p in thing.parameters if p.name != "self"):
        if p.kind is griffe.ParameterKind.keyword_only and not any("*" in k for k in written):
            written["*"] = "*"
        name = _STARS.get(p.kind, "") + p.name
        default = f" = {p.default}" if p.default is not None and p.kind not in _STARS else ""
        written[name] = name + (f": {p.annotation}" if p.annotation else "") + default
    return written


def _signature(name: str, thing: Any) -> str:
    """On one line if it fits. Else each parameter has its own, with its comment in the source."""
    if thing.is_attribute:
        return f"{name} = {thing.value}"
    parameters = _parameters(thing)
    notes = dict[str, str]()
    for owner in [*reversed(thing.mro()), thing] if thing.is_class else []:
        notes |= dict(re.findall(r"(?m)^    (\w+): .*(  # .*)$", owner.source))
    returns = f" -> {thing.returns}" if thing.is_function and thing.returns else ""
    short = f"{name}({', '.join(parameters.values())}){returns}"
    if len(short) <= WIDTH and not notes:
        return short
    lines = [f"    {text},{notes.get(key, '')}" for key, text in parameters.items()]
    return "\n".join([f"{name}(", *lines, f"){returns}"])


def _members(thing: Any) -> str:
    lines = []
    for name, member in sorted(thing.all_members.items()) if thing.is_class else []:
        if name.startswith("_") or not member.docstring:
            continue
        call = f"({', '.join(_parameters(member).values())})" if member.is_function else ""
        kind = f" -> {member.returns}" if member.is_function else f": {member.annotation}"
        lines.append(f"- `.{name}{call}{kind}`. {' '.join(_prose(member).split())}")
    return "\n".join(lines)


def _printed(code: str, names: dict[str, Any]) -> str:
    with capture_output(stderr=False) as captured:
        exec(code, names)
    plt.close("all")
    shown = [o.data.get("text/plain") or o.data.get("text/markdown") for o in captured.outputs]
    return "\n".join(filter(None, [captured.stdout.rstrip(), *shown]))


def index(*modules: str) -> None:
    """Display a link to each entry."""
    rows = []
    for module in modules:
        names = sorted((n for title in examples(module)[1] for n in title), key=str.lower)
        links = " ".join(f"[`{name}`](#{module}.{name})" for name in names)
        rows.append(f"**`{module}`**: {links}")
    emit({"text/markdown": "::: {.api-index}\n" + "\n\n".join(rows) + "\n:::"})


def reference(module: str) -> None:
    """Display a module's docstring, then each public name with its example."""
    setup, cases = examples(module)
    source = _library()[module]
    names: dict[str, Any] = {"__name__": "__main__"}
    _printed(setup, names)
    parts = [_prose(source), "The examples begin with:", _code(setup)]
    for title, code in cases.items():
        for name in title:
            thing = source[name]
            parts.append(f"### `{module}.{name}` {{#{module}.{name} .unnumbered .unlisted}}")
            parts += [_code(_signature(name, thing)), _prose(thing), _members(thing)]
        parts += ["*For example:*", _code(code)]
        if output := _printed(code, dict(names)):
            parts.append(_code(output, "{.text .printed}"))
    emit({"text/markdown": "\n\n".join(filter(None, parts))})
