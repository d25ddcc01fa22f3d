"""The parts of Quarto that would put unchecked results on a page, each refused by name."""

import re

from tdbook.build.errors import BuildError
from tdbook.build.project import Project
from tdbook.build.sources import Page, without_code

PRINTED = {"typst": "pdf", "pdf": "pdf", "epub": "epub", "docx": "docx"}  # and their suffixes
_REFUSED_OPTIONS = ("ipynb-filters", "ipynb-shell-interactivity", "server", "knitr", "julia")
_OTHER_CELL = re.compile(r"(?m)^[ \t]*`{3,}[ \t]*\{(?!(?:python|mermaid|dot|ojs)\b)(\w+)[ ,}]")
_ONLY_PYTHON = "tdbook runs and checks only ```{python} cells"


def formats(project: Project) -> list[str]:
    given = project.config.get("format") or "html"
    return [given] if isinstance(given, str) else list(given)


def _refuse_in_page(page: Page) -> None:
    for name in _REFUSED_OPTIONS:
        if name in page.options:
            raise BuildError(f"{page.path}: tdbook does not support Quarto's `{name}` option")
    if page.options.get("engine", "jupyter") != "jupyter" and page.cells:
        raise BuildError(f"{page.path}: `engine: {page.options['engine']}`, but {_ONLY_PYTHON}")
    if page.options.get("enabled") is False and page.cells:
        raise BuildError(f"{page.path}: tdbook always runs cells: for `enabled`, use `eval: false`")
    if page.path.endswith(".md") and page.cells:
        raise page.error(page.cells[0].line, "a page with cells must be .qmd, not .md")
    if other := _OTHER_CELL.search(page.text):
        raise page.error(page.line_at(other.start()), f"a {{{other[1]}}} cell, but {_ONLY_PYTHON}")
    if embed := re.search(r"\{\{< +embed ", without_code(page.text)):
        why = "tdbook does not support {{< embed >}}, whose outputs are old and unchecked"
        raise page.error(page.line_at(embed.start()), f"{why}: list the notebook as a chapter")
    for inline in page.inline:
        if "\n" in inline.code:
            raise page.error(inline.line, "Quarto needs an inline value to be on one line")


def refuse_unsupported(project: Project) -> None:
    if unknown := set(formats(project)) - {"html", *PRINTED}:
        raise BuildError(f"_quarto.yml: tdbook does not support `format: {min(unknown)}`")
    if "html" not in formats(project):
        raise BuildError("_quarto.yml: tdbook needs `html` among the formats")
    if (project.config.get("project") or {}).get("output-dir", "_book") != "_book":
        raise BuildError("_quarto.yml: tdbook does not support another `output-dir` than _book")
    if (project.root / "_quarto.yml.local").exists():
        raise BuildError("tdbook does not support _quarto.yml.local: move it into _quarto.yml")
    for page in project.pages:
        _refuse_in_page(page)
