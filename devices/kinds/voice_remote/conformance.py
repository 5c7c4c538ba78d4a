"""The conformance checks. Each step is applied to a board and to the Python model, and their reports must be equal."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from devices.errors import CommandRejected
from devices.kinds.voice_remote.driver import VoiceRemoteDriver
from devices.link.frames import Decoder
from devices.link.host import Link
from devices.voice_remote.appliance import Appliance
from devices.voice_remote.arithmetic import NumericArray
from devices.voice_remote.messages import MAX_SAMPLES, MAX_WORDS, RATE, Command, Mode, Report, Verdict


class ConformanceError(Exception):
    """The board differs from the model, or from the specification."""


def synthesise_word(word: int, take: int, seconds: float = 0.25, peak: int = 8000) -> NumericArray:
    """Return int16 [samples] at 8 kHz: three linear chirps seeded by `word`, plus noise seeded by `take`."""
    frequencies = np.random.default_rng(word).uniform(200, 3600, (2, 3))
    phases = 2 * np.pi * np.linspace(frequencies[0], frequencies[1], round(seconds * RATE)).cumsum(axis=0) / RATE
    signal = np.sin(phases).sum(axis=1) + np.random.default_rng([word, take]).normal(0, 0.2, len(phases))
    return np.asarray(np.clip(signal * np.hanning(len(signal)) * peak / 3, -32768, 32767), np.int16)


class BoardModelPair:
    """Applies each step to a board and to its model, and compares their reports. Erases the board's words."""

    def __init__(self, link: Link) -> None:
        self.board = VoiceRemoteDriver(link)
        self.model = Appliance()
        initial_report = self.board.erase_words()
        self.model.press_key("C")
        # The counters and the last utterance date from before this check.
        self.model.report = replace(
            initial_report, mode=self.model.report.mode, word_count=0, lcd=self.model.report.lcd
        )
        self._compare_reports("erasing", initial_report)

    def press_key(self, key: str) -> Report:
        self.model.press_key(key)
        return self._compare_reports(f"pressing {key}", self.board.press_key(key))

    def send_utterance(self, samples: NumericArray) -> Report:
        self.model.process_utterance(samples)
        return self._compare_reports(f"an utterance of {len(samples)} samples", self.board.send_utterance(samples))

    def receive_infrared(self, code: int) -> Report:
        self.model.receive_infrared(code)
        return self._compare_reports(f"the infrared code {code:#x}", self.board.receive_infrared(code))

    def advance_clock(self, milliseconds: int) -> Report:
        self.model.advance_clock(milliseconds)
        return self._compare_reports(f"{milliseconds} ms", self.board.advance_clock(milliseconds))

    def _compare_reports(self, step: str, report: Report) -> Report:
        for name, expected in vars(self.model.report).items():
            if (actual := getattr(report, name)) != expected:
                raise ConformanceError(f"after {step}, {name} is {actual!r} and should be {expected!r}")
        return report

    def train_words(self, word_count: int, seconds: float = 0.25) -> None:
        self.press_key("A")
        for word in range(word_count):
            for take in range(2):
                self.send_utterance(synthesise_word(word, take, seconds))
            self.receive_infrared(0xFFFF0000 + word)


def _require_condition(condition: bool, problem: str) -> None:
    if not condition:
        raise ConformanceError(problem)


def check_recognition(pair: BoardModelPair) -> None:
    pair.press_key("B")
    pair.send_utterance(synthesise_word(0, 0))
    pair.train_words(3)
    pair.press_key("B")
    for word in range(3):
        _require_condition(
            pair.send_utterance(synthesise_word(word, 2)).code == 0xFFFF0000 + word, "the word's code was not sent"
        )
    _require_condition(
        pair.send_utterance(synthesise_word(9, 0)).verdict == Verdict.REJECTED, "an unknown word was accepted"
    )


def check_invalid_takes(pair: BoardModelPair) -> None:
    pair.train_words(1)
    takes = [
        synthesise_word(0, 2, peak=10**6),
        synthesise_word(0, 2, peak=30),
        synthesise_word(0, 2, 0.07),
        np.zeros(0),
    ]
    for key in "AB":
        pair.press_key(key)
        for take in takes:
            _require_condition(pair.send_utterance(take).verdict > Verdict.REJECTED, "an invalid take was not rejected")
    pair.send_utterance(synthesise_word(0, 2, (MAX_SAMPLES + 1) / RATE))


