"""Reads a capture's separate audio file."""

from pathlib import Path

import numpy as np
import soundfile

from devices.ultrasound.capture import AudioTrack, CaptureError
from devices.ultrasound.limits import MAX_SECONDS, check_file, translate_read_errors

_BLOCK_SAMPLES = 1 << 18


def read_audio_file(path: Path) -> AudioTrack:
    """Return the file's audio, with its channels averaged. Raises CaptureError."""
    check_file(path)
    with translate_read_errors(path, "audio", soundfile.SoundFileError), soundfile.SoundFile(path) as file:
        if not file.frames:
            raise CaptureError(f"{path} contains no samples")
        if file.frames > MAX_SECONDS * file.samplerate:
            raise CaptureError(f"{path} lasts more than {MAX_SECONDS // 3600} hours; split it")
        blocks = (file.read(_BLOCK_SAMPLES, "float32", always_2d=True) for _ in range(0, file.frames, _BLOCK_SAMPLES))
        samples = np.concatenate([block.mean(axis=1) for block in blocks])
        if not np.isfinite(samples).all():
            raise CaptureError(f"{path} contains NaN or infinite samples")
        return AudioTrack(samples, file.samplerate)
