"""Reading and encoding audio files."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import soundfile
import soxr

from bench.dsp.arrays import FloatArray
from lab.errors import UserError


@contextmanager
def open_audio(path: Path) -> Iterator[soundfile.SoundFile]:
    """Open `path` for reading. Raises UserError if it is missing, unreadable or not audio."""
    try:
        # Python opens the file, since its errors name the cause and libsndfile's do not.
        with path.open("rb", buffering=0) as file, soundfile.SoundFile(file.fileno(), closefd=False) as sound_file:
            yield sound_file
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    except soundfile.LibsndfileError as error:
        raise UserError(f"cannot read {path}: damaged, or not audio ({error.error_string})") from None


def read_audio_info(path: Path) -> tuple[float, int]:
    """Return the duration in seconds and the sample rate in Hz. Reads the last sample, to detect a truncated file."""
    with open_audio(path) as sound_file:
        if not sound_file.frames:
            raise UserError(f"{path} contains no samples")
        if sound_file.format != "WAV" and sound_file.seekable():  # a WAV file's length comes from its size
            sound_file.seek(sound_file.frames - 1)
            sound_file.read(1)
        return sound_file.frames / sound_file.samplerate, sound_file.samplerate


def read_mono(path: Path, rate: int, start: float = 0, seconds: float | None = None) -> FloatArray:
    """Return [samples] at `rate`, from `start` seconds on and for at most `seconds`. Channels are averaged."""
    with open_audio(path) as sound_file:
        if start:
            sound_file.seek(int(start * sound_file.samplerate))
        frame_count = sound_file.frames if seconds is None else int(np.ceil(seconds * sound_file.samplerate))
        audio: FloatArray = sound_file.read(frame_count, dtype="float32")
        audio = audio.mean(axis=1) if audio.ndim > 1 else audio
        if not np.isfinite(audio).all():
            raise UserError(f"{path} contains NaN or infinite samples")
        if sound_file.samplerate != rate:
            audio = soxr.resample(audio, sound_file.samplerate, rate)
    return audio


def encode_wav(signal: FloatArray, rate: int) -> bytes:
    """Return `signal` [samples] as a 24-bit WAV file, attenuated only if it would clip."""
    buffer = io.BytesIO()
    soundfile.write(buffer, signal / max(1, np.abs(signal).max()), rate, format="WAV", subtype="PCM_24")
    return buffer.getvalue()
