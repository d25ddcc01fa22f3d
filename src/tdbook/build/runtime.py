"""Python for the reader's browser: Pyodide, NumPy and the library, all served with the site."""

import io
import json
import shutil
import sys
import zipfile
from collections.abc import Iterable
from pathlib import Path

from tdbook._core.files import write_atomically
from tdbook._core.fingerprints import LIBRARY, file_digest
from tdbook.build.assets import node_modules
from tdbook.build.project import Project
from tdbook.build.tools import run

PYODIDE = (
    "pyodide.mjs",
    "pyodide.asm.mjs",
    "pyodide.asm.wasm",
    "python_stdlib.zip",
    "pyodide-lock.json",
)
# Of the classroom, only what the pages' exercises need: the other checks model the assignments.
MODULES = (
    "__init__.py acting.py exact.py stats.py tuning.py _core/*.py envs/*.py linear/*.py live/*.py "
    "tabular/*.py classroom/__init__.py classroom/hints.py classroom/own_work.py "
    "classroom/practice.py classroom/tasks/__init__.py classroom/tasks/comparing.py "
    "classroom/tasks/page_*.py"
)


def library_zip() -> bytes:
    """The same sources always give the same bytes."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for path in sorted(path for pattern in MODULES.split() for path in LIBRARY.glob(pattern)):
            entry = zipfile.ZipInfo(path.relative_to(LIBRARY.parent).as_posix())
            archive.writestr(entry, path.read_bytes(), zipfile.ZIP_DEFLATED)
    return content.getvalue()


def _wheels(project: Project, requirements: Path) -> Iterable[Path]:
    """Fetched once with pip, for the Python and the platform that Pyodide says it is."""
    lock = node_modules(project) / "pyodide" / "pyodide-lock.json"
    folder = project.work / "wheels" / f"{file_digest(requirements)}-{file_digest(lock)}"
    if not folder.exists():
        info = json.loads(lock.read_bytes())["info"]
        coming = folder.with_name("coming")
        shutil.rmtree(coming, ignore_errors=True)
        options = ["--no-deps", "--only-binary=:all:", f"--python-version={info['python']}"]
        options += [f"--platform=pyemscripten_{info['abi_version']}_wasm32", f"--dest={coming}"]
        pip = (sys.executable, "-m", "pip", "download", f"--requirement={requirements}")
        run(*pip, *options, folder=project.root)
        coming.rename(folder)
    return sorted(folder.iterdir())


def runtime_files(project: Project) -> dict[str, Path]:
    """By their path in the site. They bypass Quarto, so editing the library renders no page."""
    if "site/python.txt" not in project.files:
        return {}
    library, manifest = (project.work / "python" / name for name in ("tdbook.zip", "files.json"))
    write_atomically(library, library_zip())
    packages = [*_wheels(project, project.root / "site" / "python.txt"), library]
    files = [*(node_modules(project) / "pyodide" / name for name in PYODIDE), *packages]
    fetched = sum(path.stat().st_size for path in files if path.suffix != ".mjs")
    write_atomically(
        manifest, json.dumps({"packages": [p.name for p in packages], "bytes": fetched})
    )
    return {f"site/python/{path.name}": path for path in [*files, manifest]}
