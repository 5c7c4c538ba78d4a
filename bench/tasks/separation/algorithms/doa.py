"""One node's estimate of the talkers' directions of arrival (DOAs).

The paper assumes known DOAs. Here each frame votes for the peak of its SRP-PHAT, in which bins are weighted by
onset strength, since an onset arrives before its reflections.
"""

import numpy as np

from bench.dsp.arrays import FloatArray
from bench.dsp.stft import compute_stft
from bench.tasks.separation.bearings import Aperture, wrap_angles

FRAME_SECONDS = 0.032
BAND_HZ = (500, 5500)
GRID_STEP_RAD = np.radians(1)
VOTE_WIDTH_RAD = np.radians(3)
SUPPRESSION_RADIUS_RAD = np.radians(8)  # votes this near a detected bearing are excluded from the next search
BLOCK_FRAMES = 16  # few enough that the beams stay in cache


def estimate_bearings(
    audio: FloatArray, rate: int, aperture: Aperture, talker_count: int, known_bearings: FloatArray | None = None
) -> tuple[FloatArray, FloatArray]:
    """Return bearings [talkers] in radians and their activity [talkers, frames], from a node's `audio` [m, samples].

    If `known_bearings` is set, only the activity is estimated.
    """
    if known_bearings is not None:
        return known_bearings, _compute_steered_power(audio, rate, aperture=aperture, grid=known_bearings).T
    grid = aperture.axis + np.arange(
        0, np.pi + GRID_STEP_RAD / 2 if aperture.dimensions == 1 else 2 * np.pi, GRID_STEP_RAD
    )
    power = _compute_steered_power(audio, rate, aperture=aperture, grid=grid)
    peaks = power.argmax(axis=1)
    strengths = np.maximum(power.max(axis=1), 0)
    votes = np.bincount(peaks, strengths**2, len(grid))
    distances = np.abs(wrap_angles(grid[:, None] - grid))
    smoothing = np.exp(-0.5 * (distances / VOTE_WIDTH_RAD) ** 2)
    peak_indices = []
    for _ in range(talker_count):
        peak_indices.append(int((smoothing @ votes).argmax()))
        votes = votes * (distances[peak_indices[-1]] > SUPPRESSION_RADIUS_RAD)
    return grid[peak_indices], power[:, peak_indices].T


def _compute_steered_power(audio: FloatArray, rate: int, aperture: Aperture, grid: FloatArray) -> FloatArray:
    """Return the onset-weighted SRP-PHAT [frames, bearings] at the bearings in `grid`."""
    fft_size = 4 * round(FRAME_SECONDS * rate / 4)
    frequencies = np.fft.rfftfreq(fft_size, 1 / rate)
    band = (frequencies >= BAND_HZ[0]) & (frequencies <= BAND_HZ[1])
    spectra = compute_stft(audio / (np.abs(audio).max() or 1), fft_size)[band].transpose(2, 0, 1)
    magnitude = np.abs(spectra)
    level = np.pad((magnitude**2).sum(axis=2), ((2, 0), (0, 0)))
    onset = np.clip(1 - 2 * np.maximum(level[:-2], level[1:-1]) / (level[2:] + 1e-20), 0, 1)
    phases = np.ascontiguousarray(spectra * (np.sqrt(onset)[:, :, None] / (magnitude + 1e-20)))

    steering = aperture.compute_steering_vectors(grid, frequencies[band]).conj().astype(np.complex64).swapaxes(1, 2)

    def sum_over_pairs(block: np.ndarray) -> FloatArray:
        """Sum over pairs by way of the beam power, which is twice that sum plus each microphone's power.

        This is much faster than a loop over pairs if there are many microphones.
        """
        beams = (block.swapaxes(0, 1) @ steering).view(np.float32)
        squares = np.einsum("ftb,ftb->tb", beams, beams)
        return np.asarray((squares[:, ::2] + squares[:, 1::2] - (np.abs(block) ** 2).sum(axis=(1, 2))[:, None]) / 2)

    return np.concatenate([sum_over_pairs(phases[n : n + BLOCK_FRAMES]) for n in range(0, len(phases), BLOCK_FRAMES)])
