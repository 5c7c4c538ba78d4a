import shutil
from pathlib import Path
from typing import Annotated

import typer

from bench.cli.options import quote_path
from lab.errors import UserError


def get_shipped_directory() -> Path:
    """Return the directory of the shipped scenarios: in the package if installed, beside it in a checkout."""
    package = Path(__file__).parents[1]
    return package / "shipped" if (package / "shipped").is_dir() else package.parent / "scenarios"


def copy_shipped_scenarios(
    output_directory: Annotated[Path, typer.Argument(metavar="DIR", help="The destination directory.")] = Path(),
) -> None:
    """Copy the shipped scenarios and their sample speech to a directory, to run and to edit."""
    source = get_shipped_directory()
    files = {
        output_directory / path.relative_to(source): path
        for path in source.rglob("*")
        if path.is_file() and path.suffix != ".pyc"
    }
    for target, file in files.items():
        if target.exists() and not (target.is_file() and target.read_bytes() == file.read_bytes()):
            raise UserError(f"{target} already exists with different content; nothing was copied")
    try:
        for target, file in files.items():
            if not target.exists():
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, target)
    except OSError as error:
        raise UserError(f"cannot write {error.filename}: {error.strerror}") from None
    typer.echo(f"The scenarios are in {output_directory}. Try: speechrig run {quote_path(output_directory / 'demo')}")
