"""A book on disk: its pages, its settings and where its files go."""

import fnmatch
import os
import re
from collections.abc import Iterator
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml

from tdbook._core.course import read_course
from tdbook._core.files import read_text
from tdbook._core.fingerprints import file_digest
from tdbook._core.settings import Settings
from tdbook.build.errors import BuildError
from tdbook.build.sources import Page, execute_options
from tdbook.records.entries import Entries, read_csv

PAGE_SUFFIXES = (".qmd", ".md", ".ipynb")
_NOT_SOURCES = (
    "_book _build _assignments _grades .git .quarto .*_cache .hypothesis .ipynb_checkpoints "
    "__pycache__ node_modules .DS_Store *.quarto_ipynb *.sw? *~ .#* .~* .*.partial"
)
_is_ignored = re.compile("|".join(map(fnmatch.translate, _NOT_SOURCES.split()))).match


def listing(folder: Path) -> list[str]:
    """The names in a folder, less environments and what builds and editors leave there."""
    names = sorted(name for name in os.listdir(folder) if not _is_ignored(name))  # noqa: PTH208
    signs = ("conda-meta", "pyvenv.cfg")
    return [n for n in names if not any(os.path.lexists(f"{folder}/{n}/{s}") for s in signs)]


def source_files(folder: Path) -> Iterator[Path]:
    """Never an assignment's source, so that Quarto cannot publish its solutions."""
    for path in (folder / name for name in listing(folder)):
        if path.is_dir():
            yield from source_files(path)
        elif path.is_file() and not path.match("assignments/*/assignment.qmd"):
            yield path


def _listed(items: list[Any]) -> Iterator[str]:
    """The pages among a book's chapters, parts, separators and outside links."""
    for item in items:
        names = [item] if isinstance(item, str) else map(item.get, ("part", "href", "file"))
        for name in filter(None, names):
            if name.endswith(PAGE_SUFFIXES) and "://" not in name:
                yield Path(name).as_posix()
            elif name is item and name.strip("-"):
                raise BuildError(f"_quarto.yml lists {name}, but a page is .qmd, .md or .ipynb")
        if isinstance(item, dict):
            yield from _listed(item.get("chapters") or [])


class Project:
    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self.settings = Settings.read()
        self.work = self.root / "_build"
        if not (self.root / "_quarto.yml").is_file():
            raise BuildError(
                f"{self.root} has no _quarto.yml: go to a book's folder, or run `tdbook init`"
            )
        try:
            self.config = yaml.safe_load(read_text(self.root / "_quarto.yml"))
            book = self.config["book"]
            last = [book["references"]] if book.get("references") else []
            paths = list(_listed([*book["chapters"], *last, *(book.get("appendices") or [])]))
        except (yaml.YAMLError, KeyError, TypeError, AttributeError) as error:
            raise BuildError(
                f"_quarto.yml must be valid YAML that lists book: chapters: ({error})"
            ) from None
        self.pages = [self.page(path) for path in paths]
        self.course = read_course(self.root)
        for page in self.pages:
            if not (self.root / page.path).is_file():
                raise BuildError(f"_quarto.yml lists {page.path}, which does not exist")
            if (twin := next(p for p in self.pages if p.section == page.section)) is not page:
                raise BuildError(f"{twin.path} and {page.path} are both section {page.section}")

    def page(self, path: str) -> Page:
        """A page, with the defaults that the book and the folders above it give its cells."""
        defaults = execute_options(self.config)
        for folder in reversed(Path(path).parents):
            if (file := self.root / folder / "_metadata.yml").is_file():
                try:
                    defaults |= execute_options(yaml.safe_load(read_text(file)) or {})
                except (yaml.YAMLError, AttributeError) as error:
                    raise BuildError(f"{folder / file.name} is not valid YAML: {error}") from None
        return Page(self.root, path, defaults)

    @cached_property
    def dropped(self) -> list[Page]:
        """The pages that lie in chapters/, but that `_quarto.yml` does not list."""
        used = {file for page in self.pages for file in page.files}
        found = (name for name in self.files if re.fullmatch(r"chapters/[^_./][^/]*", name))
        return [self.page(n) for n in found if n.endswith((".qmd", ".ipynb")) and n not in used]

    @cached_property
    def files(self) -> dict[str, str]:
        """A digest of every file in the book's folder, as it was when first asked for."""
        paths = source_files(self.root)
        return {path.relative_to(self.root).as_posix(): file_digest(path) for path in paths}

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

    def folder_of(self, path: str) -> Path:
        """Where a page's cells run."""
        at_root = (self.config.get("project") or {}).get("execute-dir") == "project"
        return self.root if at_root else (self.root / path).parent

    def result_path(self, page: Page) -> Path:
        """Each choice of settings has its own folder, so a draft does not displace the real run."""
        variant = "-".join(f"{name}{value}" for name, value in asdict(self.settings).items())
        return self.work / "results" / variant / f"{page.name}.json"


def accepted_numbers(root: Path = Path()) -> Entries:
    """Every accepted entry, of sections in the book or not."""
    paths = sorted((root / "data" / "baseline").glob("*.csv"))
    return Entries.of(entry for path in paths for entry in read_csv(path).values())
