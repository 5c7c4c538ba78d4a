from typing import Annotated

import typer

from bench.cli.options import DEFAULT_NOTEBOOK, NotebookOption


def prune_runs(
    keep: Annotated[int, typer.Option(help="How many of each scenario's newest runs to retain.")] = 30,
    older_than: Annotated[float, typer.Option(metavar="DAYS", help="Remove only runs older than this.")] = 0,
    yes: Annotated[bool, typer.Option("--yes", help="Remove the runs. Without this, do a dry run.")] = False,
    notebook: NotebookOption = DEFAULT_NOTEBOOK,
) -> None:
    """Remove old runs and their files, except baselines, noted runs, the last passing run and their dependencies."""
    from bench.cli.output import print_rows
    from lab import Notebook

    with Notebook(notebook, publish=yes) as reader:
        columns, rows = reader.execute_query("SELECT run, started, scenarios, status FROM runs ORDER BY started")
        runs = set(reader.prune(keep, older_than, yes=yes))
    if runs:
        print_rows(columns, [row for row in rows if row[0] in runs], "table")
    typer.echo(f"{'Removed' if yes else 'With --yes, this would remove'} {len(runs)} of the runs")
