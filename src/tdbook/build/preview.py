"""A preview that is rebuilt on save, reloads itself, and shows a failed build in the browser."""

import contextlib
import errno
import json
import subprocess
import sys
import threading
import time
from dataclasses import asdict, dataclass
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from tdbook._core.fingerprints import stamp
from tdbook.build.errors import BuildError
from tdbook.build.project import Project, source_files
from tdbook.build.render import preview_folder

PORTS_TRIED = 20
SCRIPT = Path(__file__).with_name("preview.js")
NO_PAGE = (
    b"<!doctype html><title>Preview</title><p>This has not been built yet. `make` builds it.</p>"
)


@dataclass
class Status:
    built: float = 0  # when the last build finished well
    error: str = ""


class _Reloading(SimpleHTTPRequestHandler):
    """Serves the site, adding to each page a script that follows the builds."""

    def __init__(self, status: Status, *arguments: Any, **options: Any) -> None:
        self.status = status
        super().__init__(*arguments, **options)

    def do_GET(self) -> None:
        if self.path == "/_status":
            return self._send(200, "application/json", json.dumps(asdict(self.status)).encode())
        path = Path(self.translate_path(self.path))
        path = path / "index.html" if path.is_dir() else path
        if path.is_file() and path.suffix != ".html":
            return super().do_GET()
        script = f"<script>const built = {self.status.built};\n{SCRIPT.read_text('utf-8')}</script>"
        code, page = (200, path.read_bytes()) if path.is_file() else (404, NO_PAGE)
        return self._send(code, "text/html", page + script.encode())

    def _send(self, code: int, kind: str, content: bytes) -> None:
        self.send_response(code)
        self.send_header("Content-Type", f"{kind}; charset=utf-8")
        self.end_headers()
        self.wfile.write(content)

    def end_headers(self) -> None:
        self.send_header("Cache-Control", "no-store")  # or a redrawn figure might not show
        super().end_headers()

    def log_message(self, *_: Any) -> None:
        """Requests are not news."""


def _server(handler: Any, first_port: int) -> ThreadingHTTPServer:
    for port in range(first_port, first_port + PORTS_TRIED):
        try:
            return ThreadingHTTPServer(("127.0.0.1", port), handler)
        except OverflowError:
            raise BuildError(f"the port must be from 0 to 65535, got {port}") from None
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise
    raise BuildError(f"ports {first_port} to {port} are all in use: choose another with --port")


def _stamps(root: Path) -> dict[Path, str] | None:
    with contextlib.suppress(FileNotFoundError):  # an editor is in the middle of saving
        return {path: stamp(path) for path in source_files(root)}
    return None


def _code(root: Path) -> list[list[str]] | None:
    with contextlib.suppress(BuildError, ValueError, OSError):  # which the build will report
        return [[step.code for step in page.steps] for page in Project(root).pages]
    return None


def _build(project: Project, section: str | None, status: Status) -> None:
    """In a process of its own, so that an edit to the library counts too."""
    command = [sys.executable, "-m", "tdbook.cli", "build", "--preview", "--section", section or ""]
    code = _code(project.root)
    with subprocess.Popen(command, cwd=project.root, stderr=subprocess.PIPE) as done:
        while True:
            try:
                message = done.communicate(timeout=1)[1].decode(errors="replace")
                break
            except subprocess.TimeoutExpired:
                if _code(project.root) != code:  # the old cell might never end
                    done.terminate()
                    done.communicate()
                    return
    sys.stderr.write(message)
    if done.returncode:
        status.error = message or f"The build ended with status {done.returncode}."
    else:
        status.built = time.time()
        status.error = ""


def preview(project: Project, section: str | None, port: int) -> None:
    """Serve the site on this machine alone, from its own folder, so that _book/ stays as it is."""
    project.select(section)
    status = Status()
    built_from = None
    handler = partial(_Reloading, status, directory=str(preview_folder(project)))
    with _server(handler, port) as server, contextlib.suppress(KeyboardInterrupt):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        while True:
            if (now := _stamps(project.root)) and now != built_from:
                built_from = now
                _build(project, section, status)
                address = f"http://127.0.0.1:{server.server_port}/"
                print(f"Previewing at {address} (Ctrl-C stops)", flush=True)
            time.sleep(0.3)
