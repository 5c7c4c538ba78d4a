"""Counts false triggers during background audio, with control words before and after it to verify each board."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy.stats import chi2

from bench.corpus.audio import read_audio_info, read_mono
from bench.corpus.digests import compute_file_digest
from bench.corpus.subjects import Recording
from bench.dsp.arrays import FloatArray
from bench.interfaces.hardware_session import HardwareSession
from bench.interfaces.results import ScoringResult
from bench.interfaces.task import Case
from bench.rig import channel_routing
from bench.signal_path.protocol import SignalPath
from bench.tasks.commands.io_types import ConsoleOutput
from bench.tasks.commands.schema import Background, CommandsScenario
from lab.errors import UserError
from lab.notebook import artefacts
from lab.notebook.records import Score

CHUNK_SECONDS = 60  # a crashed board is reset between chunks
MIN_CHUNK_SECONDS = 0.01
CONFIDENCE_LEVEL = 0.95


def _compute_poisson_upper_bound(count: int) -> float:
    """Return the one-sided upper confidence bound on the mean of a Poisson `count`: about 3 for a count of 0."""
    return float(chi2.ppf(CONFIDENCE_LEVEL, 2 * count + 2) / 2)


def _read_background_chunks(background: Background, rate: int) -> Iterator[FloatArray]:
    """Yield the background in chunks [samples], repeating the file to fill `background.seconds`.

    One gain gives the whole background unit RMS, so that a quiet chunk stays quiet.
    """
    file_seconds = read_audio_info(background.path)[0]
    remaining_seconds = background.seconds or file_seconds
    used_seconds = min(file_seconds, remaining_seconds)
    starts = [float(start) for start in np.arange(0, used_seconds - MIN_CHUNK_SECONDS, CHUNK_SECONDS)]
    energy = sum(
        float(np.sum(read_mono(background.path, rate, start, min(CHUNK_SECONDS, remaining_seconds - start)) ** 2))
        for start in starts
    )
    if not energy:
        raise UserError(f"background.path: {background.path} is silent; use a recording that contains audio")
    for start in itertools.cycle(starts):
        seconds = min(CHUNK_SECONDS, remaining_seconds, file_seconds - start)
        yield read_mono(background.path, rate, start, seconds) / (energy / used_seconds / rate) ** 0.5
        if (remaining_seconds := remaining_seconds - seconds) < MIN_CHUNK_SECONDS:
            return


class FalseTriggerCase(Case):
    def __init__(
        self,
        scenario: CommandsScenario,
        control_words: dict[str, list[Recording]],
        rate: int,
        path: SignalPath,
        hardware: HardwareSession,
    ) -> None:
        assert scenario.background
        self.subjects = sorted({recording.subject for recordings in control_words.values() for recording in recordings})
        self.context = compute_file_digest(scenario.background.path)
        self.conditions = path.conditions
        self.artefacts = []
        self._control_words = control_words
        self._rate = rate
        self._path = path
        self._hardware = hardware
        self._playback_count = 0
        # Maps each device that recognised no control word to the phase in which it first failed.
        self._failed_phases = dict.fromkeys(self._run_control_words("before"), "before")
        first_index = self._playback_count
        if len(self._failed_phases) < len(control_words):
            for chunk in _read_background_chunks(scenario.background, rate):
                self._play_clip(chunk, channel_routing.BACKGROUND)
        self._background_playbacks = slice(first_index, self._playback_count)
        self._failed_phases = dict.fromkeys(self._run_control_words("after"), "after") | self._failed_phases

    def _play_clip(self, clip: FloatArray, purpose: str) -> None:
        self._path.transmit_speech([clip], purpose, str(self._playback_count))
        self._playback_count += 1

    def _run_control_words(self, phase: str) -> list[str]:
        """Play control words until each device has recognised one, and return the devices that recognised none."""
        unverified = list(self._control_words)
        for name, recordings in self._control_words.items():
            for recording in recordings:
                if name in unverified and not self._hardware.observations[name].error:
                    self._play_clip(read_mono(recording.path, self._rate), phase)
                    unverified = [
                        other for other in unverified if self._get_last_label(other) != recording.fields["label"]
                    ]
        return unverified

    def _get_last_label(self, name: str) -> str | None:
        """Return the first label that device `name` reported for the latest playback, or None."""
        responses = self._hardware.observations[name].results
        return responses[-1].detections[0].label if responses and responses[-1].detections else None

    def build_input(self, oracle: bool, rng: np.random.Generator) -> None:
        return None

    def score_output(self, output: Any, metrics: Sequence[str]) -> ScoringResult:
        if not isinstance(output, ConsoleOutput):
            return ScoringResult([])
        if phase := self._failed_phases.get(output.device):
            raise UserError(
                f"device '{output.device}' recognised none of its control words {phase} background playback; "
                f"`false_triggers` is not measured. Check the playback level and `devices.{output.device}.result`."
            )
        # A board detects nothing between a crash and its reset, so that chunk adds no time. Its triggers still count.
        chunk_responses = output.answers[self._background_playbacks]
        hours = sum(response.seconds for response in chunk_responses if not response.crashed) / 3600
        triggers = [
            (index, detection) for index, response in enumerate(chunk_responses) for detection in response.detections
        ]
        values = {
            "false_triggers": len(triggers) / hours if hours else None,
            "false_triggers_bound": _compute_poisson_upper_bound(len(triggers)) / hours if hours else None,
            "reboots": float(sum(response.crashed for response in output.answers)),
        }
        weights = {"false_triggers": hours or 1}  # the exposure, from which a verdict recovers the count
        scores = [
            Score(name, values[name], "background", weight=weights.get(name, 1)) for name in values if name in metrics
        ]
        starts = np.cumsum([0, *(response.seconds for response in chunk_responses)])
        rows = [(round(starts[index] + detection.time_s, 2), detection.label) for index, detection in triggers]
        tables = [artefacts.build_table("false triggers", ["seconds", "label"], rows, ())] if rows else []
        return ScoringResult(scores, tables)
