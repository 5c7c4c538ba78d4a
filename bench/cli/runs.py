from bench.cli.options import DEFAULT_NOTEBOOK, FormatOption, NotebookOption


def list_runs(notebook: NotebookOption = DEFAULT_NOTEBOOK, output_format: FormatOption = "table") -> None:
    """List the runs, newest first. Times are in UTC."""
    from bench.cli.output import print_rows
    from lab import Notebook

    table_columns = "run, started, status, scenarios, done || '/' || planned AS results, failed, synthetic"
    with Notebook(notebook) as reader:
        query = (
            f"SELECT {table_columns if output_format == 'table' else '*'} FROM runs ORDER BY started DESC NULLS LAST"
        )
        print_rows(*reader.execute_query(query), output_format)
