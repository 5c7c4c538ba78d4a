"""Reading new recordings for a stored model, and rejecting those that it cannot score."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench.corpus.audio import open_audio, read_audio_info
from bench.tasks.screening.io_types import Voice
from bench.tasks.screening.phonation.flags import has_plateaus, is_clipped
from bench.tasks.screening.phonation.voice_detection import diagnose_non_vowel
from bench.tasks.screening.vowel_recordings import VowelRecording, build_voice
from lab.errors import UserError

PASSBAND = 7 / 8
"""The fraction of a file's band that resampling leaves unchanged."""

log = logging.getLogger("speechrig")


@dataclass(frozen=True)
class SupportedRates:
    """The sample rates, in Hz, of the files that a model can score."""

    training: Sequence[int]
    minimum: int | None
    """Any rate from this one up is supported too."""

    def __contains__(self, rate: int) -> bool:
        return rate in self.training or (self.minimum is not None and rate >= self.minimum)

    def __str__(self) -> str:
        rates = [f"{rate} Hz" for rate in self.training if self.minimum is None or rate < self.minimum]
        return " or ".join([*rates, f"at least {self.minimum} Hz"] if self.minimum else rates)


def get_supported_rates(training: Sequence[int], analysis_rate: int, feature_rate: int | None) -> SupportedRates:
    """Return the file rates that a model supports, given the rates of its `training` files.

    `feature_rate` is the rate to which a method itself resamples, or None if it uses the whole band.
    """
    if feature_rate:
        return SupportedRates(training, min(feature_rate, analysis_rate))
    # Features that reach the top of the band differ unless every file passes the same anti-aliasing filter.
    if analysis_rate <= PASSBAND * min(training):
        return SupportedRates(training, int(np.ceil(analysis_rate / PASSBAND)))
    return SupportedRates(training, None)


def read_voices(paths: Sequence[Path], rate: int, supported_rates: SupportedRates, name: str) -> list[Voice]:
    """Return the files at `rate`. Raises one UserError for all that the algorithm `name` cannot score."""
    voices, errors = [], []
    for path in paths:
        try:
            voices.append(_read_vowel(path, rate))
            if (file_rate := read_audio_info(path)[1]) not in supported_rates:
                errors.append(f"{path} is at {file_rate} Hz, and this {name} model needs {supported_rates}")
        except UserError as error:
            errors.append(str(error))
    if errors:
        raise UserError("\n".join(errors))
    return voices


def _read_vowel(path: Path, rate: int) -> Voice:
    """Return the file at `rate`, or raise UserError if it is not an unclipped vowel: a model scores any sound."""
    samples = VowelRecording(str(path), path, rate).read(rate)
    if problem := diagnose_non_vowel(samples, rate):
        raise UserError(f"{path} {problem}")
    # Resampling and averaging the channels would both hide the flat tops.
    with open_audio(path) as sound:
        channels = sound.read(dtype="float32", always_2d=True).T
    if any(map(is_clipped, channels)):
        raise UserError(f"{path} is clipped, which the models score as a disordered voice; record it at a lower gain")
    if any(map(has_plateaus, channels)):
        log.warning(f"{path} may have been clipped before it was resampled or compressed; if so, its score is wrong.")
    return build_voice(samples, rate)
