"""Running Quarto on as little as has changed, and replacing _book/ only with a finished book."""

import contextlib
import hashlib
import json
import shutil
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tdbook.build import assets, references, tools
from tdbook.build.editions import PRINTED, Editions
from tdbook.build.project import Project
from tdbook.build.results import Result
from tdbook.build.sources import Page
from tdbook.files import write_atomically
from tdbook.fingerprints import digest

MOST_PAGES_ALONE = 3  # past this, one render of the whole site is quicker


def _digests(files: Mapping[str, bytes]) -> dict[str, str]:
    return {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}


def _read_folder(folder: Path) -> dict[str, bytes]:
    return {
        p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*") if p.is_file()
    }


class Stage:
    """One edition's folder under _build/, which remembers what it last rendered."""

    def __init__(self, project: Project, edition: str, files: dict[str, bytes]) -> None:
        self.project, self.edition, self.files = project, edition, files
        self.folder = project.work / edition
        self.record = project.work / f"{edition}.json"
        pages = [page.path for page in project.pages]
        # Numbering, the contents and the reference list span pages: a change to them redoes all.
        cited = sorted({m for p in project.pages for m in references.mentions(p) if "-" not in m})
        outline = [(references.heading(page), references.labels(page)) for page in project.pages]
        common = {n: c for n, c in files.items() if n not in pages and "assets/" not in n}
        self.wanted = {"": digest(cited, outline, _digests(common))}
        for page in project.pages:
            own = {
                n: c for n, c in files.items() if n == page.path or f"assets/{page.section}-" in n
            }
            self.wanted[page.path] = digest(_digests(own))

    def _rendered(self) -> dict[str, str]:
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
            record = json.loads(self.record.read_bytes())
            if record["output"] == digest(_digests(self.output())):
                return dict(record["sources"])
        return {}

    def output(self) -> dict[str, bytes]:
        return _read_folder(self.folder / "_book") | _read_folder(self.folder / "_slim")

    def changed(self) -> list[str]:
        """The pages to render again. An empty name stands for the whole."""
        rendered = self._rendered()
        return [name for name, wanted in self.wanted.items() if rendered.get(name) != wanted]

    def render(self, changed: list[str]) -> None:
        if not changed:
            return
        whole = self.edition != "html" or "" in changed or len(changed) > MOST_PAGES_ALONE
        pages = "" if whole else f": {', '.join(changed)}"
        print(f"Rendering {self.edition}{pages}\n", end="", flush=True)  # one write, among threads
        self.record.unlink(missing_ok=True)
        if whole:
            shutil.rmtree(self.folder, ignore_errors=True)
        for name, content in self.files.items():
            path = self.folder / name
            if not path.exists() or path.read_bytes() != content:
                write_atomically(path, content)
        for target in ["."] if whole else changed:
            tools.run("quarto", "render", target, "--to", self.edition, folder=self.folder)
        if self.edition == "html":
            assets.slim(self.project, self.folder)
        record = {"sources": self.wanted, "output": digest(_digests(self.output()))}
        write_atomically(self.record, json.dumps(record))


def restore_book(project: Project) -> None:
    """Put back the last book, if a build died between the two renames that replace it."""
    if (project.work / "previous").is_dir() and not (project.root / "_book").exists():
        (project.work / "previous").rename(project.root / "_book")


def _publish(project: Project, files: Mapping[str, bytes]) -> None:
    book = project.root / "_book"
    coming, previous = project.work / "coming", project.work / "previous"
    if _read_folder(book) == files:
        return
    for folder in (coming, previous):
        shutil.rmtree(folder, ignore_errors=True)
    for name, content in files.items():
        write_atomically(coming / name, content)
    if book.exists():
        book.rename(previous)
    coming.rename(book)
    shutil.rmtree(previous, ignore_errors=True)


def render(project: Project, results: Mapping[Page, Result], printed: bool) -> None:
    """Bring _book/ up to date: the site and, if `printed`, the PDF and EPUB."""
    editions = Editions(project, results, printed)
    site, *books = (
        Stage(project, name, editions.files(name)) for name in ["html", *editions.printed]
    )
    downloads, edited = editions.downloads() | {".nojekyll": b""}, site.changed()

    def publish() -> None:
        names = [f"book.{PRINTED[book.edition]}" for book in books]
        copies = {
            n: (book.folder / "_book" / n).read_bytes()
            for n, book in zip(names, books, strict=True)
        }
        _publish(project, site.output() | downloads | copies)

    if edited and "" not in edited and all(book.record.exists() for book in books):
        site.render(edited)  # an author sees an edit before the slower editions catch up
        publish()
        print("The site is up to date.", flush=True)
        edited = []
    with ThreadPoolExecutor() as pool:
        jobs = [
            pool.submit(site.render, edited),
            *(pool.submit(b.render, b.changed()) for b in books),
        ]
    for job in jobs:
        job.result()
    publish()
