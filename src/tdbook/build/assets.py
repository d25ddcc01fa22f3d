"""The site's styles, scripts and fonts: fetched with npm, and cut down to what the pages use."""

import re
from pathlib import Path

from tdbook._core.files import write_atomically
from tdbook._core.fingerprints import file_digest
from tdbook.build.project import Project
from tdbook.build.tools import run

_KATEX = ("katex.min.js", "katex.min.css", "fonts/*.woff2")
_CREDITED = ("katex", "d3", "@observablehq/plot")


def node_modules(project: Project) -> Path:
    """The packages of site/package-lock.json, installed once under _build/."""
    source, folder = project.root / "site", project.work / "node"
    stamp = folder / "node_modules" / f".{file_digest(source / 'package-lock.json')}"
    if not stamp.exists():
        for name in ("package.json", "package-lock.json"):
            write_atomically(folder / name, (source / name).read_bytes())
        run("npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund", folder=folder)
        stamp.touch()
    return stamp.parent


def _charts(project: Project, modules: Path) -> bytes:
    source = project.root / "site" / "charts.js"
    bundle = modules / f".charts-{file_digest(source)}.js"
    if not bundle.exists():
        write_atomically(modules.parent / source.name, source.read_bytes())
        command = (str(modules / "esbuild/bin/esbuild"), source.name, "--bundle", "--minify")
        write_atomically(bundle, run("node", *command, folder=modules.parent))
    return bundle.read_bytes()


def vendor_files(project: Project) -> dict[str, bytes]:
    """The third-party files that the site serves, by their path in the book."""
    if "site/package-lock.json" not in project.files:
        return {}
    modules = node_modules(project)
    katex = modules / "katex" / "dist"
    paths = (path for pattern in _KATEX for path in sorted(katex.glob(pattern)))
    files = {f"katex/{path.relative_to(katex).as_posix()}": path.read_bytes() for path in paths}
    files["charts.js"] = _charts(project, modules)
    files["LICENSES.txt"] = b"\n\n".join((modules / n / "LICENSE").read_bytes() for n in _CREDITED)
    return {f"site/vendor/{name}": content for name, content in files.items()}


def slim(project: Project, folder: Path) -> None:
    """Write a rendered site's styles and icon font, less what no page uses, to its _slim/."""
    config, bootstrap = folder / "site" / "purgecss.config.cjs", "site_libs/bootstrap"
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
