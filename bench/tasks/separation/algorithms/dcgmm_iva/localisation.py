"""Talker localisation, by a grid search of the steered response power."""

import itertools

import numpy as np

from bench.dsp.arrays import FloatArray
from bench.tasks.separation.algorithms.dcgmm_iva.onsets import MicPairs
from bench.tasks.separation.bearings import MIN_APERTURE_M

MIN_SEARCH_RADIUS_M = 2.5  # from the microphones' centre
GRID_SHAPE = (40, 40, 5)
FIT_EXPONENT = 4
NEIGHBOUR_OFFSETS = np.array(list(itertools.product((0, -1, 1), repeat=3)))


def locate_talkers(pairs: MicPairs, correlations: FloatArray, talker_count: int) -> tuple[FloatArray, FloatArray]:
    """Return the positions [talkers, 3] that jointly best explain the frames, and each one's fit [talkers, frames].

    A frame counts only for the position that fits it best, so a second position near a dominant talker gains little.
    """
    grid, step = _build_grid(pairs.mics)
    coarse = pairs.compute_steered_power(correlations, grid)
    frame_peaks = np.maximum(coarse.max(axis=0), 1e-20)

    def compute_fit(power: FloatArray) -> FloatArray:
        return np.asarray(np.maximum(power / frame_peaks, 0) ** FIT_EXPONENT * (frame_peaks / frame_peaks.max()))

    peaks = np.unique((coarse == frame_peaks).nonzero()[0]) if coarse.max() > 1e-20 else np.arange(1)
    fits = compute_fit(coarse[peaks])
    positions = np.zeros((talker_count, 3))
    talker_fits = np.zeros((talker_count, len(frame_peaks)), np.float32)
    for k in [*range(talker_count)] * 2:
        talker_fits[k] = 0
        other_fits = talker_fits.max(axis=0)
        positions[k] = grid[peaks[np.maximum(fits, other_fits).sum(axis=1).argmax()]]
        for scale in (0.7, 0.5, 0.25, 0.12):
            neighbours = positions[k] + scale * step * NEIGHBOUR_OFFSETS
            neighbour_fits = compute_fit(pairs.compute_steered_power(correlations, neighbours))
            best = np.maximum(neighbour_fits, other_fits).sum(axis=1).argmax()
            positions[k], talker_fits[k] = neighbours[best], neighbour_fits[best]
    return positions, talker_fits


def _build_grid(mics: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the search points [n, 3], and their spacing along each axis, in metres."""
    centre, half_extent = (mics.max(axis=0) + mics.min(axis=0)) / 2, np.ptp(mics, axis=0) / 2
    half_extent = np.append(np.maximum(half_extent[:2] + 0.5, MIN_SEARCH_RADIUS_M), half_extent[2] + 0.7)
    axes = [np.linspace(c - h, c + h, n) for c, h, n in zip(centre, half_extent, GRID_SHAPE, strict=True)]
    step = np.array([axis[1] - axis[0] for axis in axes])
    is_horizontal = np.ptp(mics[:, 2]) < MIN_APERTURE_M
    is_line = is_horizontal and np.linalg.svd(mics - mics.mean(axis=0), compute_uv=False)[1] < MIN_APERTURE_M
    if is_horizontal:  # a horizontal plane cannot distinguish above from below
        axes[2] = axes[2][GRID_SHAPE[2] // 2 :]
    if is_line:  # a line cannot resolve height
        axes[2] = centre[2:]
        step[2] = 0
    grid = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 3)
    if is_line:  # nor can it distinguish left from right
        grid = grid[np.cross(mics[-1] - mics[0], grid - mics[0])[:, 2] >= 0]
    return grid, step
