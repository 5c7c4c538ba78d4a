"""The paper's recogniser: a codebook for each word, the minimum mean distance, and a rejection threshold."""

from dataclasses import dataclass, field

import numpy as np

from devices.voice_remote import lbg
from devices.voice_remote.arithmetic import Arithmetic, NumericArray
from devices.voice_remote.endpoints import find_word
from devices.voice_remote.messages import Verdict

CODEBOOK_SIZE = 8
CLIPPING_LEVEL = 32700
MAX_CLIPPED_SAMPLES = 80
MIN_PEAK = 64
MIN_WORD_FRAMES = 8
TOLERANCE = 24  # the threshold, in 16ths of the mean distance between a word's takes


@dataclass(frozen=True)
class Utterance:
    frames: NumericArray
    """r / E between the endpoints [frames, 13]."""
    fault: Verdict


@dataclass(frozen=True)
class Match:
    verdict: Verdict
    word_index: int | None = None
    """The nearest word, regardless of the verdict; None if there were no frames or no words."""
    distance: float = 0
    threshold: float = 0


def extract_utterance(samples: NumericArray, arithmetic: Arithmetic) -> Utterance:
    """Return the frames between the endpoints of `samples` (8 kHz, 16-bit scale), and any level or length fault."""
    levels, frames = arithmetic.analyse_frames(samples)
    word_frames = frames[find_word(levels)]
    magnitudes = np.abs(samples.astype(float))
    if np.count_nonzero(magnitudes >= CLIPPING_LEVEL) > MAX_CLIPPED_SAMPLES:
        return Utterance(word_frames, Verdict.TOO_LOUD)
    if magnitudes.max(initial=0) < MIN_PEAK:
        return Utterance(word_frames, Verdict.TOO_QUIET)
    return Utterance(word_frames, Verdict.TOO_FAST if len(word_frames) < MIN_WORD_FRAMES else Verdict.NONE)


@dataclass
class Vocabulary:
    arithmetic: Arithmetic
    codebook_size: int = CODEBOOK_SIZE
    codebooks: list[NumericArray] = field(default_factory=list)
    spreads: list[float] = field(default_factory=list)
    """For each word, the mean distance of a take from a codebook of its other takes."""

    def add_word(self, takes: list[NumericArray]) -> None:
        """Train a word from the frames of its takes. One take gives no estimate of the spread, which is then 1."""
        self.codebooks.append(self._train_codebook(takes))
        if len(takes) == 1:
            self.spreads.append(self.arithmetic.unit_distance)
            return
        held_out_distances = [
            self._compute_mean_distances(take, [self._train_codebook(takes[:index] + takes[index + 1 :])])[0]
            for index, take in enumerate(takes)
        ]
        self.spreads.append(self.arithmetic.divide_values(sum(held_out_distances), len(takes)))

    def _train_codebook(self, takes: list[NumericArray]) -> NumericArray:
        return lbg.train_codebook(np.concatenate(takes), self.codebook_size, self.arithmetic)

    def match_utterance(self, utterance: Utterance) -> Match:
        """Return the word nearest to `utterance`, and the verdict on it."""
        if not self.codebooks or not len(utterance.frames):
            return Match(utterance.fault or Verdict.REJECTED)
        distances = self._compute_mean_distances(utterance.frames, self.codebooks)
        word_index = int(distances.argmin())
        threshold = self.arithmetic.divide_values(TOLERANCE * sum(self.spreads), 16 * len(self.spreads))
        verdict = utterance.fault or (Verdict.ACCEPTED if distances[word_index] <= threshold else Verdict.REJECTED)
        return Match(verdict, word_index=word_index, distance=distances[word_index].item(), threshold=threshold)

    def _compute_mean_distances(self, frames: NumericArray, codebooks: list[NumericArray]) -> NumericArray:
        distances = self.arithmetic.compute_distances(frames, np.concatenate(codebooks))
        min_distances = distances.reshape(len(frames), len(codebooks), -1).min(axis=2)
        return np.asarray(self.arithmetic.divide_values(min_distances.sum(axis=0), len(frames)))
