"""Console boards in a real room: monitoring their ports, and parsing their output into detections."""

import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from bench.interfaces.hardware_session import DeviceObservation, HardwareSession
from bench.scenario.device_schema import ConsoleConfig
from devices.errors import DeviceError
from devices.kinds.console.driver import ConsoleDriver

MAX_SCORE_LINE_GAP_S = 0.25  # between consecutive lines of one block of scores


@dataclass(frozen=True)
class Detection:
    time_s: float
    """Seconds from the start of the speech."""
    label: str
    values: dict[str, float]


@dataclass(frozen=True)
class ConsoleResponse:
    """A board's detections during one playback."""

    detections: list[Detection]
    seconds: float
    """The duration of the speech."""
    crashed: bool


def _search_patterns(patterns: Sequence[str], text: str) -> re.Match[str] | None:
    return next(filter(None, (re.search(pattern, text) for pattern in patterns)), None)


def _parse_numeric_groups(match: re.Match[str]) -> dict[str, float]:
    values = {}
    for name, text in match.groupdict().items():
        if name != "label" and re.fullmatch(r"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*", text or ""):
            values[name] = float(text)
    return values


def _parse_detections(console: ConsoleConfig, lines: Sequence[tuple[float, str]]) -> list[Detection]:
    """Return, in time order, each result line and each score block's best class that reaches the threshold."""
    detections: list[Detection] = []
    blocks: list[tuple[dict[str, float], list[Detection]]] = []
    for time_s, text in lines:
        if result := _search_patterns(console.result, text):
            detections.append(Detection(time_s, (result["label"] or "").strip(), _parse_numeric_groups(result)))
        elif console.scores and (begin := re.search(console.scores.begin, text)):
            blocks.append((_parse_numeric_groups(begin), []))
        elif console.scores and blocks and (row := re.search(console.scores.line, text)):
            block_values, classes = blocks[-1]
            values = _parse_numeric_groups(row)
            if "score" in values and (not classes or time_s - classes[-1].time_s < MAX_SCORE_LINE_GAP_S):
                classes.append(Detection(time_s, (row["label"] or "").strip(), block_values | values))
    for _, classes in blocks:
        best = max(classes, key=lambda detection: detection.values["score"], default=None)
        if best and console.scores and best.values["score"] >= console.scores.threshold:
            detections.append(best)
    return sorted(detections, key=lambda detection: detection.time_s)


def parse_response(console: ConsoleConfig, lines: Sequence[tuple[float, str]], seconds: float) -> ConsoleResponse:
    """Return the detections in `lines`, which are (time, text) pairs timed from the start of `seconds` of speech.

    A detection before the speech is not returned, but it suppresses its duplicates within `console.refractory`.
    """
    lines = [(time_s, text) for time_s, text in lines if not _search_patterns(console.ignore, text)]
    detections: list[Detection] = []
    for candidate in _parse_detections(console, lines):
        label = console.labels.get(candidate.label, candidate.label)
        if not label or {label, candidate.label} & set(console.reject):
            continue
        previous = detections[-1] if detections else None
        # A wake-word detection must not suppress the command that follows it.
        if (
            not previous
            or candidate.time_s - previous.time_s >= console.refractory
            or (previous.time_s < 0 and previous.label != label)
        ):
            detections.append(Detection(candidate.time_s, label, candidate.values))
    in_window = [detection for detection in detections if 0 <= detection.time_s <= seconds + console.listen]
    return ConsoleResponse(in_window, seconds, any(_search_patterns(console.crash, text) for _, text in lines))


class ConsoleMonitor:
    """Reads the consoles of one trial. A board whose port fails is dropped, and the others continue."""

    def __init__(self, consoles: dict[str, ConsoleConfig], hardware: HardwareSession) -> None:
        self._consoles = consoles
        self._hardware = hardware
        self._terminals: dict[str, ConsoleDriver] = {}
        self._line_offsets: dict[str, int] = dict.fromkeys(consoles, 0)
        self._refractory_end = 0.0
        for name in consoles:
            address = hardware.addresses[name]
            observation = DeviceObservation(f"console {address.port}", address.describe_firmware())
            hardware.observations[name] = observation
            with self._record_device_errors(name):
                self._terminals[name] = ConsoleDriver(address, observation.transcript, hardware.exit_stack)
        for name in list(self._terminals):
            with self._record_device_errors(name):
                self._start_board(name, since=0)

    @property
    def has_boards(self) -> bool:
        return bool(self._terminals)

    @contextmanager
    def _record_device_errors(self, name: str) -> Iterator[None]:
        """Catch a DeviceError, store it in the board's observation, and stop reading that board."""
        try:
            yield
        except DeviceError as error:
            self._hardware.observations[name].error = str(error)
            self._terminals.pop(name, None)

    def _start_board(self, name: str, since: float) -> None:
        """Wait for a line after `since` that shows the board is running, then send `console.send`.

        A timeout is not an error: `ready` may have been printed before the port opened. A board that is not running
        scores misses.
        """
        console = self._consoles[name]
        terminal = self._terminals[name]
        if console.ready:
            running_patterns = [console.ready, *console.result]
            if console.scores:
                running_patterns.append(console.scores.begin)
            terminal.wait_for_line(lambda text: bool(_search_patterns(running_patterns, text)), since)
        terminal.send_text(console.send)

    def wait_for_refractory(self) -> None:
        """Wait until no board is still in the refractory time of its last result."""
        time.sleep(max(0, self._refractory_end - time.perf_counter()))

    def collect_lines(self, speech_start: float, seconds: float) -> dict[str, Any]:
        """Return each board's lines since the last call, timed from `speech_start`, and reset any that crashed."""
        output: dict[str, Any] = {}
        for name, terminal in list(self._terminals.items()):
            with self._record_device_errors(name):
                console = self._consoles[name]
                lines = terminal.lines[self._line_offsets[name] :]
                self._line_offsets[name] += len(lines)
                output[name] = {"seconds": seconds, "lines": [(time_s - speech_start, text) for time_s, text in lines]}
                if detections := parse_response(console, output[name]["lines"], seconds).detections:
                    refractory_end = speech_start + detections[-1].time_s + console.refractory
                    self._refractory_end = max(self._refractory_end, refractory_end)
                crash_times = [
                    time_s
                    for time_s, text in lines
                    if _search_patterns(console.crash, text) and not _search_patterns(console.ignore, text)
                ]
                if crash_times:
                    reset_time = time.perf_counter()
                    self._start_board(name, reset_time if terminal.reset(console.reset) else crash_times[-1])
                    self._line_offsets[name] = len(terminal.lines)  # do not count this crash's report twice
                else:
                    terminal.reader.raise_if_failed()
        return output
