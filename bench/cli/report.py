from pathlib import Path
from typing import Annotated

import typer

from bench.cli.options import DEFAULT_NOTEBOOK, NotebookOption, PartialOption, RunArgument


def write_report(
    run: RunArgument = "latest",
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="Ends in .html, .md or .xml. Only an earlier report is replaced.")
    ] = Path("report.html"),
    against: Annotated[
        str | None,
        typer.Option(metavar="RUN", help="The reference run. Default: the one that the run was compared with."),
    ] = None,
    partial: PartialOption = False,
    notebook: NotebookOption = DEFAULT_NOTEBOOK,
) -> None:
    """Write a run's report: one HTML file with plots, Markdown, or JUnit XML. It holds pooled values only."""
    from lab import Notebook

    with Notebook(notebook) as reader:
        reader.report(run, file, against=against, partial=partial)
    typer.echo(f"Wrote {file}")
