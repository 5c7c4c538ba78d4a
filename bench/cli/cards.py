"""The subcommands for sound cards."""

from typing import Annotated

import typer

from bench.cli.options import FormatOption

CardOption = Annotated[str | None, typer.Option(help="Words of a sound card's name and API, or its number.")]


def list_cards(output_format: FormatOption = "table") -> None:
    """List the sound cards."""
    from bench.cli.output import print_rows
    from devices.kinds.soundcard.driver import import_portaudio

    portaudio = import_portaudio()
    keys = ("max_output_channels", "max_input_channels", "default_samplerate")
    rows = [
        [card["index"], card["name"], portaudio.query_hostapis(card["hostapi"])["name"], *(card[key] for key in keys)]
        for card in portaudio.query_devices()
    ]
    print_rows(["number", "name", "api", "outputs", "inputs", "rate"], rows, output_format)


def calibrate_card(
    card: CardOption = None,
    channel: Annotated[int, typer.Option(min=0, max=127, help="The output channel, indexed from 0.")] = 0,
    seconds: Annotated[float, typer.Option(min=0.5, max=120)] = 10,
    rate: Annotated[int, typer.Option(min=8000, max=192000)] = 48000,
) -> None:
    """Play pink noise at the safe level, for a sound level meter to read beside the boards."""
    from bench.rig.drive_levels import SAFE_LEVEL_DBFS
    from bench.signal_path.rir_measurement import play_calibration_noise

    typer.echo(
        f"Playing at {SAFE_LEVEL_DBFS:g} dB of full scale. The meter's reading, unweighted, is the 'calibration'."
    )
    play_calibration_noise(card, channel, seconds, rate)
