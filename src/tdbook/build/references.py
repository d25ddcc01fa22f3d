"""Words for references to pages that an edition leaves out. Quarto resolves all the others."""

import re
from collections.abc import Iterable

from tdbook.build.sources import Page, without_code

KINDS = {
    "fig": "a figure in ",
    "tbl": "a table in ",
    "eq": "an equation in ",
    "exr": "an exercise in ",
    "sec": "",
}


def labels(page: Page) -> list[str]:
    of_cells = [str(cell.options["label"]) for cell in page.cells if "label" in cell.options]
    return re.findall(r"\{#([a-z]+-[\w-]+)", without_code(page.text)) + of_cells


def title(page: Page) -> str:
    found = re.search(r"(?m)^#+ ([^{\n]*)", without_code(page.text))
    return str(page.front_matter.get("title") or (found[1].strip() if found else page.name))


def absent_names(pages: Iterable[Page]) -> dict[str, str]:
    names = {}
    for page in pages:
        for label in labels(page):
            part = KINDS.get(label.split("-")[0], "a part of ")
            names[label] = f"{part}“{title(page)}” (not in this edition)"
    return names
