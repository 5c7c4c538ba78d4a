from typing import Annotated

import typer

from bench.cli.options import DEFAULT_NOTEBOOK, FormatOption, NotebookOption


def list_trends(
    scenario: Annotated[str | None, typer.Argument(help="Default: every scenario.")] = None,
    metric: str | None = None,
    notebook: NotebookOption = DEFAULT_NOTEBOOK,
    output_format: FormatOption = "table",
) -> None:
    """List the runs at which a metric had a step change, or a drift large enough to matter."""
    from bench.cli.output import print_rows
    from lab import Notebook

    with Notebook(notebook) as reader:
        rows = reader.trends(scenario, metric)
    if rows or output_format != "table":
        print_rows(list(rows[0]) if rows else ["first_run"], [list(row.values()) for row in rows], output_format)
    else:
        typer.echo("No metric has a step change. Detection requires at least five runs of a scenario.")
