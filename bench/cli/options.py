"""Options and arguments that several subcommands share."""

import shlex
import subprocess
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

NotebookOption = Annotated[
    Path,
    typer.Option("--notebook", metavar="DIR", envvar="SPEECHRIG_NOTEBOOK", help="The notebook's directory."),
]
DEFAULT_NOTEBOOK = Path("notebook")

SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change the scenario: a dotted key and a YAML value."),
]
FormatOption = Annotated[Literal["table", "csv", "json"], typer.Option("--format", help="How to print the rows.")]
RunArgument = Annotated[str, typer.Argument(metavar="RUN", help="An id, a unique prefix, a baseline, or 'latest'.")]
PersonalOption = Annotated[
    bool, typer.Option("--personal", help="Include real people's voices, and each person's health data.")
]
PartialOption = Annotated[bool, typer.Option("--partial", help="Do not count deliberately omitted results as missing.")]


def quote_path(path: Path) -> str:
    """Return `path` quoted for the platform's shell, for a command that the user may paste."""
    return subprocess.list2cmdline([path]) if sys.platform == "win32" else shlex.quote(str(path))
