"""RT60 and direct-to-reverberant ratio of measured responses, compensated for their noise floor."""

from dataclasses import dataclass

import numpy as np

from bench.dsp.arrays import FloatArray

ENVELOPE_BLOCK_S = 0.01
DIRECT_HALF_WIDTH_S = 0.0025  # on each side of the direct sound's peak
FLOOR_MARGIN_DB = 5  # the decay is fitted down to this far above the noise floor
MIN_FIT_RANGE_DB = 5  # a shorter decay gives no RT60
MAX_DRR_DB = 27
"""Above this, the decay may be the ringing of a measurement sweep's band edge, which is 30 to 40 dB down."""


@dataclass(frozen=True)
class Reverberation:
    rt60: float
    """Seconds; 0 where no decay exceeds the noise floor and the sweep's own ringing."""
    drr: float
    """The direct-to-reverberant ratio, in dB."""
    floor_index: int
    """The sample at which the decay meets the floor."""
    fitted_db: float
    """The range of decay that `rt60` is fitted to: 30 dB, unless the noise floor is higher."""
    curve: FloatArray
    """Schroeder's integral up to `floor_index`, without the noise, in dB from its start."""


def remove_dc_offset(responses: FloatArray) -> FloatArray:
    """Return `responses` [..., samples] minus their DC offset, estimated from the last quarter."""
    return np.asarray(responses - responses[..., -max(1, responses.shape[-1] // 4) :].mean(axis=-1, keepdims=True))


def analyse_reverberation(responses: FloatArray, rate: int) -> Reverberation:
    """Analyse the summed energy of one source's `responses` [mics, samples], which are DC-free and not all silent.

    The noise power is subtracted from the energy, the integral stops where the decay meets the floor, and the rest of
    the decay is extrapolated. RT60 is T30, or the part of that range between the direct sound and the floor.
    """
    squares = np.square(responses[responses.any(axis=1)], dtype=np.float64)
    # A reflection may be stronger than the direct sound, but not by a factor of 4 in energy.
    arrivals = (squares >= squares.max(axis=1, keepdims=True) / 4).argmax(axis=1)
    half_width = round(DIRECT_HALF_WIDTH_S * rate)
    direct_energy = sum(
        row[max(0, arrival - half_width) : arrival + half_width + 1].sum()
        for row, arrival in zip(squares, arrivals, strict=True)
    )
    energy = np.trim_zeros(squares.sum(axis=0), "b")
    late_start = int(arrivals.max()) + half_width + 1
    floor, floor_index, tail_energy = _find_noise_floor(energy, late_start, round(ENVELOPE_BLOCK_S * rate))
    remaining = np.maximum(np.cumsum((energy[:floor_index] - floor)[::-1])[::-1] + tail_energy, 1e-12 * direct_energy)
    curve = 10 * np.log10(remaining / remaining[0])
    reverberant = sum(
        row[arrival + half_width + 1 : floor_index].sum() for row, arrival in zip(squares, arrivals, strict=True)
    )
    reverberant = reverberant - floor * max(0, floor_index - late_start) + tail_energy
    drr = 10 * np.log10(direct_energy / max(reverberant, 1e-10 * direct_energy))
    rt60 = fitted_db = 0.0
    if tail_energy and drr <= MAX_DRR_DB:
        top_db = min(-5, curve[late_start])
        bottom_db = max(top_db - 30, curve[-1] + FLOOR_MARGIN_DB)
        fitted = np.flatnonzero((curve <= top_db) & (curve >= bottom_db))
        if top_db - bottom_db >= MIN_FIT_RANGE_DB and len(fitted) > 1:
            rt60 = -60 / np.polyfit(fitted / rate, curve[fitted], 1)[0]
            fitted_db = top_db - bottom_db
    return Reverberation(
        rt60=float(rt60), drr=float(drr), floor_index=floor_index, fitted_db=float(fitted_db), curve=curve
    )


def _find_noise_floor(energy: FloatArray, late_start: int, block_size: int) -> tuple[float, int, float]:
    """Return the noise power, the index at which the decay meets it, and the extrapolated energy after that index.

    Only `energy[late_start:]` is examined. The extrapolated energy is 0 if no decay can be fitted.
    """
    block_count = (len(energy) - late_start) // block_size
    if block_count < 5:
        return 0, len(energy), 0
    envelope = energy[late_start : late_start + block_count * block_size].reshape(block_count, block_size).mean(axis=1)
    floor = envelope[-max(1, block_count // 10) :].mean()
    above_floor = envelope > floor * 10 ** (FLOOR_MARGIN_DB / 10)
    # Sparse early reflections have gaps, so the decay ends only after five consecutive blocks under the threshold.
    decayed = np.convolve(above_floor, np.ones(5))[4:] == 0
    fitted = np.flatnonzero(above_floor[: int(np.append(decayed, True).argmax())])
    min_floor_index = late_start + block_size * int(np.flatnonzero(np.append(True, envelope > 10 * floor))[-1])
    if len(fitted) >= 3:
        # Fit the last 30 dB only, since the late decay is often slower than the early decay.
        fitted = fitted[min(int((envelope[fitted] < 3000 * floor).argmax()), len(fitted) - 3) :]
        slope, intercept = np.polyfit(late_start + (fitted + 0.5) * block_size, np.log(envelope[fitted] - floor), 1)
        if slope < 0:
            floor_index = int(
                np.clip((np.log(floor) - intercept) / slope, max(min_floor_index, late_start + block_size), len(energy))
            )
            return floor, floor_index, np.exp(intercept + slope * floor_index) / -slope
    if not above_floor.any() and envelope[0] > 2 * floor:
        min_floor_index += block_size
    return floor, min(min_floor_index + block_size, len(energy)), 0
