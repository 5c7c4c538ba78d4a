"""Reading, resampling and padding audio with one channel per microphone."""

from pathlib import Path

import numpy as np
import soxr

from bench.corpus.audio import open_audio
from bench.dsp.arrays import FloatArray
from lab.errors import UserError

BLOCK_SAMPLES = 1 << 16


def pad_or_trim(audio: FloatArray, sample_count: int) -> FloatArray:
    """Return `audio` truncated or zero-padded to [..., sample_count]."""
    return np.pad(
        audio[..., :sample_count], [(0, 0)] * (audio.ndim - 1) + [(0, max(0, sample_count - audio.shape[-1]))]
    )


def resample_audio(audio: FloatArray, source_rate: float, target_rate: float) -> FloatArray:
    """Return [channels, samples] resampled from `source_rate` to `target_rate`, both in Hz."""
    return audio if source_rate == target_rate else np.asarray(soxr.resample(audio.T, source_rate, target_rate).T)


def count_channels(path: Path) -> int:
    with open_audio(path) as sound_file:
        return int(sound_file.channels)


def read_audio_into(audio: FloatArray, path: Path, rate: int) -> FloatArray:
    """Fill the zeroed buffer `audio` [channels, samples] from `path` at `rate`, and return it.

    Reads as much of the file as fits, block by block, so that no second copy is in memory.
    """
    with open_audio(path) as sound_file:
        stream = soxr.ResampleStream(sound_file.samplerate, rate, len(audio))
        offset = 0
        for start in range(0, sound_file.frames, BLOCK_SAMPLES):
            block = np.ascontiguousarray(
                sound_file.read(BLOCK_SAMPLES, dtype="float32", always_2d=True)[:, : len(audio)]
            )
            if not np.isfinite(block).all():
                raise UserError(f"{path} contains NaN or infinite samples")
            if sound_file.samplerate != rate:
                block = stream.resample_chunk(block, last=start + BLOCK_SAMPLES >= sound_file.frames)
            block = block[: audio.shape[1] - offset]
            audio[:, offset : offset + len(block)] = block.T
            offset += len(block)
            if offset == audio.shape[1]:
                break
    return audio
