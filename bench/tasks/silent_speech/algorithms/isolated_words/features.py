"""The motion and appearance features of a clip. Lengths are in cells of a 32 x 40 grid."""

from functools import cache

import numpy as np
from scipy.ndimage import gaussian_filter1d

from bench.dsp.arrays import FloatArray
from bench.tasks.silent_speech.algorithms.transforms import build_dct_matrix
from devices.ultrasound.capture import Pixels

GRID = 32, 40
# The width of the tongue's surface is between these. Speckle is finer, and gain variation is coarser.
FINE_SIGMA, COARSE_SIGMA = 0.75, 3
CONTRAST_FLOOR = 0.05  # as a fraction of the clip's mean brightness; lower contrast is not amplified
FLOW_WINDOW_SIGMA = 1.5  # the motion is assumed constant over this window


@cache
def _build_low_pass_matrix(size: int, coefficient_count: int) -> FloatArray:
    return build_dct_matrix(size)[:coefficient_count].astype(np.float32)


@cache
def _build_blur_matrix(size: int, sigma: float) -> FloatArray:
    return np.asarray(gaussian_filter1d(np.eye(size, dtype=np.float32), sigma, axis=0))


def _blur_images(images: FloatArray, sigma: float) -> FloatArray:
    return _build_blur_matrix(GRID[0], sigma) @ images @ _build_blur_matrix(GRID[1], sigma).T


def compute_low_dct(images: FloatArray | Pixels, rows: int, columns: int) -> FloatArray:
    """Return the lowest DCT coefficients [frames, rows x columns] of `images` [frames, height, width]."""
    vertical_basis = _build_low_pass_matrix(images.shape[1], rows)
    horizontal_basis = _build_low_pass_matrix(images.shape[2], columns)
    return (vertical_basis @ images.astype(np.float32, copy=False) @ horizontal_basis.T).reshape(len(images), -1)


def downsample_frames(frames: Pixels) -> FloatArray:
    """Return `frames` resampled to the grid, as [frames, cells], up to a constant factor."""
    spectra = compute_low_dct(frames, *GRID).reshape(-1, *GRID)
    images = _build_low_pass_matrix(GRID[0], GRID[0]).T @ spectra @ _build_low_pass_matrix(GRID[1], GRID[1])
    return images.reshape(len(frames), -1)


def enhance_edges(cells: FloatArray, step: int) -> FloatArray:
    """Return every `step`th frame of `cells` [frames, cells] as band-passed, contrast-normalised [frames, *GRID]."""
    images = gaussian_filter1d(cells, step, axis=0)[::step].reshape(-1, *GRID)
    band = _blur_images(images, FINE_SIGMA) - _blur_images(images, COARSE_SIGMA)
    local_contrast = np.sqrt(_blur_images(band * band, COARSE_SIGMA))
    return np.asarray(band / (local_contrast + CONTRAST_FLOOR * abs(images.mean()) + 1e-9))


def compute_optical_flow(images: FloatArray) -> FloatArray:
    """Return Lucas-Kanade optical flow [frames, dims], which is nearly invariant to small probe displacements."""
    dt, dy, dx = (np.asarray(gradient) for gradient in np.gradient(images))
    damping = np.mean(dy**2 + dx**2) / 2 + 1e-9
    yy, xy, xx, ty, tx = (
        _blur_images(product, FLOW_WINDOW_SIGMA) for product in (dy**2, dy * dx, dx**2, dt * dy, dt * dx)
    )
    yy, xx = yy + damping, xx + damping
    determinant = yy * xx - xy**2
    return np.hstack([compute_low_dct(part / determinant, 12, 15) for part in (xx * ty - xy * tx, yy * tx - xy * ty)])


def compute_appearance(images: FloatArray) -> FloatArray:
    """Return DCT coefficients [frames, dims] minus the clip's mean, which depends more on the probe than the word."""
    spectra = compute_low_dct(images, 20, 25)
    return np.asarray(spectra - spectra.mean(axis=0))
