"""What one page of the site shows of another, read from the indexes that Quarto keeps."""

import json
from dataclasses import dataclass, field
from pathlib import Path

from tdbook.build.project import Project


@dataclass
class Outline:
    titles: list[object] = field(default_factory=list)  # which every page's sidebar shows
    labels: dict[str, object] = field(default_factory=dict)
    cited: set[str] = field(default_factory=set)
    reference_lists: list[str] = field(default_factory=list)


def _read(index: Path) -> Outline:
    outline = Outline()
    for keys in json.loads((index / "cites/index.json").read_bytes()).values():
        outline.cited.update(keys)
    for path, outputs in sorted(json.loads((index / "xref/INDEX").read_bytes()).items()):
        page = json.loads((index / "idx" / f"{path}.json").read_bytes())
        source = page["markdown"]
        (file,) = outputs.values()
        outline.titles += [page.get("title"), source.get("headingAttr"), source.get("yaml")]
        outline.reference_lists += [path] * source["containsRefs"]
        for label in json.loads((index / "xref" / file).read_bytes())["entries"]:
            is_section = label["key"].startswith("sec-")  # which a reference may call by its title
            outline.labels[label["key"]] = path, label if is_section else label["order"]["number"]
    return outline


def read(folder: Path) -> Outline | None:
    """None if the indexes are not as we know them."""
    try:
        return _read(folder / ".quarto")
    except OSError, ValueError, KeyError, TypeError:
        return None


def outdated_pages(project: Project, old: Outline | None, new: Outline | None) -> list[str] | None:
    """The pages that show something which has changed, or None if any might."""
    cites_changed = old and new and old.cited != new.cited
    if not old or not new or old.titles != new.titles or cites_changed and "csl" in project.config:
        return None
    moved = [key for key in old.labels | new.labels if old.labels.get(key) != new.labels.get(key)]
    return [
        page.path
        for page in project.pages
        if any(f"@{key}" in page.text for key in moved)
        or (moved and any(cell.options.get("from-ledger") for cell in page.cells))
        or (cites_changed and page.path in new.reference_lists)
    ]