def check_extreme_signals(pair: BoardModelPair) -> None:
    rng = np.random.default_rng(0)
    ramp = np.arange(1200)
    signals = [
        np.where(ramp % 2, 32699, -32699),
        np.full(1200, -32699),
        32699 * np.sin(ramp / 40),
        rng.integers(-32768, 32768, 1200),
        np.where(ramp % 300, 0, 32767),
        np.concatenate([np.zeros(900), rng.integers(-99, 99, 900), np.zeros(1500), rng.integers(-50, 50, 600)]),
    ]
    pair.press_key("A")
    for code, signal in enumerate(signals):
        pair.send_utterance(signal.astype(np.int16))
        pair.receive_infrared(code)
    pair.press_key("B")
    for signal in signals:
        pair.send_utterance(signal[7:].astype(np.int16))


def check_sleep(pair: BoardModelPair) -> None:
    pair.train_words(2)
    pair.press_key("B")
    _require_condition(pair.advance_clock(59_999).mode == Mode.LISTENING, "the board slept before 60 s")
    pair.send_utterance(synthesise_word(0, 2))
    pair.advance_clock(59_999)
    pair.send_utterance(synthesise_word(9, 0))
    _require_condition(pair.advance_clock(1).mode == Mode.ASLEEP, "a rejected word restarted the sleep timer")
    pair.send_utterance(synthesise_word(0, 2))
    pair.press_key("C")
    pair.advance_clock(2**32 - 1)
    pair.press_key("B")
    _require_condition(
        pair.send_utterance(synthesise_word(1, 2)).verdict == Verdict.ACCEPTED, "the trained words were lost in sleep"
    )


def check_full_memory(pair: BoardModelPair) -> None:
    pair.train_words(MAX_WORDS, seconds=0.15)
    _require_condition(pair.press_key("A").lcd[0] == "Memory full", "the board did not report full memory")
    pair.press_key("B")
    pair.send_utterance(synthesise_word(MAX_WORDS - 1, 2, 0.15))


def check_invalid_frames(pair: BoardModelPair) -> None:
    link = pair.board.link
    pair.press_key("B")
    pair.advance_clock(40_000)
    (duplicate,) = Decoder().decode(link.last_sent)
    corrupted = bytearray(replace(duplicate, sequence=(duplicate.sequence + 1) % 256).encode())
    corrupted[-2] = corrupted[-2] % 255 + 1
    out_of_order = replace(duplicate, sequence=(duplicate.sequence + 2) % 256).encode()
    link.write(duplicate.encode() + corrupted + out_of_order + bytes(range(1, 256)) * 2)
    pair.advance_clock(0)


def check_invalid_commands(pair: BoardModelPair) -> None:
    for command, payload in [(0x7F, b""), (Command.KEY, b"Z"), (Command.CLOCK, b"\1"), (Command.END, b"")]:
        try:
            pair.board.link.send_request(command, payload)
        except CommandRejected:
            continue
        raise ConformanceError(f"command {command:#04x} with the payload {payload!r} was not refused")
    pair.advance_clock(0)


CHECKS: dict[str, Callable[[BoardModelPair], None]] = {
    "trains and recognises words": check_recognition,
    "rejects invalid takes": check_invalid_takes,
    "computes exactly on extreme signals": check_extreme_signals,
    "sleeps and retains its words": check_sleep,
    "reports full memory": check_full_memory,
    "ignores duplicate, corrupted and out-of-order frames": check_invalid_frames,
    "rejects invalid commands": check_invalid_commands,
}
"""By the label that `speechrig devices probe` prints."""


def run_checks(link: Link) -> Iterator[tuple[str, str | None]]:
    """Yield each check's label, with its failure message or None. Erases the board's words."""
    for label, check in CHECKS.items():
        problem = None
        try:
            check(BoardModelPair(link))
        except (ConformanceError, CommandRejected) as error:
            problem = str(error)
        yield label, problem
    VoiceRemoteDriver(link).erase_words()
