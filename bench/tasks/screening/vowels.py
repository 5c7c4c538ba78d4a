"""Synthetic sustained vowels with known jitter, shimmer, tremor and breathiness. They model no disease."""

import math

import numpy as np

from bench.dsp.arrays import ComplexArray, FloatArray

FORMANTS_HZ = {
    "a": (730, 1150, 2500, 3400),
    "i": (300, 2250, 2950, 3600),
    "o": (500, 880, 2450, 3300),
    "u": (330, 850, 2300, 3300),
}
BANDWIDTHS_HZ = (150, 170, 220, 280)  # wide, since ringing into the next cycle distorts jitter and shimmer
GLOTTAL_CORNER_HZ = 400  # above it the source falls by 6 dB per octave
MEAN_STEP = 2 / np.sqrt(np.pi)  # the mean absolute difference of two unit normal draws
SINC_OFFSETS = np.arange(-7, 9)
FADE_S = 0.02
PEAK = 0.5


def synthesise(
    rng: np.random.Generator,
    rate: int,
    seconds: float,
    f0: float,
    jitter: float,
    shimmer: float,
    tremor: float,
    breathiness: float,
    vowel: str = "a",
    tract: float = 1.0,
) -> FloatArray:
    """Return a sustained vowel [samples] in single precision, with a peak of 0.5.

    `f0` is in Hz. `jitter` and `shimmer` are the local measures, as fractions. `tremor` is the depth of a 4 to 7 Hz
    modulation of pitch and level, `breathiness` is the noise fraction of the power, and `tract` multiplies the formant
    frequencies.
    """
    if vowel not in FORMANTS_HZ:
        raise ValueError(f"vowel: expected one of {', '.join(FORMANTS_HZ)}, got {vowel!r}")
    if not 0 <= breathiness <= 1:
        raise ValueError(f"breathiness: expected a fraction from 0 to 1, got {breathiness}")
    length = round(rate * seconds)
    if length < 2:
        raise ValueError(f"seconds: {seconds} s at {rate} Hz is {length} samples, expected at least 2")
    size = math.ceil(length / 1024) * 1024  # a fast FFT size; the fade covers the circular wrap-around
    response = _compute_response(np.fft.rfftfreq(size, 1 / rate).astype(np.float32), vowel, tract)
    excitation = _generate_pulses(rng, rate, size, f0=f0, jitter=jitter, shimmer=shimmer, tremor=tremor)
    voiced = np.fft.rfft(excitation) * response
    noise = rng.standard_normal(2 * len(response), np.float32).view(np.complex64) * response
    spectrum = sum(
        part * float(np.sqrt(fraction) / np.linalg.norm(part))
        for part, fraction in ((voiced, 1 - breathiness), (noise, breathiness))
    )
    samples = np.fft.irfft(spectrum)[:length]
    ramp = np.linspace(0, 1, min(round(FADE_S * rate), length // 2))
    samples[: len(ramp)] *= ramp
    samples[length - len(ramp) :] *= ramp[::-1]
    scaled: FloatArray = (samples * (PEAK / np.abs(samples).max())).astype(np.float32)
    return scaled


def _generate_pulses(
    rng: np.random.Generator, rate: int, size: int, f0: float, jitter: float, shimmer: float, tremor: float
) -> FloatArray:
    """Return [size] with one band-limited impulse per cycle.

    Positions are fractional, since rounding them would add 1 % of jitter at 8 kHz.
    """
    count = int(1.2 * f0 * size / rate) + 2
    modulation = 1 + tremor * np.sin(2 * np.pi * (rng.uniform(4, 7) * np.arange(count) / f0 + rng.random()))
    periods = rate / f0 / modulation * np.exp(jitter / MEAN_STEP * rng.standard_normal(count))
    amplitudes = modulation * np.exp(shimmer / MEAN_STEP * rng.standard_normal(count))
    times = np.cumsum(periods) - periods[0] + len(SINC_OFFSETS)
    indices = times.astype(int)[:, None] + SINC_OFFSETS
    offsets = indices - times[:, None]
    taps = amplitudes[:, None] * np.sinc(0.9 * offsets) * np.cos(np.pi * offsets / len(SINC_OFFSETS)) ** 2
    return np.bincount(indices.ravel(), taps.ravel(), size)[:size].astype(np.float32)


def _compute_response(frequencies: FloatArray, vowel: str, tract: float) -> ComplexArray:
    """Return the response [bins] of the glottis, the cascaded formants and the lip radiation, which blocks DC."""
    s = 1j * frequencies
    response: ComplexArray = s / ((s + GLOTTAL_CORNER_HZ / 2) * (s + GLOTTAL_CORNER_HZ))
    for formant, bandwidth in zip(FORMANTS_HZ[vowel], BANDWIDTHS_HZ, strict=True):
        centre = float(formant * tract)
        response *= centre**2 / (s * (s + bandwidth) + centre**2)
    return response
