"""The `console` algorithm: the detections that a board printed during playback."""

from collections.abc import Sequence

from bench.rig.console_detection import ConsoleResponse
from bench.tasks.commands.io_types import ConsoleOutput
from bench.tasks.commands.schema import ConsoleSettings


def collect_console_output(responses: Sequence[ConsoleResponse], settings: ConsoleSettings) -> ConsoleOutput:
    """Return the device's `responses`, one for each playback, for the case to score."""
    return ConsoleOutput(settings.device, responses)
