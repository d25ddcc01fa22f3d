"""Run a deep section with every tuned study on its grid of learning rates, and print the best."""

import os
import sys
from pathlib import Path

from tdbook.build.execute import kernel_variables
from tdbook.build.project import Project

if __name__ == "__main__":
    if len(sys.argv) != 2 or not sys.argv[1]:
        sys.exit("name a section, as in: make tune SECTION=09")
    project = Project(Path())
    os.environ.update(kernel_variables(project), TDBOOK_TUNE="1", MPLBACKEND="agg")
    from tdbook.book import outputs

    outputs.emit = lambda *content, **about: None
    namespace = {}
    for cell in project.select(sys.argv[1])[0].steps:
        exec(cell.code, namespace)
