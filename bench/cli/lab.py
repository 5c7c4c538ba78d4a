from pathlib import Path
from typing import Annotated

import typer

from bench.cli.options import DEFAULT_NOTEBOOK, NotebookOption


def serve_lab(
    notebook: NotebookOption = DEFAULT_NOTEBOOK,
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="Default: first free port from 8501.")] = None,
    address: Annotated[str, typer.Option(help="Non-loopback requires SPEECHRIG_LAB_PASSWORD.")] = "127.0.0.1",
    tls: Annotated[tuple[Path, Path] | None, typer.Option(metavar="CERTIFICATE KEY", exists=True)] = None,
) -> None:
    """Serve the lab app, by default to this machine only."""
    from lab.app.launch import serve_app

    serve_app(notebook, port=port, address=address, tls=tls)
