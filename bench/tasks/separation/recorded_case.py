"""The case of a recorded mixture. The audio is read for each algorithm, which gets the only copy in memory."""

import logging
import zlib
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np

from bench.corpus.audio import open_audio
from bench.corpus.multichannel_audio import count_channels, pad_or_trim, read_audio_into, resample_audio
from bench.dsp.arrays import FloatArray
from bench.dsp.delay import estimate_latency
from bench.tasks.separation.channel_quality import assess_channels
from bench.tasks.separation.io_types import Mixture
from bench.tasks.separation.recordings import NO_TRUTH_MESSAGE, RecordingTrial
from bench.tasks.separation.schema import SeparationScenario
from bench.tasks.separation.scoring import MAX_LATENCY_SECONDS, SeparationCase
from bench.tasks.separation.silence import find_active_segments
from lab.errors import UserError

MIN_DC_OFFSET_RATIO = 0.01  # relative to a channel's RMS; a smaller mean is part of the signal, and is not removed

log = logging.getLogger("speechrig")


class RecordedCase(SeparationCase):
    def __init__(self, scenario: SeparationScenario, trial: RecordingTrial) -> None:
        recorded = trial.recorded
        rate = scenario.rate
        talker_count = scenario.get_talker_count(recorded)
        self._files = recorded.mixture
        self._channels_checked = False
        shape = 1, round(trial.seconds * rate)
        first_channel, *references = (
            _read_without_dc(np.zeros(shape, np.float32), path, rate)[0]
            for path in [self._files[0], *recorded.references]
        )
        for path, reference in zip(recorded.references, references, strict=True):
            if not reference.any():
                raise UserError(f"the reference {path} is silent in its first channel")
        source_positions = np.array(recorded.seats, float) if recorded.seats else np.full((talker_count, 3), np.nan)
        reference_array = np.array(references) if references else None
        images = None if scenario.reference == "dry" else reference_array
        super().__init__(
            scenario,
            name=trial.label,
            subjects=[trial.label] * talker_count,
            source_positions=source_positions,
            first_channel=first_channel,
            references=reference_array,
            images=images,
        )
        self.conditions = {}
        if images is not None:
            _validate_alignment(recorded.references, images, first_channel=first_channel, rate=rate)

    def build_input(self, oracle: bool, rng: np.random.Generator) -> Mixture:
        if oracle:
            raise UserError(NO_TRUTH_MESSAGE)
        audio = np.zeros((len(self.mics), self.sample_count), np.float32)
        row = 0
        for path in self._files:
            row += len(_read_without_dc(audio[row : row + count_channels(path)], path, self.rate))
        if not audio.any():
            raise UserError(f"the mixture {self._files[0]} is silent")
        if not self._channels_checked and (faults := "; ".join(_describe_faults(audio, self.rate, len(self.talkers)))):
            log.warning(f"{self.name}: {faults}.")
        self._channels_checked = True
        return Mixture(audio, self.rate, mics=self.mics.copy(), nodes=self.nodes, talkers=len(self.talkers), rng=rng)


def _validate_alignment(paths: list[Path], references: FloatArray, *, first_channel: FloatArray, rate: int) -> None:
    """Warn of each of `references` [talkers, samples] that is offset from the first microphone's signal [samples]."""
    max_lag = min(round(MAX_LATENCY_SECONDS * rate), len(first_channel) // 2)
    for path, reference in zip(paths, references, strict=True):
        offset = estimate_latency(first_channel, reference, max_lag).samples
        if offset:
            log.warning(
                f"the reference {path} is offset from the mixture by {1000 * offset / rate:+.2f} ms, "
                "which is scored as distortion; align the files, or set 'reference: dry'."
            )


def _read_without_dc(audio: FloatArray, path: Path, rate: int) -> FloatArray:
    """Fill the zeroed `audio` [channels, samples] from `path`, and return it.

    Any DC offset is removed, since the SDR would count it as signal. Digital silence stays zero.
    """
    segments = find_active_segments(read_audio_into(audio, path, rate), rate)
    count = max(1, sum(segment.stop - segment.start for segment in segments))
    means = np.array([sum(signal[segment].sum(dtype=float) for segment in segments) for signal in audio]) / count
    offset_channels = [n for n, row in enumerate(audio) if means[n] ** 2 > MIN_DC_OFFSET_RATIO**2 * (row @ row) / count]
    if offset_channels:
        # Resampling turns an offset into a transient at each end, which would be detected as a talker.
        with open_audio(path) as sound:
            unit_offset = resample_audio(np.ones((1, sound.frames), np.float32), sound.samplerate, rate)[0]
        unit_offset = pad_or_trim(unit_offset, audio.shape[1])
        for n, segment in product(offset_channels, segments):
            audio[n, segment] -= np.float32(means[n]) * unit_offset[segment]
    return audio


def _describe_faults(audio: FloatArray, rate: int, talker_count: int) -> Iterator[str]:
    """Yield a message for each kind of faulty channel in `audio` [mics, samples]."""
    quality = assess_channels(audio, rate, talker_count)
    live = quality.live.tolist()
    first_by_checksum: dict[int, int] = {}
    channels_by_fault = {
        "are silent or faint for some or all of the time": sorted({*range(len(audio))} - {*live}),
        "clip": quality.clipping.tolist(),
        "repeat earlier ones": [n for n in live if first_by_checksum.setdefault(zlib.crc32(audio[n].data), n) != n],
    }
    for fault, channels in channels_by_fault.items():
        if channels:
            yield f"channels {channels}, counted from 0, {fault}"
    if len(first_by_checksum) < talker_count:
        yield f"separating {talker_count} talkers requires as many distinct live channels, got {len(first_by_checksum)}"
