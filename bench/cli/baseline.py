from typing import Annotated

import typer

from bench.cli.options import DEFAULT_NOTEBOOK, FormatOption, NotebookOption, RunArgument


def manage_baselines(
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="If omitted, list the baselines.")] = None,
    run: RunArgument = "latest",
    remove: Annotated[bool, typer.Option("--remove", help="Remove the name; the run is retained.")] = False,
    notebook: NotebookOption = DEFAULT_NOTEBOOK,
    output_format: FormatOption = "table",
) -> None:
    """Name a run as a baseline for comparisons. An existing name moves to the new run."""
    from bench.cli.output import print_rows
    from lab import Notebook

    with Notebook(notebook) as reader:
        if name is None:
            print_rows(*reader.execute_query("FROM baselines ORDER BY name"), output_format)
        elif run_id := reader.baseline(name, None if remove else run):
            typer.echo(f"'{name}' is now run {run_id}")
        else:
            typer.echo(f"'{name}' no longer names a run")
