from typing import Annotated

import typer

from bench.cli.options import DEFAULT_NOTEBOOK, NotebookOption


def erase_subject(
    subject: Annotated[str, typer.Argument(help="The subject's name in the 'scores' table.")],
    scenario: Annotated[str | None, typer.Option(help="Erase only from this scenario's runs.")] = None,
    corpus: Annotated[
        str | None, typer.Option(metavar="[HOST:]DIR", help="Selects one of several people with this name.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Erase. Without this, do a dry run.")] = False,
    notebook: NotebookOption = DEFAULT_NOTEBOOK,
) -> None:
    """Permanently remove a subject from the notebook: scores, notes, and every file and model with their data."""
    from lab.notebook.erasure.subject_erasure import ErasureRequest, format_ambiguity, process_erasure
    from lab.notebook.layout import NotebookLayout

    report = process_erasure(NotebookLayout(notebook), ErasureRequest(subject, scenario, corpus), confirmed=yes)
    if report.is_ambiguous:
        typer.echo(format_ambiguity(subject, report))
        return
    prefix = "Erased the subject from" if yes else "With --yes, the subject would be erased from"
    typer.echo(f"{prefix} the notes and {len(report.runs)} of the runs")
    for summary in report.summaries:
        typer.echo(f"  {summary}")
    typer.echo("Any model trained on the subject is erased too; a new run trains another.")
