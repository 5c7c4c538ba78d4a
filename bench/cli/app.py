"""The `speechrig` command."""

import gc
import os
import sys
from collections.abc import Callable
from importlib import metadata
from typing import Annotated

import typer

from bench.cli import (
    baseline,
    check,
    compare,
    devices,
    erase,
    export,
    init,
    lab,
    merge,
    note,
    prune,
    report,
    rerun,
    run,
    runs,
    schema,
    score,
    show,
    sql,
    trends,
)
from devices.errors import DeviceError
from lab.errors import UserError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command(name="run", cls=run.RunCommand)(run.run_scenarios)
_SUBCOMMANDS: dict[str, Callable[..., None]] = {
    "rerun": rerun.repeat_run,
    "check": check.check_scenarios,
    "init": init.copy_shipped_scenarios,
    "runs": runs.list_runs,
    "show": show.show_run,
    "compare": compare.compare_runs,
    "trends": trends.list_trends,
    "sql": sql.run_query,
    "note": note.write_or_list_notes,
    "baseline": baseline.manage_baselines,
    "report": report.write_report,
    "export": export.export_run,
    "score": score.score_recordings,
    "merge": merge.merge_notebook,
    "prune": prune.prune_runs,
    "erase": erase.erase_subject,
    "lab": lab.serve_lab,
    "schema": schema.print_schema,
}
for name, function in _SUBCOMMANDS.items():
    app.command(name=name)(function)
app.add_typer(devices.app, name="devices")


def _print_version(requested: bool) -> None:
    if requested:
        print(f"speechrig {metadata.version('speechrig')}")
        raise typer.Exit


@app.callback()
def handle_global_options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """A test bench for speech algorithms.

    Exit codes: 0 passed or inconclusive, 1 a limit failed or something regressed, 2 bad input,
    3 a trial, a device or the system failed, 130 interrupted.
    """


def main() -> None:
    # This process only plans and writes records; idle BLAS threads would spin on the workers' cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(50_000)  # modules and rows are long-lived, and every collection would traverse them
    try:
        app(prog_name="speechrig")
    except (UserError, DeviceError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, UserError) else 3)
