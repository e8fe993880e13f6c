"""The report as an executed notebook, and that notebook's outputs as one page.

The notebook's code is the same for every dataset: all that came from the data stays in the JSON files beside it.
"""

import os
import subprocess
from pathlib import Path

import nbformat
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient

from curation.report.files import NOTEBOOK, PAGE, cells_hash
from curation.report.markup import STYLE, element
from curation.report.report import SECTIONS
from curation.report.wording import Summary

_OPENING = """\
import curation

AUDIT_AGAIN = False  # True reads the dataset again, with these changes to the options:
CHANGES = {}  # such as {"max_split_rad": 1.0}

report = curation.load_report(".")
if AUDIT_AGAIN:
    report = curation.audit(**report.request | CHANGES).report
"""
_PAGE_HEAD = (
    '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
    '<meta name="viewport" content="width=device-width, initial-scale=1">'
    '<meta http-equiv="Content-Security-Policy"'
    """ content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">"""
    "<style>body { max-width: 1040px; margin: 2em auto; padding: 0 1em; color: #1f2937; background: white; }</style>"
)


def write_notebook_and_page(folder: Path, summary: Summary) -> None:
    """The folder already holds the report's JSON files."""
    sources = [f"report.{section}()" for section in SECTIONS]
    cells = [nbformat.v4.new_code_cell(source) for source in (_OPENING + sources[0], *sources[1:])]
    for cell, section in zip(cells, SECTIONS, strict=True):
        cell.id = section
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    notebook = nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel, "graspgen": cells_hash(cells)})
    execute(notebook, folder)
    nbformat.write(notebook, folder / NOTEBOOK)

    outputs = [output for cell in notebook.cells for output in cell.outputs if output.output_type == "execute_result"]
    body = "\n".join(output.data["text/html"].removeprefix(STYLE) for output in outputs)
    title = element("title", f"Pose audit of {summary['source']['name']}")
    (folder / PAGE).write_text(f"{_PAGE_HEAD}{title}{STYLE}</head>\n<body>{body}</body></html>\n", encoding="utf-8")


def execute(notebook: nbformat.NotebookNode, folder: Path) -> None:
    """Run a notebook in a folder with this interpreter and this graspgen, whatever kernels the user has registered."""
    kernel = AsyncKernelManager(kernel_name="python3", kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
    search_path = os.pathsep.join(filter(None, [str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH")]))
    client = NotebookClient(notebook, km=kernel, record_timing=False, shutdown_kernel="immediate")
    client.execute(
        cwd=str(folder), env=os.environ | {"PYTHONPATH": search_path}, cleanup_kc=True, stderr=subprocess.DEVNULL
    )
