"""Source-filter synthesis of the phantom's audio: pulses and noise through formants that follow the tongue."""

from collections.abc import Sequence

import numpy as np

from bench.dsp.stft import OVERLAP, compute_istft, compute_stft
from bench.tasks.silent_speech.phantom.articulation import TRACK_RATE_HZ, Track, generate_smooth_noise
from bench.tasks.silent_speech.phantom.phones import PHONES, Manner
from devices.ultrasound.capture import AudioTrack, Segment

_SAMPLE_RATE_HZ = 16_000
_HOP_SAMPLES = _SAMPLE_RATE_HZ // TRACK_RATE_HZ
_WINDOW_SAMPLES = OVERLAP * _HOP_SAMPLES
_ROOM_NOISE_STD = 3e-4
# The levels of voicing, murmur, frication and aspiration, in each third of a phone.
_SOURCE_LEVELS: dict[Manner, list[tuple[float, ...]]] = {
    "voiced": [(1, 0, 0, 0.02)] * 3,
    "nasal": [(0.12, 1, 0, 0)] * 3,
    "fricative": [(0, 0, 0.7, 0), (0, 0, 1, 0), (0, 0, 0.8, 0)],
    "plain": [(0, 0.02, 0, 0), (0, 0, 0.03, 0), (0.05, 0, 1, 0)],
    "aspirated": [(0, 0, 0.02, 0), (0, 0, 1.2, 0.1), (0, 0, 0.3, 0.5)],
    "silent": [(0, 0, 0, 0)] * 3,
}


def synthesise_speech(
    segments: Sequence[Segment], articulators: Track, pitch_hz: float, rng: np.random.Generator
) -> AudioTrack:
    """Return 16 kHz audio. `articulators` [steps, 6] is the result of `synthesise_articulation` for `segments`."""
    step_count = len(articulators)
    levels, noise_hz = np.zeros((step_count, 4)), np.ones(step_count)
    for segment in segments:
        phone = PHONES[segment.label]
        edges = np.round(np.linspace(segment.start, segment.end, 4) * TRACK_RATE_HZ).astype(int)
        noise_hz[edges[0] : edges[3]] = phone.noise_hz * rng.lognormal(0, 0.04)
        loudness = rng.lognormal(0, 0.2)
        for third, sources in enumerate(_SOURCE_LEVELS[phone.manner]):
            levels[edges[third] : edges[third + 1]] = loudness * np.array(sources)
    voicing, murmur, frication, aspiration = levels.T

    pitch = np.repeat(pitch_hz * np.exp(0.13 * generate_smooth_noise((step_count, 1), 0.2, rng)), _HOP_SAMPLES)[
        : (step_count - 1) * _HOP_SAMPLES
    ]
    pulses = np.diff(np.floor(np.cumsum(pitch) / _SAMPLE_RATE_HZ), prepend=0)
    noise = rng.standard_normal(len(pulses))
    # The transform has a frame before the first step, and one after the last.
    spectra = compute_stft(np.stack([pulses, noise]), _WINDOW_SAMPLES)[:, :, 1:-1]
    hz = np.fft.rfftfreq(_WINDOW_SAMPLES, 1 / _SAMPLE_RATE_HZ)
    pulse_spectra, noise_spectra = spectra[:, 0], spectra[:, 1]

    def compute_resonance(centre: Track | float, width: Track | float) -> Track:
        return np.asarray(1 / (1 + ((hz[:, None] - centre) / width) ** 2))

    root, back, dorsum, blade, tip, opening = articulators.T
    first_formant = compute_resonance(500 + 200 * opening - 130 * dorsum, 90)
    second_formant = compute_resonance(1500 + 380 * blade - 300 * root - 220 * back, 120)
    tract = (
        first_formant + 0.5 * second_formant + 0.2 * compute_resonance(2750 + 300 * (dorsum - blade) + 150 * tip, 170)
    )
    spectrum = 2 * pulse_spectra * (voicing * tract + 0.6 * murmur * compute_resonance(260, 90))
    spectrum += (
        0.06 * noise_spectra * (frication * compute_resonance(noise_hz, 0.2 * noise_hz) + 2 * aspiration * tract)
    )
    samples = compute_istft(np.pad(spectrum, ((0, 0), (1, 1)))[:, None], len(pulses))[0]
    return AudioTrack(
        (samples + rng.normal(0, _ROOM_NOISE_STD, len(samples))).clip(-1, 1).astype(np.float32), _SAMPLE_RATE_HZ
    )
