"""`speechrig devices capture`: recording prompts from a sound card or an ultrasound scanner."""

from pathlib import Path
from typing import Annotated

import typer

from bench.cli.cards import CardOption
from lab.errors import UserError


def capture_corpus(
    prompts: Annotated[
        Path, typer.Argument(exists=True, dir_okay=False, help="One prompt a line, or a label, a tab and a prompt.")
    ],
    corpus_directory: Annotated[
        Path, typer.Argument(file_okay=False, metavar="DIR", help="The corpus to create or extend.")
    ],
    subject: Annotated[str, typer.Option(help="The name of the person who is recorded.")],
    card: CardOption = None,
    channel: Annotated[
        list[int] | None, typer.Option(min=0, max=127, help="The card's input, indexed from 0. May be repeated.")
    ] = None,
    rate: Annotated[int, typer.Option(min=8000, max=192000, help="The card's sample rate.")] = 48000,
    ultrasound: Annotated[
        str | None, typer.Option(metavar="SOURCE", help="A frame grabber or a stream's URL, in place of a sound card.")
    ] = None,
    input_format: Annotated[str | None, typer.Option(help="For a grabber: v4l2, dshow or avfoundation.")] = None,
    input_option: Annotated[
        list[str] | None, typer.Option(metavar="KEY=VALUE", help="For FFmpeg, such as framerate=60. May be repeated.")
    ] = None,
    seconds: Annotated[
        float | None, typer.Option(min=0.1, max=3600, help="The length of a take. Without it, Enter starts and stops.")
    ] = None,
    pause: Annotated[float, typer.Option(min=0, max=3600, help="Seconds to read a prompt before a timed take.")] = 1,
    takes: Annotated[int, typer.Option(min=1, max=1000, help="Takes of each prompt, counting those in DIR.")] = 1,
    timeout: Annotated[float, typer.Option(min=0.1, max=3600, help="Seconds to wait for a video frame.")] = 10,
) -> None:
    """Record a list of prompts into a corpus. Run it again to resume."""
    from bench.cli.output import replace_control_characters
    from bench.corpus.recording.prompts import read_prompts
    from bench.corpus.recording.session import record_script
    from devices.kinds.soundcard.recorder import SoundCardRecorder
    from devices.ultrasound.live import FrameGrabber

    if not (subject := subject.strip()):
        raise UserError("--subject is empty")
    if malformed := [option for option in input_option or [] if "=" not in option]:
        raise UserError(f"--input-option takes KEY=VALUE, not {malformed[0]!r}")
    options = dict(option.split("=", 1) for option in input_option or [])
    script = read_prompts(prompts) * takes
    conflicting_options = (card or channel) if ultrasound else (input_format or options)
    if conflicting_options:
        raise UserError("--card and --channel are for a sound card; --input-format and --input-option for --ultrasound")
    recorder = (
        FrameGrabber(ultrasound, input_format, options, timeout)
        if ultrasound
        else SoundCardRecorder(card, rate, channel or [0])
    )
    record_script(
        recorder,
        corpus_directory,
        subject,
        script,
        seconds,
        pause,
        lambda text: typer.echo(replace_control_characters(text)),
    )
