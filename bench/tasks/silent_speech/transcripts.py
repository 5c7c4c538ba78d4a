"""Phone times for clips that have only a transcript, by forced alignment of their audio."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from bench.dsp.arrays import FloatArray, IntArray
from bench.tasks.silent_speech.clip import FEATURE_RATE_HZ
from bench.tasks.silent_speech.clip_cache import build_cache_path, load_or_compute
from bench.tasks.silent_speech.io_types import SILENCE
from bench.tasks.silent_speech.sources import ClipSource, convert_capture_errors
from devices.ultrasound.capture import Segment


def load_label_segments(sources: Sequence[ClipSource], scratch: Path) -> list[list[Segment] | None]:
    """Return each source's timed labels, or None if it has one label, or has neither times nor audio.

    The alignment of a set of clips is cached in `scratch` for the run.
    """
    segments_by_name = {s.name: [item for item in s.annotation if isinstance(item, Segment)] for s in sources}
    untimed = sorted(
        (s for s in sources if not isinstance(s.annotation, str) and not segments_by_name[s.name]), key=lambda s: s.name
    )
    if untimed:
        phone_names = [SILENCE, *sorted({label for source in untimed for label in source.labels})]
        file = build_cache_path(scratch, "alignment", [(s.origin, s.phantom, s.audio, s.annotation) for s in untimed])
        with convert_capture_errors():
            rows = load_or_compute(file, lambda: _align_sources(untimed, phone_names))
        for index, phone, first, end in rows.tolist():
            segments_by_name[untimed[index].name].append(
                Segment(first / FEATURE_RATE_HZ, end / FEATURE_RATE_HZ, phone_names[phone])
            )
    return [segments_by_name[source.name] or None for source in sources]


def _align_sources(sources: list[ClipSource], phone_names: list[str]) -> list[tuple[int, int, int, int]]:
    """Return (source index, phone index, first frame, end frame) for each segment of the sources that have audio."""
    from bench.tasks.silent_speech.forced_alignment import align_audio

    indices_with_audio: list[int] = []

    def iterate_recordings() -> Iterator[tuple[FloatArray, int, IntArray]]:
        for index, source in enumerate(sources):
            if (sound := source.open().read_audio()) and sound.samples.any():
                indices_with_audio.append(index)
                yield sound.samples, sound.rate, np.array([phone_names.index(label) for label in source.labels], int)

    aligned = align_audio(iterate_recordings(), len(phone_names), 0)
    return [
        (index, *segment) for index, segments in zip(indices_with_audio, aligned, strict=True) for segment in segments
    ]
