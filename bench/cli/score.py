from pathlib import Path
from typing import Annotated

import typer

from bench.cli.options import DEFAULT_NOTEBOOK, FormatOption, NotebookOption, RunArgument


def score_recordings(
    run: RunArgument,
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Recordings, each of one person.")],
    algorithm: Annotated[str | None, typer.Option(help="Default: every model of the run.")] = None,
    output_format: FormatOption = "table",
    notebook: NotebookOption = DEFAULT_NOTEBOOK,
) -> None:
    """Score new recordings with the models that a run trained. This is for research, and diagnoses nobody."""
    from bench import api
    from bench.cli.output import print_rows

    rows = api.score(run, files, algorithm, notebook=notebook)
    print_rows(list(rows[0]), [list(row.values()) for row in rows], output_format)
