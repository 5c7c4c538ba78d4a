import itertools
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bench.cli.options import SetOption

if TYPE_CHECKING:
    from bench.runner.point import Point


def check_scenarios(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Scenario files or directories.")],
    overrides: SetOption = None,
) -> None:
    """Validate scenarios and their input files, and print what would run."""
    from bench import api

    plan = api.check(paths, overrides or ())
    for file, group in itertools.groupby(plan.points, lambda point: point.file):
        points = list(group)
        first = points[0]
        kinds = [first.scenario.task_name, *dict.fromkeys(point.task.get_path_kind(point.scenario) for point in points)]
        typer.echo(f"{file}: {first.scenario.name} is valid ({', '.join(kinds)})")
        previous_header = ""
        for point in points:
            names = ", ".join(f"{entry.name} (oracle)" if entry.oracle else entry.name for entry in point.algorithms)
            synthetic = ", synthetic" if point.corpus.synthetic else ""
            subjects = f"{len(point.corpus.subjects)}, in {len(point.corpus.recordings)} recordings{synthetic}"
            header = f"  subjects: {subjects}\n  algorithms: {names}"
            if header != previous_header:
                typer.echo(header)
                previous_header = header
            mean_seconds = sum(trial.seconds for trial in point.trials) / len(point.trials)
            typer.echo(f"  {point.label or 'one point'}: {len(point.trials)} x {mean_seconds:.3g} s of signal")
            _print_playback_estimates(point)
    for note in plan.notes:
        typer.echo(note, err=True)
    result_count = sum(len(point.trials) * len(point.algorithms) for point in plan.points)
    typer.echo(f"Results that a run would give, one for each trial and algorithm: {result_count}")


def _print_playback_estimates(point: "Point") -> None:
    from bench.interfaces.task import TransferEstimator
    from bench.rig.channel_routing import get_playback_card
    from bench.runner.device_manager import estimate_playback_seconds
    from bench.scenario.device_schema import BoardConfig

    if not (scenario := point.audio_scenario):
        return
    if (card := get_playback_card(scenario)) and not scenario.replay:
        seconds = sum(estimate_playback_seconds(point, trial) for trial in point.trials)
        typer.echo(f"    in the room '{card.room}': about {seconds:.0f} s of playback")
    for algorithm in point.algorithms:
        device = scenario.devices.get(algorithm.device or "")
        if isinstance(device, BoardConfig) and isinstance(point.task, TransferEstimator):
            seconds = sum(point.task.estimate_transfer_seconds(trial, device.baud) for trial in point.trials)
            typer.echo(
                f"    {algorithm.name}, on {device.port}: up to {seconds:.0f} s of playback at {device.baud} baud"
            )
