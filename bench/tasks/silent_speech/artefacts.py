"""The frames, audio and labels of a test clip, for the lab's frame viewer."""

import numpy as np

from bench.corpus.audio import encode_wav
from bench.tasks.silent_speech.clip import Clip
from bench.tasks.silent_speech.io_types import SILENCE
from bench.tasks.silent_speech.sources import ClipSource, convert_capture_errors
from devices.ultrasound.capture import Segment
from lab.notebook import artefacts
from lab.notebook.records import Artefact

MAX_DURATION_S = 10


def build_capture_artefact(source: ClipSource, clip: Clip, segments: list[Segment] | None) -> Artefact:
    """Return a `frames` artefact of the first `MAX_DURATION_S` seconds of `clip`."""
    with convert_capture_errors():
        sound = source.open().read_audio()
    times = clip.times[clip.times <= clip.times[0] + MAX_DURATION_S]
    samples = sound.samples[: max(0, round((times[-1] + 0.5) * sound.rate))] if sound else np.zeros(0)
    wav = encode_wav(samples, sound.rate) if sound and len(samples) else None
    if segments is None:
        labels = [(times[0], times[-1], " ".join(source.labels))]
    else:
        labels = [(s.start, s.end, s.label) for s in segments if s.label != SILENCE and s.start < times[-1]]
    return artefacts.build_frame_sequence(
        source.name, clip.read_frames(np.arange(len(times))), times, wav, labels, [source.subject]
    )
