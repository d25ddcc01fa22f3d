"""Working on the book: a preview that reloads on save, and JupyterLab."""

import contextlib
import json
import os
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import watchfiles

from tdbook.build.execute import kernel_variables
from tdbook.build.project import Project
from tdbook.files import write_atomically

RELOAD = b"""<script>
let version;
setInterval(async () => {
  const options = {method: "HEAD", cache: "no-store"};
  const response = await fetch(location.href, options).catch(() => null);
  const latest = response?.headers.get("Last-Modified");
  if (version && latest && latest !== version) location.reload();
  version = latest || version;
}, 700);
</script>"""


class _Reloading(SimpleHTTPRequestHandler):
    """Serves _book/, adding to each page a script that reloads it when the book is replaced."""

    def do_GET(self) -> None:
        path = Path(self.translate_path(self.path))
        path = path / "index.html" if path.is_dir() else path
        if path.suffix != ".html" or not path.is_file():
            return super().do_GET()
        self.send_response(200)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.end_headers()
        self.wfile.write(path.read_bytes() + RELOAD)
        return None

    def log_message(self, *_: Any) -> None:
        """Requests are not news."""


def preview(project: Project, section: str | None, port: int) -> None:
    """Serve the site on this machine alone, and rebuild it whenever a source is saved."""
    command = [sys.executable, "-m", "tdbook.cli", "build", "--site-only"]
    command += ["--section", section or ""]
    handler = partial(_Reloading, directory=str(project.root / "_book"))
    names = ("chapters", "site", "src", "data")
    folders = [project.root / name for name in names if (project.root / name).is_dir()]
    watched = [
        project.root,
        *folders,
        *(p for f in folders for p in f.rglob("*/") if "__" not in p.name),
    ]
    ignored = watchfiles.DefaultFilter(ignore_paths=[project.work, project.root / "_book"])
    with (
        ThreadingHTTPServer(("127.0.0.1", port), handler) as server,
        contextlib.suppress(KeyboardInterrupt),
    ):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        # The first timeout starts the first build, by which time saves are being noted.
        options: dict[str, Any] = dict(recursive=False, yield_on_timeout=True, rust_timeout=300)
        for count, saved in enumerate(watchfiles.watch(*watched, watch_filter=ignored, **options)):
            if saved or count == 0:
                subprocess.run(command, cwd=project.root, check=False)
                print(
                    f"Previewing at http://127.0.0.1:{server.server_port}/ (Ctrl-C stops)",
                    flush=True,
                )


def lab(project: Project, arguments: list[str]) -> None:
    """JupyterLab, set to open each .qmd page as a notebook."""
    settings = project.work / "lab"
    viewers = json.dumps({"defaultViewers": {"qmd": "Jupytext Notebook"}})
    write_atomically(
        settings / "@jupyterlab/docmanager-extension/plugin.jupyterlab-settings", viewers
    )
    variables = kernel_variables(project) | {"JUPYTERLAB_SETTINGS_DIR": str(settings)}
    as_root = ["--allow-root"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = [sys.executable, "-m", "jupyterlab", "--LabApp.default_url=/lab/tree/chapters"]
    with contextlib.suppress(KeyboardInterrupt):
        subprocess.run(
            [*command, *as_root, *arguments], cwd=project.root, env=variables, check=False
        )
