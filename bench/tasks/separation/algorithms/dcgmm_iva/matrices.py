"""Linear algebra on stacks of small matrices, one for each frequency."""

import numpy as np
from numba import njit

from bench.dsp.arrays import ComplexArray, FloatArray

LOADING = 1e-5
SUBSPACE_ITERATIONS = 2
CHUNK_BINS = 32  # few enough to stay in cache


def conjugate_transpose(matrices: ComplexArray) -> ComplexArray:
    """Return the conjugate transpose of each of `matrices` [..., rows, columns]."""
    return matrices.conj().swapaxes(-1, -2)


def solve_regularised(hermitian: ComplexArray, right: ComplexArray, loading: float = LOADING) -> ComplexArray:
    """Return hermitian^-1 right, with `loading` times the mean diagonal added to the diagonal."""
    size = hermitian.shape[-1]
    load = loading * np.trace(hermitian, axis1=-2, axis2=-1).real / size + 1e-12
    return np.linalg.solve(hermitian + load[..., None, None] * np.eye(size, dtype=np.float32), right)


@njit("c8[:, :, :, ::1](c8[:, :, ::1], f4[:, :, ::1])", cache=True, fastmath=True)
def compute_weighted_covariances(spectra: ComplexArray, weights: FloatArray) -> ComplexArray:
    """Return sum_t w x x^H [frequencies, sets, m, m].

    `spectra` is [frequencies, m, frames], and `weights` is [frequencies, sets, frames].
    """
    bin_count, m, frame_count = spectra.shape
    result = np.empty((bin_count, weights.shape[1], m, m), np.complex64)
    re, im = np.empty((m, frame_count), np.float32), np.empty((m, frame_count), np.float32)
    for f in range(bin_count):
        for a in range(m):
            for t in range(frame_count):
                re[a, t], im[a, t] = spectra[f, a, t].real, spectra[f, a, t].imag
        for k in range(weights.shape[1]):
            for a in range(m):
                for b in range(a + 1):
                    x = y = np.float32(0)
                    for t in range(frame_count):
                        x += weights[f, k, t] * (re[a, t] * re[b, t] + im[a, t] * im[b, t])
                        y += weights[f, k, t] * (im[a, t] * re[b, t] - re[a, t] * im[b, t])
                    result[f, k, a, b], result[f, k, b, a] = complex(x, y), complex(x, -y)
    return result


def estimate_principal_axes(spectra: ComplexArray, initial_sources: ComplexArray, count: int) -> ComplexArray:
    """Return orthonormal rows [frequencies, count, mics] that span most of the power of `spectra`.

    `spectra` is [frequencies, mics, frames]. Subspace iteration from `initial_sources` [frequencies, talkers, frames]
    is several times faster than an eigendecomposition.
    """
    bin_count, mic_count, _ = spectra.shape
    extra_mics = np.linspace(0, mic_count - 1, max(count - initial_sources.shape[1], 0)).astype(int)
    axes = np.empty((bin_count, count, mic_count), np.complex64)
    for low in range(0, bin_count, CHUNK_BINS):
        band = slice(low, low + CHUNK_BINS)
        components = np.concatenate([initial_sources[band, :count], spectra[band, extra_mics]], axis=1)
        for _ in range(SUBSPACE_ITERATIONS):
            axes[band] = conjugate_transpose(np.linalg.qr(spectra[band] @ conjugate_transpose(components))[0])
            components = axes[band] @ spectra[band]
    return axes
