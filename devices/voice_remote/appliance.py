"""The paper's appliance: keys, LCD, two-take training, infrared codes and sleep. Mirrors `firmware/appliance.c`."""

from dataclasses import replace

import numpy as np

from devices.voice_remote.arithmetic import NumericArray
from devices.voice_remote.fixed_point import FIXED_POINT
from devices.voice_remote.messages import MAX_SAMPLES, MAX_WORDS, NO_WORD, Mode, Report, Verdict
from devices.voice_remote.recogniser import Utterance, Vocabulary, extract_utterance

SLEEP_TIMEOUT_MS = 60_000
MENU = "A train  B use"
PROMPT = "Say a command"


class Appliance:
    """The remote's state machine, independent of the link and of real time. `report` is its observable state."""

    def __init__(self) -> None:
        self.report = Report(lcd=("Voice remote", MENU))
        self._vocabulary = Vocabulary(FIXED_POINT)
        self._codes: list[int] = []
        self._takes: list[NumericArray] = []
        self._idle_ms = 0

    def _enter_mode(self, mode: Mode, first_line: str, second_line: str) -> None:
        """Set the mode and the LCD after a valid input, and restart the sleep timer."""
        self.report = replace(self.report, mode=mode, lcd=(first_line, second_line))
        self._idle_ms = 0

    def _prompt_for_word(self, title: str) -> None:
        self._takes = []
        if len(self._codes) < MAX_WORDS:
            self._enter_mode(Mode.FIRST_TAKE, title, PROMPT)
        else:
            self._enter_mode(Mode.IDLE, "Memory full", MENU)

    def press_key(self, key: str) -> None:
        """Handle a key: A starts training, B starts recognition, and C erases all words or, from sleep, only wakes."""
        if key == "A":
            self._prompt_for_word("Training")
        elif key == "B":
            self._enter_mode(Mode.LISTENING, "Listening", PROMPT)
        elif self.report.mode == Mode.ASLEEP:
            self._enter_mode(Mode.IDLE, "Voice remote", MENU)
        else:
            self._vocabulary = Vocabulary(FIXED_POINT)
            self._codes = []
            self.report = replace(self.report, word_count=0)
            self._enter_mode(Mode.IDLE, "Words forgotten", MENU)

    def advance_clock(self, milliseconds: int) -> None:
        """Advance the sleep timer by `milliseconds`."""
        self._idle_ms += milliseconds
        if self._idle_ms >= SLEEP_TIMEOUT_MS:
            self._enter_mode(Mode.ASLEEP, "", "")

    def receive_infrared(self, code: int) -> None:
        """Assign `code` to the word whose two takes were just recorded. Ignored in any other mode."""
        if self.report.mode == Mode.LEARNING:
            self._vocabulary.add_word(self._takes)
            self._codes.append(code)
            self.report = replace(self.report, word_count=len(self._codes))
            self._prompt_for_word("Trained")

    def process_utterance(self, samples: NumericArray) -> None:
        """Process 16-bit `samples` at 8 kHz as an enrolment take or as a command, depending on the mode."""
        mode = self.report.mode
        self.report = replace(
            self.report, verdict=Verdict.NONE, nearest=NO_WORD, distance=0, threshold=0, sample_count=len(samples)
        )
        if mode not in (Mode.FIRST_TAKE, Mode.SECOND_TAKE, Mode.LISTENING):
            return
        fits_buffer = len(samples) <= MAX_SAMPLES
        utterance = extract_utterance(samples, FIXED_POINT) if fits_buffer else Utterance(np.empty(0), Verdict.TOO_LONG)
        if mode == Mode.LISTENING:
            self._recognise_command(utterance)
        elif utterance.fault:
            self.report = replace(
                self.report, verdict=utterance.fault, lcd=("Training failed", _format_fault(utterance.fault))
            )
        else:
            self._takes.append(utterance.frames)
            self.report = replace(self.report, verdict=Verdict.ACCEPTED)
            if mode == Mode.FIRST_TAKE:
                self._enter_mode(Mode.SECOND_TAKE, "Training", "Repeat command")
            else:
                self._enter_mode(Mode.LEARNING, "Training", "Send its IR code")

    def _recognise_command(self, utterance: Utterance) -> None:
        match = self._vocabulary.match_utterance(utterance)
        self.report = replace(self.report, verdict=match.verdict)
        detail = _format_fault(utterance.fault) if utterance.fault else "No words trained"
        if match.word_index is not None:
            distance = int(match.distance)
            self.report = replace(
                self.report, nearest=match.word_index, distance=distance, threshold=int(match.threshold)
            )
            if not utterance.fault:
                detail = f"Distance {distance >> 16}.{(distance & 0xFFFF) * 100 >> 16:02}"
        if match.verdict == Verdict.ACCEPTED:
            self.report = replace(
                self.report, send_count=self.report.send_count + 1, code=self._codes[self.report.nearest]
            )
            self._enter_mode(Mode.LISTENING, "Recognised", detail)
        else:
            self.report = replace(self.report, lcd=("Invalid command", detail))


def _format_fault(fault: Verdict) -> str:
    return fault.name.replace("_", " ").capitalize()
