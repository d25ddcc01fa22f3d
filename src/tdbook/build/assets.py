"""The site's styles, scripts and fonts: fetched with npm, and cut down to what the pages use."""

import json
import re
from pathlib import Path

from tdbook._core.files import write_atomically
from tdbook._core.fingerprints import file_digest
from tdbook.build.project import Project
from tdbook.build.tools import run

_COPIED = {
    "katex": ("katex/dist", ["katex.min.js", "katex.min.css", "fonts/*.woff2"]),
    "text": ("@fontsource/source-serif-4/files", ["*-latin-[46]00-*.woff2", "*-greek-400-*.woff2"]),
    "code": ("@fontsource/source-code-pro/files", ["*-latin-400-normal.woff2"]),
}
_BUNDLED = ("charts.js", "editor.js")


def node_modules(project: Project) -> Path:
    """The packages of site/package-lock.json, installed once under _build/."""
    source = project.root / "site"
    folder = project.work / "node"
    stamp = folder / "node_modules" / f".{file_digest(source / 'package-lock.json')}"
    if not stamp.exists():
        for name in ("package.json", "package-lock.json"):
            write_atomically(folder / name, (source / name).read_bytes())
        run("npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund", folder=folder)
        stamp.touch()
    return stamp.parent


def _bundle(source: Path, modules: Path) -> bytes:
    bundle = modules / f".bundle-{file_digest(source)}.js"
    if not bundle.exists():
        write_atomically(modules.parent / source.name, source.read_bytes())
        command = (str(modules / "esbuild/bin/esbuild"), source.name, "--bundle", "--minify")
        write_atomically(bundle, run("node", *command, "--format=esm", folder=modules.parent))
    return bundle.read_bytes()


def _licences(modules: Path) -> bytes:
    """Those of every package that the site may serve a part of."""
    packages = json.loads((modules.parent / "package-lock.json").read_bytes())["packages"]
    notices = []
    for folder, package in packages.items():
        if folder and not package.get("dev"):
            texts = [path.read_bytes() for path in sorted(modules.parent.glob(f"{folder}/LICEN*"))]
            name = folder.removeprefix("node_modules/")
            notices += [
                f"== {name} {package['version']}, {package.get('license')}".encode(),
                *texts,
            ]
    return b"\n\n".join(notices)


def vendor_files(project: Project) -> dict[str, bytes]:
    """The third-party files that the site serves, by their path in the book."""
    if "site/package-lock.json" not in project.files:
        return {}
    modules = node_modules(project)
    files = {}
    for name, (folder, patterns) in _COPIED.items():
        for path in (path for pattern in patterns for path in (modules / folder).glob(pattern)):
            files[f"{name}/{path.relative_to(modules / folder).as_posix()}"] = path.read_bytes()
    for name in _BUNDLED:
        if f"site/{name}" in project.files:
            files[name] = _bundle(project.root / "site" / name, modules)
    files["LICENSES.txt"] = _licences(modules)
    return {f"site/vendor/{name}": content for name, content in files.items()}


def slim(project: Project, folder: Path) -> None:
    """Write a rendered site's styles and icon font, less what no page uses, to its _slim/."""
    config = folder / "site" / "purgecss.config.cjs"
    bootstrap = "site_libs/bootstrap"
    if not config.exists():
        return
    from fontTools import subset  # comes with matplotlib

    slimmed = folder / "_slim" / bootstrap
    slimmed.mkdir(parents=True, exist_ok=True)
    script = node_modules(project) / "purgecss/bin/purgecss.js"
    run("node", str(script), "--config", str(config), folder=folder)
    icons = re.findall(r'"\\(f\w{3})"', (slimmed / "bootstrap-icons.css").read_text("utf-8"))
    font = folder / "_book" / bootstrap / "bootstrap-icons.woff"
    output = f"--output-file={slimmed / font.name}"
    subset.main([str(font), f"--unicodes={','.join(icons)}", "--flavor=woff", output])
