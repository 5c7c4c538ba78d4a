from typing import Annotated

import typer

from bench.cli.options import DEFAULT_NOTEBOOK, FormatOption, NotebookOption
from lab.errors import UserError


def write_or_list_notes(
    arguments: Annotated[list[str] | None, typer.Argument(metavar="[RUN] [TEXT]", help="TEXT is Markdown.")] = None,
    trial: Annotated[str | None, typer.Option(help="A trial of the run.")] = None,
    subject: str | None = None,
    device: Annotated[str | None, typer.Option(help="The device's name in the 'trials' table.")] = None,
    tags: Annotated[list[str] | None, typer.Option("--tag")] = None,
    edit: Annotated[
        str | None, typer.Option(metavar="NOTE", help="Replace this note's text. Empty text withdraws the note.")
    ] = None,
    search: Annotated[str, typer.Option(metavar="WORDS")] = "",
    history: Annotated[bool, typer.Option("--history", help="List earlier versions too.")] = False,
    notebook: NotebookOption = DEFAULT_NOTEBOOK,
    output_format: FormatOption = "table",
) -> None:
    """Write a note on a run, a trial, a subject or a device. Without a text or a tag, list the notes."""
    from bench.cli.output import print_rows
    from lab import Notebook

    arguments = arguments or []
    if len(arguments) > 2:
        raise UserError(f"expected at most 2 arguments, RUN and TEXT, got {len(arguments)}; put the text in quotes")
    with Notebook(notebook) as reader:
        has_run_argument = len(arguments) == 2 or (len(arguments) == 1 and not (subject or device or edit))
        if has_run_argument and len(arguments) == 1 and " " in arguments[0]:
            raise UserError("say what the note is on, as in: speechrig note latest TEXT")
        run = reader.resolve_run(arguments[0]) if has_run_argument else None
        text = "".join(arguments[1:] if has_run_argument else arguments)
        if text or tags or edit:
            note_id = reader.note(text, run, trial=trial, subject=subject, device=device, tags=tags or (), edit=edit)
            typer.echo(f"Saved note {note_id}")
            return
        columns = ["note", "written", "author", "run", "trial", "subject", "device", "tags", "text", "current"]
        rows = reader.notes(search, history, run=run, trial=trial, subject=subject, device=device)
        print_rows(columns, [[row[column] for column in columns] for row in rows], output_format)
