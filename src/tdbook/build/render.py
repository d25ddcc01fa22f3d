"""Rendering every edition, and replacing _book/ only with a finished book."""

import shutil
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tdbook._core.files import write_atomically
from tdbook.build import assets, editions, runtime
from tdbook.build.cell_outputs import write_cell_outputs
from tdbook.build.project import Project
from tdbook.build.results import Result
from tdbook.build.sources import Page
from tdbook.build.stage import Stage, digests, files_in


def preview_folder(project: Project) -> Path:
    return project.work / "preview"


def restore_book(project: Project) -> None:
    """Put back the last book, if a build died between the two renames that replace it."""
    if (project.work / "previous_book").is_dir() and not (project.root / "_book").exists():
        (project.work / "previous_book").rename(project.root / "_book")


def _publish(project: Project, files: Mapping[str, Path], book: Path) -> None:
    coming = project.work / "coming"
    previous = project.work / f"previous{book.name}"
    if digests(files_in(book)) == digests(files):
        return
    for folder in (coming, previous):
        shutil.rmtree(folder, ignore_errors=True)
    for name, path in files.items():
        (coming / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(path, coming / name)
    if book.exists():
        book.rename(previous)
    coming.rename(book)
    shutil.rmtree(previous, ignore_errors=True)


def render(project: Project, results: Mapping[Page, Result], printed: bool, preview: bool) -> None:
    """Bring the site up to date and, if `printed`, the PDF and EPUB.

    A preview has its own folder, and offers the printed editions as they last were.
    """
    handed = write_cell_outputs(project, results)
    own = {p: handed.get(p) or {p.path: editions.placeholder(p)} for p in project.pages}
    shared = assets.vendor_files(project) | editions.shared_files(project, results, printed)
    site = Stage(project, "html", own, shared)
    downloads = editions.downloads(project)
    books = {Stage(project, e, own, shared): name for e, name in downloads.items() if printed}
    destination = preview_folder(project) if preview else project.root / "_book"

    write_atomically(marker := project.work / ".nojekyll", "")
    fixed = {marker.name: marker, **runtime.runtime_files(project)}

    def publish(copies: Mapping[str, Path]) -> None:
        _publish(project, site.output() | fixed | dict(copies), destination)

    earlier = {name: project.root / "_book" / name for name in books.values()}
    earlier = {name: path for name, path in earlier.items() if path.exists()}
    edited = site.changed()
    with ThreadPoolExecutor() as pool:
        jobs = [pool.submit(book.render, book.changed()) for book in books if not preview]
        site.render(edited)
        # An author sees an edit before the slower editions catch up.
        if preview or edited and site.suits_pages_alone(edited) and len(earlier) == len(books):
            publish(earlier)
            print("The site is up to date.", flush=True)
    for job in jobs:
        job.result()
    if not preview:
        publish({name: book.folder / "_book" / name for book, name in books.items()})
