"""JupyterLab, set to open each .qmd page as a notebook and to save it without changing a byte.

Jupytext lends its viewer. Its own conversion goes through Quarto's, which drops a page's title.
"""

import contextlib
import json
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

import nbformat
from jupyter_server.services.contents.largefilemanager import AsyncLargeFileManager

from tdbook._core.files import read_text, write_atomically
from tdbook._core.ipynb import NotebookCell, code_cell, markdown_cell, notebook_json
from tdbook.build.errors import BuildError
from tdbook.build.execute import kernel_variables
from tdbook.build.project import Project
from tdbook.build.sources import CELL


def to_cells(text: str) -> list[NotebookCell]:
    """Each cell keeps, as metadata, the fences and blank lines that stood around it."""
    cells: list[NotebookCell] = []
    done = 0
    space = ""
    for match in [*CELL.finditer(text), None]:
        prose = text[done : match.start() if match else None]
        if words := prose.strip("\n"):
            before, space = prose.split(words)
            cells.append(markdown_cell(words) | {"metadata": {"qmd": {"before": before}}})
        else:
            space = prose
        if match:
            kept = {"before": space, "open": match["open"], "close": match["close"]}
            indent = match["fence"].rstrip("`")
            code = re.sub(f"(?m)^{indent}", "", match["body"]).removesuffix("\n")
            cells.append(code_cell(code) | {"metadata": {"qmd": kept}})
            done = match.end()
    return cells


def to_text(cells: list[NotebookCell]) -> str:
    text = ""
    after_code = False
    for cell in cells:
        kept = cell["metadata"].get("qmd", {})
        source = "".join(cell["source"])
        is_code = cell["cell_type"] == "code"
        if not source.strip():
            continue
        if is_code:
            ticks = "`" * max([3, *(len(run) + 1 for run in re.findall("(?m)^`{3,}", source))])
            opening = kept.get("open", "")
            close = kept.get("close", "")
            if close.count("`") < len(ticks):
                opening = f"{ticks}{{python}}\n"
                close = ticks
            indent = close[: close.index("`")]
            source = opening + re.sub("(?m)^(?=.)", indent, source) + "\n" + close
        # Two stretches of prose need a blank line between them, wherever they stood before.
        before = kept.get("before") if is_code or after_code else None
        text += (before or "\n\n" if text else "") + source
        after_code = is_code
    return text + "\n"


def _sources(cells: list[NotebookCell]) -> list[tuple[str, str]]:
    return [(c["cell_type"], "".join(c["source"])) for c in cells if "".join(c["source"]).strip()]


class Contents(AsyncLargeFileManager):
    async def get(
        self,
        path: str,
        content: bool = True,
        type: Any = None,
        format: Any = None,
        require_hash: bool = False,
    ) -> Any:
        if not path.endswith(".qmd") or type != "notebook":
            return await super().get(path, content, type, format, require_hash)
        model = await super().get(path, False, "file", None, require_hash) | {"type": "notebook"}
        if content:
            cells = to_cells(read_text(Path(self.root_dir, path.strip("/"))))
            model |= {"format": "json", "content": nbformat.reads(notebook_json(cells), 4)}
        return model | {"mimetype": None}

    async def save(self, model: Any, path: str = "") -> Any:
        if not path.endswith(".qmd") or model["type"] != "notebook":
            return await super().save(model, path)
        cells = model["content"]["cells"]
        saved = await self.file_exists(path) and await self.get(path, type="notebook")
        if not saved or _sources(cells) != _sources(saved["content"]["cells"]):
            await super().save({"type": "file", "format": "text", "content": to_text(cells)}, path)
        return await self.get(path, False, "notebook")

    async def get_kernel_path(self, path: str, model: Any = None) -> str:
        """A kernel starts where the build would start it."""
        with contextlib.suppress(BuildError, ValueError):
            project = Project(Path(self.root_dir))
            return os.path.relpath(project.folder_of(path.strip("/")), project.root).removesuffix(
                "."
            )
        return ""


def lab(project: Project, arguments: list[str]) -> None:
    settings = project.work / "lab"
    viewers = json.dumps({"defaultViewers": {"qmd": "Jupytext Notebook"}})
    write_atomically(
        settings / "@jupyterlab/docmanager-extension/plugin.jupyterlab-settings", viewers
    )
    variables = kernel_variables(project) | {"JUPYTERLAB_SETTINGS_DIR": str(settings)}
    options = [
        "--LabApp.default_url=/lab/tree/chapters",
        f"--ServerApp.contents_manager_class={__name__}.Contents",
        "--ServerApp.jpserver_extensions=jupyterlab_jupytext=False",
    ]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.append("--allow-root")
    command = [sys.executable, "-m", "jupyterlab", *options, *arguments]
    with contextlib.suppress(KeyboardInterrupt):
        subprocess.run(command, cwd=project.root, env=variables, check=False)
