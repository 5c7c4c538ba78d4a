from typing import Annotated

import typer

from bench.cli.options import DEFAULT_NOTEBOOK, FormatOption, NotebookOption


def run_query(
    query: Annotated[str, typer.Argument(help="DuckDB SQL over runs, trials, scores, summary and more.")],
    notebook: NotebookOption = DEFAULT_NOTEBOOK,
    output_format: FormatOption = "table",
) -> None:
    """Query the notebook, read-only."""
    from bench.cli.output import print_rows
    from lab import Notebook

    with Notebook(notebook) as reader:
        print_rows(*reader.execute_query(query), output_format)
