"""Endpoint detection: the voiced spans of a recording. All thresholds are relative, so gain has no effect."""

import numpy as np
import scipy.fft
from numpy.typing import NDArray
from scipy.ndimage import binary_dilation, binary_propagation

from bench.dsp import mel
from bench.dsp.arrays import FloatArray, IntArray
from bench.tasks.screening.algorithms.cepstral_classifiers.settings import EndpointMethod

HOP_S = 0.004
FRAME_HOPS = 8  # 32 ms, which holds two periods of the lowest voice at any rate
PAPER_HOPS = FRAME_HOPS // 2  # the paper's frames overlap by half
LEVEL_HOLD_S = 0.25  # the voiced level is the one reached for this long in total, so that a click cannot set it
SILENCE_RATIO = 10 ** (-25 / 10)  # of the voiced level: a weaker frame is a pause
WEAK_RATIO = 10 ** (-12 / 10)  # of the voiced level: a weaker frame is a pause unless it is periodic
MIN_PERIODICITY = 0.5  # normalised autocorrelation
MAX_PITCH_HZ = 400  # a higher pitch is detected at twice its period
MAX_EXTENSION_FRAMES = 3  # the paper's frames that the zero-crossing rate may add to each end

BoolArray = NDArray[np.bool_]


def find_voiced_spans(samples: FloatArray, rate: int, method: EndpointMethod = "dynamic") -> IntArray:
    """Return the voiced spans [spans, 2] of [samples], as start and exclusive end indices. There may be none."""
    hop = round(HOP_S * rate)
    if method == "none" or len(samples) < FRAME_HOPS * hop:
        return np.array([[0, len(samples)]])
    centred = np.asarray(samples, np.float64) - np.median(samples)
    framed = mel.split_frames(centred, FRAME_HOPS * hop, hop)
    if method == "dynamic":
        # Every hop that a quiet frame covers is a pause, which puts the edges within one hop of the voice.
        voiced = np.convolve(_detect_quiet_frames(framed, rate), np.ones(FRAME_HOPS)) == 0
    else:
        rule = {"literal": _apply_literal_rule, "classic": _apply_classic_rule}[method]
        voiced = np.pad(rule(framed[::PAPER_HOPS]).repeat(PAPER_HOPS), PAPER_HOPS // 2, "edge")
    edges = np.flatnonzero(np.diff(voiced, prepend=False, append=False))
    return np.where(edges == len(voiced), len(samples), edges * hop).reshape(-1, 2)


def _compute_energies(framed: FloatArray) -> FloatArray:
    energies: FloatArray = np.einsum("ft,ft->f", framed, framed)
    return energies


def _detect_quiet_frames(framed: FloatArray, rate: int) -> BoolArray:
    energies = _compute_energies(framed)
    level = np.sort(energies)[-1 - min(round(LEVEL_HOLD_S / HOP_S), len(energies) // 5)]
    quiet: BoolArray = energies <= SILENCE_RATIO * level
    weak_indices = np.flatnonzero(~quiet & (energies < WEAK_RATIO * level))
    for batch in np.array_split(weak_indices, len(weak_indices) // 256 + 1):
        quiet[batch] = _compute_periodicity(framed[batch], rate) < MIN_PERIODICITY
    return quiet


def _compute_periodicity(framed: FloatArray, rate: int) -> FloatArray:
    """Return [frames]: each frame's highest normalised autocorrelation at a lag in the range of pitch periods."""
    length = framed.shape[1]
    spectra = scipy.fft.rfft(framed - framed.mean(axis=1, keepdims=True), 2 * length)
    products = scipy.fft.irfft(np.abs(spectra) ** 2)[:, : length // 2] / (length - np.arange(length // 2))
    # Rumble correlates at short lags too, but decays monotonically. A pitch peak follows a zero crossing.
    after_crossing = np.where(np.minimum.accumulate(products, axis=1) < 0, products, 0)
    peaks: FloatArray = after_crossing[:, rate // MAX_PITCH_HZ :].max(axis=1) / np.maximum(products[:, 0], 1e-300)
    return peaks


def _apply_literal_rule(framed: FloatArray) -> BoolArray:
    """Return which frames are voiced, by the paper's three passes: high energy, low energy and zero crossings."""
    energies = _compute_energies(framed)
    crossings = np.count_nonzero(np.diff(framed > 0), axis=1)
    low_threshold = np.sort(energies)[: max(len(energies) // 2, 1)].mean()
    extended = binary_propagation(energies > 2 / 3 * energies.mean(), mask=energies > low_threshold)
    voiced: BoolArray = binary_dilation(
        extended, iterations=MAX_EXTENSION_FRAMES, mask=crossings > crossings.mean() / 5
    )
    return voiced


def _apply_classic_rule(framed: FloatArray) -> BoolArray:
    """Return which frames are voiced, by two energy thresholds relative to the first five frames."""
    energies = _compute_energies(framed)
    low_threshold = 1.5 * energies[:5].mean()
    voiced: BoolArray = binary_propagation(energies > 2 * low_threshold, mask=energies > low_threshold)
    return voiced
