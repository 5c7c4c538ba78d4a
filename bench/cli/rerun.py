from typing import Annotated

import typer

from bench.cli.options import DEFAULT_NOTEBOOK, NotebookOption, RunArgument


def repeat_run(
    run: RunArgument = "latest",
    notebook: NotebookOption = DEFAULT_NOTEBOOK,
    jobs: Annotated[int | None, typer.Option(min=1, help="Worker processes; by default one for each core.")] = None,
) -> None:
    """Run a stored scenario again, without the cache. Exits with 1 if any score differs."""
    from bench import api
    from bench.cli.output import create_console
    from bench.cli.progress import show_progress
    from bench.cli.verdicts import print_comparison
    from lab.regression.reproduction import count_differing_scores

    with show_progress() as progress:
        original_tables, outcome = api.rerun(run, notebook=notebook, jobs=jobs, progress=progress)
    console = create_console()
    mismatch_count = count_differing_scores(original_tables, outcome.tables)
    if outcome.comparison:
        print_comparison(console, outcome.comparison)
    score_count = len(original_tables["scores"])
    message = (
        f"Not reproduced: {mismatch_count} of {score_count} scores differ."
        if mismatch_count
        else f"Reproduced all {score_count} scores."
    )
    console.print(message, style="bold")
    raise typer.Exit(3 if outcome.exit_code == 3 else int(bool(mismatch_count)))
