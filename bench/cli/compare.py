from typing import Annotated

import typer

from bench.cli.options import DEFAULT_NOTEBOOK, FormatOption, NotebookOption, PartialOption
from lab.errors import UserError


def compare_runs(
    run_a: Annotated[
        str, typer.Argument(metavar="A", help="The earlier run, or with --between the only one.")
    ] = "latest",
    run_b: Annotated[str | None, typer.Argument(metavar="B", help="The later run; by default the latest.")] = None,
    between: Annotated[
        str | None, typer.Option(help="'algorithms', 'points', or comma-separated names to compare with the first.")
    ] = None,
    partial: PartialOption = False,
    include_unchanged: Annotated[
        bool, typer.Option("--all", help="Also list 'same' and 'identical' verdicts.")
    ] = False,
    notebook: NotebookOption = DEFAULT_NOTEBOOK,
    output_format: FormatOption = "table",
) -> None:
    """Compare two runs, or parts of one. Exits with 1 if anything is worse, newly failing or missing."""
    from bench.cli.output import create_console, print_rows
    from bench.cli.verdicts import print_comparison
    from lab import Notebook
    from lab.regression.within_run import compare_within

    if between and run_b:
        raise UserError("--between compares within one run, so name only one")
    with Notebook(notebook) as reader:
        if between:
            comparison = compare_within(reader.read_tables(run_a, with_summary=False), between)
        elif run_b is None and reader.resolve_run(run_a) == reader.resolve_run("latest"):
            raise UserError("name the run or baseline to compare the latest run with, or give --between")
        else:
            comparison = reader.compare(run_a, run_b or "latest", partial)
            if run_b is None and not comparison.pairs:
                raise UserError(
                    f"{run_a} has nothing in common with the latest run; name a second run, or give --between"
                )
    if output_format == "table":
        print_comparison(create_console(), comparison, include_unchanged or bool(between))
    elif rows := comparison.rows:
        print_rows(list(rows[0]), [[row[key] for key in rows[0]] for row in rows], output_format)
    else:
        print_rows(["verdict"], [], output_format)
    raise typer.Exit(int(bool(comparison.regressions)))
