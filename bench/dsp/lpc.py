"""Linear prediction."""

import numpy as np
from numba import njit

from bench.dsp.arrays import FloatArray


@njit("Tuple((f8[:, ::1], f8[::1]))(f8[:, ::1])", cache=True, nogil=True, error_model="numpy")
def solve_levinson_durbin(r: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the predictors [n, order + 1] and residual powers [n] for the autocorrelations `r` [n, order + 1].

    A predictor holds the coefficients of A(z) = 1 + sum a_j z^-j.
    """
    a = np.zeros(r.shape)
    residual = np.zeros(len(r))
    for n in range(len(r)):
        a[n, 0] = 1
        residual[n] = r[n, 0]
        for i in range(1, r.shape[1]):
            k = 0.0
            for j in range(i):
                k -= a[n, j] * r[n, i - j] / residual[n]
            for j in range(i // 2 + 1):
                low, high = a[n, j], a[n, i - j]
                a[n, j], a[n, i - j] = low + k * high, high + k * low
            residual[n] *= 1 - k * k
    return a, residual
