"""Running notebooks, a few at a time, each in a kernel of its own."""

import asyncio
import json
import os
import re
import subprocess
import sys
import time

import nbformat
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, DeadKernelError
from tqdm import tqdm

from tdbook._core.files import write_atomically
from tdbook._core.settings import workers
from tdbook.build import inputs, results
from tdbook.build.errors import BuildError
from tdbook.build.project import Project
from tdbook.build.sources import Cell, Inline, Page

MOST_KERNELS = 4
_KERNEL = "__import__('tdbook.build.kernel', fromlist=['_'])"
_WHILE_BUILDING = {
    "TDBOOK_BUILDING": "1",
    "TDBOOK_PROGRESS": "0",
    "OMP_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "MPLBACKEND": "module://matplotlib_inline.backend_inline",
}


def kernel_variables(project: Project) -> dict[str, str]:
    return {**os.environ, "TDBOOK_CACHE": str(project.work / "agents")}


def _failure(page: Page, step: Cell | Inline, error: CellExecutionError) -> BuildError:
    if isinstance(step, Inline):
        return page.error(step.line, f"cannot evaluate `{step.code}`: {error.evalue}")
    trace = re.sub(r"\x1b\[[0-9;]*m", "", error.traceback)
    within = re.search(r"Cell In\[\d+\], line (\d+)", trace)
    line = step.line + (int(within[1]) - 1 if within else 0)
    details = trace[within.start() :].strip() if within else ""
    return page.error(
        line, f"the cell failed with {error.ename}: {error.evalue}\n\n{details[-3000:]}"
    )


def _notebook_cell(step: Cell | Inline) -> nbformat.NotebookNode:
    code = f"display({step.code})" if isinstance(step, Inline) else step.code
    tags = ["raises-exception"] if step.may_fail else []
    return nbformat.v4.new_code_cell(code, metadata={"tags": tags})


async def _run(project: Project, page: Page, bar: tqdm) -> results.Result:
    log = project.work / "audit" / f"{page.name}.log"
    started = time.time()
    write_atomically(log, "")
    setup = f"{_KERNEL}.start(*{[str(log), *results.figure_settings(page)]!r})"
    steps = [Cell(1, setup, {}), *page.steps, Cell(1, f"{_KERNEL}.report()", {})]
    notebook = nbformat.v4.new_notebook(cells=list(map(_notebook_cell, steps)))
    # With no kernel folders to search, the kernel is this same Python.
    kernel = AsyncKernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
    client = NotebookClient(
        notebook, km=kernel, timeout=None, startup_timeout=180, coalesce_streams=True
    )
    variables = kernel_variables(project) | _WHILE_BUILDING
    try:
        await client.async_start_new_kernel(
            cwd=project.folder_of(page.path), env=variables, stderr=subprocess.DEVNULL
        )
        await client.async_start_new_kernel_client()
        for index, step in enumerate(steps):
            try:
                await client.async_execute_cell(notebook.cells[index], index)
            except CellExecutionError as error:
                raise _failure(page, step, error) from None
            except DeadKernelError:
                raise page.error(step.line, "the kernel died in this cell") from None
            bar.update()
    finally:
        if client.kc:
            client.kc.stop_channels()
        if kernel.has_kernel:
            await kernel.shutdown_kernel(now=True)
    _, *outputs, (*_, report) = (cell.outputs for cell in notebook.cells)
    return results.Result(
        results.code_digest(project, page),
        inputs.surroundings(project),
        inputs.audited(project, page, log, started),
        json.loads(json.dumps(outputs)),
        json.loads(report.text),
    )


def _likely_time(page: Page) -> tuple[bool, int]:
    """Slow pages start first, so that the cores are not left idle at the end."""
    code = "".join(step.code for step in page.steps)
    return "deep." in code, len(code)


async def _run_all(project: Project, pages: list[Page]) -> dict[Page, results.Result]:
    slots = asyncio.Semaphore(min(workers(), MOST_KERNELS))
    finished = {}

    async def run_one(page: Page, bar: tqdm) -> None:
        async with slots:
            started = time.perf_counter()
            finished[page] = await _run(project, page, bar)
            results.save(project, page, finished[page])
            bar.write(f"ran {page.path} in {time.perf_counter() - started:.0f} s")
            for label in finished[page].inputs:
                if label.startswith("unseen:"):
                    bar.write(f"  It {label.removeprefix('unseen:')}, so it will run every time.")
            sys.stdout.flush()

    cells = sum(len(page.steps) + 2 for page in pages)
    with tqdm(total=cells, unit="cell", leave=False, disable=None) as bar:
        try:
            async with asyncio.TaskGroup() as group:
                for page in sorted(pages, key=_likely_time, reverse=True):
                    group.create_task(run_one(page, bar))
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None
    return finished


def execute(project: Project, pages: list[Page]) -> dict[Page, results.Result]:
    """Run the pages and store each result as it comes, so that a stopped build resumes."""
    print(f"Running {', '.join(page.section for page in pages)}", flush=True)
    inputs.surroundings(project)  # as they are before any cell runs
    return asyncio.run(_run_all(project, pages))
