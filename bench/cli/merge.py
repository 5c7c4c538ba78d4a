from pathlib import Path
from typing import Annotated

import typer

from bench.cli.options import DEFAULT_NOTEBOOK, NotebookOption


def merge_notebook(
    source: Annotated[Path, typer.Argument(metavar="DIR", help="Another notebook, which is only read.")],
    yes: Annotated[bool, typer.Option("--yes", help="Apply erasures that remove data from this notebook.")] = False,
    notebook: NotebookOption = DEFAULT_NOTEBOOK,
) -> None:
    """Import another notebook's runs, notes, baselines and erasures."""
    from lab.notebook import merging
    from lab.notebook.layout import NotebookLayout

    runs = merging.merge_notebooks(NotebookLayout(notebook), NotebookLayout(source), yes)
    typer.echo(f"Merged the notes and {len(runs)} of the runs")
