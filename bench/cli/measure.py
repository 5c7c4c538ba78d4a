"""`speechrig devices measure`: measuring a room's impulse responses, and analysing files of them."""

import io
import os
from pathlib import Path
from typing import Annotated

import typer

from bench.cli.cards import CardOption
from bench.cli.options import FormatOption
from lab.errors import UserError


def measure_room(
    path: Annotated[
        Path, typer.Argument(help="The WAV file to create; with --read, a WAV or SOFA file or a directory.")
    ],
    read: Annotated[bool, typer.Option("--read", help="Play nothing, and analyse existing responses.")] = False,
    card: CardOption = None,
    output: Annotated[int, typer.Option(min=0, max=127, help="The loudspeaker's channel, from 0.")] = 0,
    inputs: Annotated[
        list[int] | None, typer.Option("--input", min=0, max=127, help="A microphone's channel; repeat it for more.")
    ] = None,
    level: Annotated[float, typer.Option(min=-80, max=-3, help="The sweep's peak, in dB of full scale.")] = -30,
    seconds: Annotated[float, typer.Option(min=0.5, max=60, help="The sweep's length. Doubling it gains 3 dB.")] = 5,
    tail: Annotated[float, typer.Option(min=0.1, max=20, help="Seconds of response: more than the RT60.")] = 2,
    rate: Annotated[int, typer.Option(min=8000, max=192000)] = 48000,
    plot: Annotated[Path | None, typer.Option(help="A PNG to create. Default: one beside a new WAV file.")] = None,
    output_format: FormatOption = "table",
) -> None:
    """Play a swept sine and store the room's responses, with their RT60 and direct-to-reverberant ratio."""
    if not read and path.suffix.lower() != ".wav":
        raise UserError(f"{path}: responses are stored as WAV, so name a .wav file, or give --read")
    plot = plot or (None if read else path.with_suffix(".png"))
    if plot and plot.suffix.lower() != ".png":
        raise UserError(f"{plot}: the plot is a PNG, so name a .png file")
    for output_path in filter(None, [None if read else path, plot]):
        _prepare_output_path(output_path)
    if not read:
        import soundfile

        from bench.signal_path.rir_measurement import measure_responses

        responses = measure_responses(card, output, inputs or [0], level, seconds, tail, rate)
        soundfile.write(file := io.BytesIO(), responses.T, rate, format="WAV", subtype="FLOAT")
        _write_new_file(path, file.getvalue())
    _report_responses(path, plot, output_format)


def _prepare_output_path(path: Path) -> None:
    """Create the parent directory of `path`. Raises UserError if `path` exists."""
    if os.path.lexists(path):
        raise UserError(f"{path} exists, and is never overwritten; choose another name")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"cannot create the directory {path.parent}: {error.strerror}") from None


def _write_new_file(path: Path, content: bytes) -> None:
    try:
        with path.open("xb") as file:
            file.write(content)
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}") from None


def _report_responses(path: Path, plot: Path | None, output_format: str) -> None:
    from bench.acoustics.decay_plot import plot_decays
    from bench.acoustics.response_files import list_path_sources, read_sources
    from bench.acoustics.reverberation import analyse_reverberation, remove_dc_offset
    from bench.cli.output import print_rows

    sources = list_path_sources(path)
    measured = []
    rows = []
    for source, (raw, rate) in zip(sources, read_sources(sources), strict=True):
        responses = remove_dc_offset(raw)
        decay = analyse_reverberation(responses, rate)
        measured.append((responses, rate, decay))
        rt60 = round(decay.rt60, 3) or None
        floor_start_seconds = round(decay.floor_index / rate, 3)
        rows.append(
            [source.name, source.channels, rt60, round(decay.fitted_db, 1), round(decay.drr, 1), floor_start_seconds]
        )
    if plot:
        _write_new_file(plot, plot_decays(measured))
    print_rows(["source", "channels", "rt60_s", "fitted_db", "drr_db", "floor_from_s"], rows, output_format)
