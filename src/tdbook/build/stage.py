"""One edition's copy of the book under _build/, where Quarto renders as little as has changed."""

import contextlib
import json
import shutil
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from tdbook._core.files import read_text, write_atomically
from tdbook._core.fingerprints import content_digest, digest, file_digest
from tdbook.build import assets, diagnostics, editions, outline, search, tools
from tdbook.build.cell_outputs import has_notebook
from tdbook.build.errors import BuildError
from tdbook.build.project import Project
from tdbook.build.sources import Page

MOST_PAGES_ALONE = 3  # past this, one render of the whole site is quicker
WHOLE = ""


def files_in(folder: Path) -> dict[str, Path]:
    return {p.relative_to(folder).as_posix(): p for p in folder.rglob("*") if p.is_file()}


def digests(files: Mapping[str, Path]) -> dict[str, str]:
    return {name: file_digest(path) for name, path in files.items()}


class Stage:
    """It remembers what it last rendered. `own` and `shared` are files to add to the book's."""

    def __init__(
        self,
        project: Project,
        edition: str,
        own: Mapping[Page, Mapping[str, bytes]],
        shared: Mapping[str, bytes],
    ) -> None:
        self.project = project
        self.edition = edition
        self.own = own
        self.folder = project.work / edition
        self.record = project.work / f"{edition}.json"
        self.added = {**shared, **{n: c for files in own.values() for n, c in files.items()}}
        known = project.files | {name: content_digest(c) for name, c in self.added.items()}
        self.parts = {page.path: sorted({*page.files, *own[page]}) for page in project.pages}
        in_pages = {name for names in self.parts.values() for name in names}
        rest = {name: state for name, state in known.items() if name not in in_pages}
        # A page rendered alone would leave behind a file that it no longer links to.
        text = "".join(page.text for page in project.pages)
        linked = [name for name in project.files if Path(name).name in text]
        self.wanted = {WHOLE: digest(rest, linked, sorted(in_pages))}
        self.wanted |= {
            path: digest([known[n] for n in names]) for path, names in self.parts.items()
        }

    def output(self) -> dict[str, Path]:
        return files_in(self.folder / "_book") | files_in(self.folder / "_slim")

    def changed(self) -> list[str]:
        """The pages to render again, and perhaps WHOLE."""
        rendered = {}
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
            record = json.loads(self.record.read_bytes())
            if record["output"] == digest(digests(self.output())):
                rendered = dict(record["sources"])
        return [name for name, wanted in self.wanted.items() if rendered.get(name) != wanted]

    def suits_pages_alone(self, changed: list[str]) -> bool:
        return self.edition == "html" and WHOLE not in changed and len(changed) <= MOST_PAGES_ALONE

    def render(self, changed: list[str]) -> None:
        if not changed:
            return
        self.record.unlink(missing_ok=True)
        alone = self._render_pages(changed) if self.suits_pages_alone(changed) else None
        if not alone:
            self._render_whole()
        if self.edition == "html":
            with ThreadPoolExecutor() as pool:
                slimming = pool.submit(assets.slim, self.project, self.folder)
                pages = [page for page in self.own if not alone or page.path in alone]
                list(pool.map(self._write_notebook, pages))
                list(pool.map(partial(search.read_page, self.folder), pages))
                slimming.result()
            search.write_index(self.folder, self.project.pages)
        self._remember()

    def _remember(self, unfinished: Collection[str] = ()) -> None:
        sources = {name: state for name, state in self.wanted.items() if name not in unfinished}
        record = {"sources": sources, "output": digest(digests(self.output()))}
        write_atomically(self.record, json.dumps(record))

    def _render_whole(self) -> None:
        print(f"Rendering {self.edition}\n", end="", flush=True)  # one write, among threads
        shutil.rmtree(self.folder, ignore_errors=True)
        for name in {*self.project.files, *self.added}:
            self._copy(name)
        self._quarto(".")

    def _render_pages(self, paths: list[str]) -> list[str] | None:
        """These pages and those that refer to them, or None if that would not be enough."""
        print(f"Rendering html: {', '.join(paths)}\n", end="", flush=True)
        before = outline.read(self.folder)
        errors = {}
        for path in paths:
            stale = Path(self.folder, "_book", path)
            shutil.rmtree(stale.with_name(f"{stale.stem}_files"), ignore_errors=True)
            for name in self.parts[path]:
                (self.folder / "_book" / name).unlink(missing_ok=True)
                self._copy(name)
        for path in paths:
            try:
                self._quarto(path)
            except BuildError as error:  # it may refer to a new label on a page still to come
                errors[path] = error
        outdated = outline.outdated_pages(self.project, before, outline.read(self.folder))
        if outdated is None or len(others := set(outdated) - {paths[-1]}) > MOST_PAGES_ALONE:
            return None
        for path in sorted(others):
            errors.pop(path, None)
            self._quarto(path)
        if errors:
            self._remember(unfinished=[*paths, *others])
            raise next(iter(errors.values()))
        return [*paths, *others]

    def _copy(self, name: str) -> None:
        source = self.project.root / name
        target = self.folder / name
        target.parent.mkdir(parents=True, exist_ok=True)
        if name in self.added:
            target.write_bytes(self.added[name])
        elif name == "_quarto.yml" or any(name in names for names in self.parts.values()):
            target.write_bytes(read_text(source).encode())  # Quarto stumbles on a BOM
        else:
            shutil.copy(source, target)

    def _quarto(self, target: str) -> None:
        try:
            tools.run("quarto", "render", target, "--to", self.edition, folder=self.folder)
        except tools.ToolError as error:
            raise diagnostics.explain(
                self.project, error.log.replace(f"{self.folder}/", "")
            ) from None

    def _write_notebook(self, page: Page) -> None:
        """From the rendered page, so that it holds nothing which the page hides."""
        path = self.folder / "_book/notebooks" / f"{page.name}.ipynb"
        path.unlink(missing_ok=True)
        if page.path in self.own[page] or not has_notebook(page):  # the first is a placeholder
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        html = Path(self.folder, "_book", page.path).with_suffix(".html")
        options = [f"--from={editions.QUARTO / 'notebook.lua'}", "--wrap=none", f"--output={path}"]
        options += [f"--lua-filter={editions.QUARTO / 'notebook.lua'}"]
        options += [f"--metadata=repository:{self.project.course.repository}"]
        tools.run("quarto", "pandoc", html.name, *options, folder=html.parent)
