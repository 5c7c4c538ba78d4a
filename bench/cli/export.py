from pathlib import Path
from typing import Annotated

import typer

from bench.cli.options import DEFAULT_NOTEBOOK, NotebookOption, PersonalOption, RunArgument


def export_run(
    run: RunArgument,
    output_directory: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty directory.")],
    frames: Annotated[bool, typer.Option("--frames", help="Also write its captures' labelled frames.")] = False,
    personal: PersonalOption = False,
    notebook: NotebookOption = DEFAULT_NOTEBOOK,
) -> None:
    """Write a run's tables as CSV, and its retained files. Real people's voices require --personal."""
    from lab import Notebook

    with Notebook(notebook) as reader:
        file_count = reader.export(run, output_directory, personal)
        if frames:
            from bench.frame_export import export_frames

            file_count += export_frames(reader, reader.resolve_run(run), output_directory)
    typer.echo(f"Wrote the tables and {file_count} other files to {output_directory}")
