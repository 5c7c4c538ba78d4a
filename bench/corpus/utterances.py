"""The speech of one talker in a trial: a subject's recordings, concatenated to the required duration."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench.corpus.audio import read_mono
from bench.corpus.subjects import Recording
from bench.dsp.arrays import FloatArray
from lab.errors import UserError


@dataclass(frozen=True)
class Utterance:
    subject: str
    paths: tuple[Path, ...]
    offset_s: float
    """The position in the first recording at which the utterance starts."""
    seconds: float
    transcripts: tuple[str | None, ...] = ()
    """One for each of `paths`."""
    is_whole: bool = False
    """Whether it is exactly one recording, so that the recording's transcript applies to it."""

    def read(self, rate: int) -> FloatArray:
        """Return [samples] at `rate`. The recordings repeat if their total duration is under `seconds`."""
        parts = [
            read_mono(path, rate, start=0 if index else self.offset_s, seconds=self.seconds)
            for index, path in enumerate(self.paths)
        ]
        speech = np.resize(np.concatenate(parts), round(self.seconds * rate))
        if not speech.any():
            raise UserError(f"{self.paths[0]} is silent from {self.offset_s:.1f} s; exclude it from the subjects")
        return speech


def draw_utterance(recordings: list[Recording], seconds: float | None, rng: np.random.Generator) -> Utterance:
    """Return `seconds` of `recordings` in random order, or one whole recording if `seconds` is None.

    It starts at a random offset if the first recording is longer than `seconds`.
    """
    order = rng.permutation(len(recordings))
    first = recordings[order[0]]
    seconds = seconds or first.seconds
    paths = []
    total_seconds = 0.0
    for index in order:
        if total_seconds >= seconds:
            break
        paths.append(recordings[index].path)
        total_seconds += recordings[index].seconds
    offset_s = rng.uniform(0, max(0, first.seconds - seconds))
    transcripts = tuple(recordings[index].transcript for index in order[: len(paths)])
    return Utterance(
        first.subject,
        tuple(paths),
        offset_s=offset_s,
        seconds=seconds,
        transcripts=transcripts,
        is_whole=seconds == first.seconds,
    )
