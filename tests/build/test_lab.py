from pathlib import Path

import pytest

from tdbook._core.ipynb import code_cell, markdown_cell
from tdbook.build.lab import to_cells, to_text

ROOT = Path(__file__).parents[2]
PAGES = [*ROOT.glob("chapters/*.qmd"), *ROOT.glob("assignments/*/*.qmd")]
PAGES += ROOT.glob("tests/build/ordinary/**/*.qmd")


@pytest.mark.parametrize("path", PAGES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_page_survives_being_a_notebook(path):
    text = path.read_text(encoding="utf-8")
    assert to_text(to_cells(text)) == text


def test_added_and_moved_cells_stay_apart():
    title, code, caption = to_cells(
        "# A {#sec-a}\n\n::: {#fig-a}\n```{python}\n1\n```\nWords.\n:::\n"
    )
    cells = [title, caption, markdown_cell("New."), code_cell('"""\n```\n"""'), code, code_cell("")]
    assert to_text(cells) == (
        "# A {#sec-a}\n\n::: {#fig-a}\n\nWords.\n:::\n\nNew.\n\n"
        '````{python}\n"""\n```\n"""\n````\n```{python}\n1\n```\n'
    )
