import itertools
import signal
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer.core import TyperCommand

from bench.cli.options import DEFAULT_NOTEBOOK, NotebookOption, PartialOption, SetOption, quote_path
from bench.runner.options import DEFAULT_RETESTS
from lab.errors import UserError


class RunCommand(TyperCommand):
    """The `run` command. It writes failure reports even if its options cannot be parsed."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        tokens = [
            part for argument in args for part in (argument.split("=", 1) if argument.startswith("--") else [argument])
        ]
        reports = [Path(value) for option, value in itertools.pairwise(tokens) if option in ("--junit", "--report")]
        try:
            return super().parse_args(ctx, args)
        except Exception as error:
            is_usage_error = getattr(error, "exit_code", 0) != 0  # --help exits with 0
            if reports and is_usage_error:
                _write_failure_reports(reports, error.format_message())  # type: ignore[attr-defined]
            raise


def _write_failure_reports(reports: list[Path], reason: str) -> None:
    from bench.runner.failure_reports import write_failure_reports

    write_failure_reports(reports, "(none)", "error", reason)


def run_scenarios(
    paths: Annotated[
        list[Path] | None, typer.Argument(metavar="PATH...", help="Scenario files or directories.")
    ] = None,
    overrides: SetOption = None,
    notebook: NotebookOption = DEFAULT_NOTEBOOK,
    jobs: Annotated[int | None, typer.Option(min=1, help="Worker processes; by default one for each core.")] = None,
    cluster: Annotated[str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler to run trials on.")] = None,
    no_cache: Annotated[bool, typer.Option("--no-cache", help="Compute every result again.")] = False,
    against: Annotated[
        str | None, typer.Option(metavar="RUN", help="Fail on a regression from a run, a baseline or 'previous'.")
    ] = None,
    baseline: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="Like --against; if these scenarios have no baseline, a passing run becomes it."
        ),
    ] = None,
    partial: PartialOption = False,
    retests: Annotated[
        int, typer.Option(metavar="N", help="Retest 'maybe worse' verdicts up to N times.")
    ] = DEFAULT_RETESTS,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Write JUnit XML.")] = None,
    reports: Annotated[
        list[Path] | None, typer.Option("--report", metavar="FILE", help="Write a report: .html, .md or .xml.")
    ] = None,
    resume: Annotated[str | None, typer.Option(metavar="RUN", help="Resume an interrupted run.")] = None,
    keep_audio: Annotated[
        Literal["some", "all", "none"] | None,
        typer.Option(help="'some', the default, keeps a typical trial and the two worst at each point."),
    ] = None,
) -> None:
    """Run scenarios, and record the results in the notebook."""
    from bench import api
    from bench.cli.output import create_console
    from bench.cli.progress import show_progress
    from bench.cli.summary import print_run
    from bench.cli.verdicts import print_comparison
    from bench.runner.run_lifecycle import Interrupted

    report_paths = [*([junit] if junit else []), *(reports or ())]
    if junit and junit.suffix.lower() != ".xml":
        reason = f"--junit names the file to write, which should end in .xml, not {junit}"
        _write_failure_reports(reports or [], reason)
        raise UserError(reason)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    notebook_option = "" if notebook == DEFAULT_NOTEBOOK else f" --notebook {quote_path(notebook)}"
    try:
        with show_progress() as progress:
            outcome = api.run(
                paths or (),
                overrides or (),
                notebook=notebook,
                jobs=jobs,
                cluster=cluster,
                cache=not no_cache,
                against=against,
                baseline=baseline,
                partial=partial,
                retests=retests,
                reports=report_paths,
                resume=resume,
                keep_audio=keep_audio,
                progress=progress,
            )
    except Interrupted as interrupted:
        resume_command = f"speechrig run --resume {interrupted.run}{notebook_option}"
        typer.echo(f"Interrupted. The finished trials are kept. To do the rest: {resume_command}", err=True)
        raise typer.Exit(130) from None
    console = create_console()
    print_run(console, outcome.tables)
    if outcome.comparison:
        print_comparison(console, outcome.comparison)
    if outcome.new_baseline:
        console.print(f"This run is now the baseline '{outcome.new_baseline}'.")
    console.print(f"To look and listen, open the lab: speechrig lab{notebook_option}", soft_wrap=True)
    raise typer.Exit(outcome.exit_code)
