"""A sound card's inputs as a source of takes for a corpus."""

import threading
from pathlib import Path
from typing import Self

import soundfile

from devices.kinds.soundcard.driver import SoundCardDriver, count_clipped_samples

MAX_TAKE_S = 3600  # for a take that is never stopped


class SoundCardRecorder:
    suffix = ".wav"
    columns = ("clipped_samples", "dropouts")

    def __init__(self, card: str | None, rate: int, channels: list[int]) -> None:
        self._name = card
        self._rate = rate
        self._channels = channels

    def __enter__(self) -> Self:
        self._card = SoundCardDriver(self._name, self._rate, outputs=0, inputs=max(self._channels) + 1)
        return self

    def __exit__(self, *exception: object) -> None:
        self._card.__exit__()

    def record_take(self, path: Path, seconds: float | None, stop: threading.Event) -> dict[str, int]:
        """Write one take to `path` as 24-bit WAV, and return its values for `columns`."""
        take = self._card.record_audio(seconds or MAX_TAKE_S, stop)
        audio = take.recording[self._channels]
        soundfile.write(path, audio.T, self._rate, "PCM_24", format="WAV")
        return {"clipped_samples": count_clipped_samples(audio), "dropouts": len(take.faults)}
