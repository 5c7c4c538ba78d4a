"""Phone times from audio and transcripts, by HMMs trained on only those recordings."""

from collections.abc import Iterable

import numpy as np
import soxr
from scipy.ndimage import median_filter

from bench.dsp import mel
from bench.dsp.arrays import FloatArray, IntArray
from bench.tasks.silent_speech.algorithms.delta_features import append_deltas
from bench.tasks.silent_speech.hmm.bands import UNTIMED_SLACK_FRAMES
from bench.tasks.silent_speech.hmm.decoding import align_example
from bench.tasks.silent_speech.hmm.model import Example, Segment, build_segments
from bench.tasks.silent_speech.hmm.training import is_trainable, train_model

SAMPLE_RATE_HZ = 16000
HOP_SAMPLES = 160
WINDOW = np.hamming(400)
MEL_BANK = mel.build_mel_bank(SAMPLE_RATE_HZ, 512, 26, 60, 7600)
CEPSTRUM_COUNT = 13
POWER_FLOOR = 1e-7  # relative to the loudest band; with a lower floor, digital silence would differ from other pauses
MAX_GAUSSIANS = 4
MIN_PAUSE_FRAMES = 8  # a shorter pause is the closure of the following stop


def align_audio(
    recordings: Iterable[tuple[FloatArray, int, IntArray]], phone_count: int, silence: int
) -> list[list[Segment]]:
    """Return each recording's segments in frames at 100 Hz, with `silence` at each detected pause.

    `recordings` yields (mono samples, rate, transcript); the samples are not retained. Silences in a transcript are
    ignored. A recording with no other phone is all silence. One with under two frames a phone is segmented uniformly.
    """
    examples = [
        _build_example(_compute_mfccs(samples, rate), transcript[transcript != silence], silence)
        for samples, rate, transcript in recordings
    ]
    trainable_flags = [is_trainable(example, phone_count, optional=silence) for example in examples]
    if not any(trainable_flags):
        return [_segment_uniformly(example, silence) for example in examples]
    model = train_model(
        examples, phone_count, gaussians=MAX_GAUSSIANS, tied=True, optional=silence, slack=UNTIMED_SLACK_FRAMES
    )
    return [
        _merge_closures(align_example(model, example, optional=silence, slack=UNTIMED_SLACK_FRAMES).segments, silence)
        if can_align
        else _segment_uniformly(example, silence)
        for example, can_align in zip(examples, trainable_flags, strict=True)
    ]


def _compute_mfccs(samples: FloatArray, rate: int) -> FloatArray:
    """Return gain-independent MFCCs and their deltas [frames, 39]. Frame n is centred on the nth 10 ms."""
    samples = soxr.resample(np.asarray(samples, np.float32), rate, SAMPLE_RATE_HZ)
    margin = (len(WINDOW) - HOP_SAMPLES) // 2
    samples = np.pad(samples, (0, max(HOP_SAMPLES - len(samples), 0)))
    samples = np.pad(samples - samples.mean(), (margin, margin + -len(samples) % HOP_SAMPLES), "reflect")
    powers = mel.compute_band_powers(samples, WINDOW, HOP_SAMPLES, MEL_BANK)
    cepstra = mel.compute_cepstra(powers / (powers.max() or 1), CEPSTRUM_COUNT, POWER_FLOOR)
    return append_deltas(cepstra)


def _build_example(features: FloatArray, transcript: IntArray, silence: int) -> Example:
    """Return an example with silence around every phone, and initial times that divide the loud frames equally."""
    level = median_filter(features[:, 0], 2 * MIN_PAUSE_FRAMES + 1, mode="nearest")
    loud_frames = np.flatnonzero(level >= np.average(np.percentile(level, [2, 98]), weights=[3, 1]) - 1e-3)
    boundaries = np.arange(len(transcript) + 1) * len(loud_frames) // max(len(transcript), 1)
    phones = np.full(2 * len(transcript) + 1, silence)
    phones[1::2] = transcript
    starts = np.zeros(len(phones), int)
    starts[1::2] = loud_frames[boundaries[:-1]]
    starts[2::2] = loud_frames[np.maximum(boundaries[1:], 1) - 1] + 1
    return Example(features, phones, starts)


def _merge_closures(segments: list[Segment], silence: int) -> list[Segment]:
    """Merge each inner silence shorter than `MIN_PAUSE_FRAMES` into the next phone."""
    phones, starts, ends = np.array(segments).T
    closures = 1 + np.flatnonzero(((phones == silence) & (ends - starts < MIN_PAUSE_FRAMES))[1:-1])
    return build_segments(np.delete(phones, closures), np.delete(starts, closures + 1), int(ends[-1]))


def _segment_uniformly(example: Example, silence: int) -> list[Segment]:
    phones = example.phones[1::2] if len(example.phones) > 1 else np.array([silence])
    frame_count = len(example.features)
    return build_segments(phones, np.arange(len(phones)) * frame_count // len(phones), frame_count)
