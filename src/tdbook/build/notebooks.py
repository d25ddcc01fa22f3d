"""A page as a notebook to download, with no Quarto markup left in it."""

import json
import re
from collections.abc import Mapping
from typing import Any

from tdbook.build import references
from tdbook.build.sources import Cell
from tdbook.build.stage import Filled
from tdbook.ipynb import code_cell, markdown_cell, notebook_json


def citation_names(csl_json: str) -> dict[str, str]:
    """Each work's "Author (year)", from the bibliography as Pandoc converts it."""
    names = {}
    for work in json.loads(csl_json):
        people = [_surname(person) for person in work.get("author", [])] or [f"“{work['title']}”"]
        who = " and ".join(people) if len(people) < 3 else f"{people[0]} et al."
        names[work["id"]] = f"{who} ({work.get('issued', {}).get('date-parts', [['n.d.']])[0][0]})"
    return names


def _surname(person: dict[str, Any]) -> str:
    parts = ("dropping-particle", "non-dropping-particle", "family", "literal")
    return " ".join(person[part] for part in parts if part in person)


def _plain(text: str, names: Mapping[str, str], open_divs: list[str]) -> str:
    """Strip a stretch of prose. `open_divs` carries the divs that span code cells."""

    def bracketed(match: re.Match[str]) -> str:
        return f"({references.replace(match[1], lambda key: re.sub('[()]', '', names[key]))})"

    text = references.replace(re.sub(r"\[(@[^\]]+)\]", bracketed, text), names.get)
    text = re.sub(
        r"\$\$ *\{#(eq-[\w-]+)\}", lambda m: rf"\tag{{{names[m[1]].split()[-1]}}}$$", text
    )
    text = re.sub(r"\[([^\]]+)\]\([\w./-]+\.qmd[^)]*\)", r"\1", text)
    lines = []
    for line in text.splitlines():
        label = references.LABEL.search(line)
        if re.match(r":{3,} *\S*[^:\s]", line):
            open_divs.append(label[1] if label else line)
            if ".answer" in line:
                lines += ["<details><summary>Answer</summary>", ""]
            elif named := re.search(r'title="(.*?)"', line):
                lines += [f"**{named[1]}**", ""]
            elif label and label[1].startswith("exr"):
                lines += [f"**{names[label[1]]}**", ""]
        elif line.startswith(":::"):
            closed = open_divs.pop()
            if ".answer" in closed:
                lines += ["", "</details>"]
            elif closed.startswith(("fig-", "tbl-")) and any(lines):
                first = max(i for i, kept in enumerate(["", *lines]) if not kept and any(lines[i:]))
                lines[first] = f"**{names[closed]}.** {lines[first]}"
        else:
            caption = f"**{names[label[1]]}.** " if label and line.startswith(": ") else ""
            line = re.sub(r" *\{(?:[#.][a-z]|tbl-)[^}]*\}$", "", line)
            lines.append(caption + line.removeprefix(": "))
    return "\n".join(lines).strip()


def notebook(filled: Filled, names: Mapping[str, str], repository: str) -> bytes:
    """The page's prose, with the book's numbers written in, and its code, not yet run."""
    cells, open_divs = [], list[str]()
    for block in filled.page.blocks:
        if not isinstance(block, Cell):
            if text := _plain(filled.prose(block), names, open_divs):
                cells.append(markdown_cell(text))
        elif block.needs_kernel:
            cells.append(code_cell(block.code))
        else:
            cells.append(markdown_cell(f"```python\n{block.code}\n```"))
    if repository:
        install = (
            f'if not importlib.util.find_spec("tdbook"):\n    %pip install --quiet git+{repository}'
        )
        cells.insert(1, code_cell(f"import importlib.util\n\n{install}"))
    return notebook_json(cells).encode()
