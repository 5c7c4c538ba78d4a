from typing import Annotated

import typer

from bench.cli.options import DEFAULT_NOTEBOOK, FormatOption, NotebookOption, RunArgument


def show_run(
    run: RunArgument = "latest",
    by: Annotated[
        str | None, typer.Option(metavar="FIELD", help="Break down by subject, trial, unit, or a field such as label.")
    ] = None,
    notebook: NotebookOption = DEFAULT_NOTEBOOK,
    output_format: FormatOption = "table",
) -> None:
    """Print a run's summary."""
    from bench.cli.output import create_console, print_rows, replace_control_characters
    from bench.cli.summary import print_run
    from lab import Notebook

    with Notebook(notebook) as reader:
        if output_format == "table" and by is None:
            tables = {
                table: reader.get_rows(table, run)
                for table in ("runs", "points", "metrics", "summary", "trials", "limits")
            }
            console = create_console()
            for warning in dict.fromkeys(text for point in tables["points"] for text in point["warnings"] or ()):
                console.print(replace_control_characters(warning), soft_wrap=True)
            print_run(console, tables)
            return
        rows = reader.summary(run, by)
        columns = list(rows[0]) if rows else reader.execute_query("FROM summary LIMIT 0")[0]
        print_rows(columns, [list(row.values()) for row in rows], output_format)
