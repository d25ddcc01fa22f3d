"""A book on disk: its pages, its settings and where its files go."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import yaml

from tdbook.build.sources import BuildError, Page
from tdbook.course import read_course
from tdbook.entries import Entries, read_csv
from tdbook.files import read_text
from tdbook.settings import Settings


def _listed(items: list[Any]) -> Iterator[str]:
    for item in items:
        if isinstance(item, str):
            yield item
        else:
            yield from _listed(item["chapters"] if "chapters" in item else [item["href"]])


class Project:
    def __init__(self, root: Path) -> None:
        self.root, self.settings = root.resolve(), Settings.read()
        if not (self.root / "_quarto.yml").is_file():
            raise BuildError(
                f"{self.root} has no _quarto.yml: go to a book's folder, or run `tdbook init`"
            )
        try:
            self.config = yaml.safe_load(read_text(self.root / "_quarto.yml"))
            book = self.config["book"]
            self.chapters = [Page(self.root, path) for path in _listed(book["chapters"])]
            self.appendices = [
                Page(self.root, path) for path in _listed(book.get("appendices") or [])
            ]
        except (yaml.YAMLError, KeyError, TypeError) as error:
            raise BuildError(
                f"_quarto.yml must be valid YAML that lists book: chapters: ({error})"
            ) from None
        self.pages, self.course = self.chapters + self.appendices, read_course(self.root)
        for page in self.pages:
            if not (self.root / page.path).is_file():
                raise BuildError(f"_quarto.yml lists {page.path}, which does not exist")
            if (twin := next(p for p in self.pages if p.section == page.section)) is not page:
                raise BuildError(f"{twin.path} and {page.path} are both section {page.section}")
        self.work = self.root / "_build"

    def select(self, section: str | None) -> list[Page]:
        if not section:
            return self.pages
        chosen = [
            p for p in self.pages if section.zfill(2) == p.section or section in (p.name, p.path)
        ]
        if not chosen:
            known = ", ".join(page.section for page in self.pages)
            raise BuildError(f"there is no section {section!r}; the sections are {known}")
        return chosen

    def result_path(self, page: Page) -> Path:
        """Each choice of settings has its own folder, so a draft does not displace the real run."""
        variant = "-".join(f"{name}{value}" for name, value in asdict(self.settings).items())
        return self.work / "results" / variant / f"{page.name}.json"

    def baseline_path(self, page: Page) -> Path:
        return self.root / "data" / "baseline" / f"{page.section}.csv"

    def baseline(self, page: Page) -> Entries:
        path = self.baseline_path(page)
        return read_csv(path) if path.exists() else Entries()


def accepted_numbers(root: Path = Path()) -> Entries:
    """Every accepted entry, of sections in the book or not."""
    paths = sorted((root / "data" / "baseline").glob("*.csv"))
    return Entries.of(entry for path in paths for entry in read_csv(path).values())
