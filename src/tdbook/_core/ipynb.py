"""Writing notebooks. Importing nbformat would take a third of the time allowed an idle build."""

import json
from typing import Any

NotebookCell = dict[str, Any]


def markdown_cell(text: str) -> NotebookCell:
    return {"cell_type": "markdown", "metadata": {}, "source": text}


def code_cell(code: str) -> NotebookCell:
    return {
        "cell_type": "code",
        "metadata": {},
        "source": code,
        "outputs": [],
        "execution_count": None,
    }


def notebook_json(cells: list[NotebookCell], **metadata: Any) -> str:
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    notebook = {
        "cells": [{"id": f"cell-{index}", **cell} for index, cell in enumerate(cells)],
        "metadata": {"kernelspec": kernel, "language_info": {"name": "python"}, **metadata},
        "nbformat": 4,
        "nbformat_minor": 5,
    }
    return json.dumps(notebook, indent=1, ensure_ascii=False) + "\n"
