"""The compiled EM loop of the complex Gaussian mixture model. `cgmm.py` is its interface.

Frequencies are independent, so each runs all its iterations while its data is in cache. A node's outer
products y y^H are packed as m^2 real rows over frames: the real parts of the upper triangle and the imaginary
parts of the lower. Both q = y^H R^-1 y and the covariance update are then real matrix products.

Nodes that share a variance phi form a group: one group for the paper's model, or one for each node.
"""

from typing import Any

import numpy as np
from numba import njit

from bench.dsp.arrays import ComplexArray, FloatArray, IntArray

# The two products work on tiles of this many classes, rows and frames, which fill the vector registers.
CLASS_TILE = 3
ROW_TILE = 4
FRAME_TILE = 32

MIN_POWER = 1e-10  # of a covariance's diagonal, and of q: keeps dead channels and silence finite
MIN_PRIOR = 1e-6
MIN_LIKELIHOOD = 1e-15  # relative to the best class: keeps denormal numbers out of the products

# The steps allocate nothing, so reference counting of array views is disabled (`_nrt`).
_INTERNAL_OPTIONS: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
_compile_step = njit(None, fastmath=True, error_model="numpy", **_INTERNAL_OPTIONS)


def build_packing_layout(sizes: IntArray, class_count: int) -> tuple[IntArray, IntArray, FloatArray]:
    """Return each node's first packed row, and the indices and factors that map packed rows to matrices.

    The indices [2, n] are flat, into rows [classes, rows] and into matrices [real or imaginary, m, m, nodes * classes].
    The factors [2, n] convert packed sums to matrices, and the output of `_invert_matrices` to the weights of q.
    """
    first_row = np.concatenate([[0], np.cumsum(sizes**2 + -(sizes**2) % ROW_TILE)])
    a, b, v = np.concatenate([np.indices((m, m, class_count)).reshape(3, -1) for m in sizes], axis=1)
    node = np.repeat(np.arange(len(sizes)), sizes**2 * class_count)
    row_indices = v * first_row[-1] + first_row[node] + a * sizes[node] + b
    shape = 2, sizes.max(), sizes.max(), len(sizes), class_count
    matrix_indices = np.ravel_multi_index((a > b, np.minimum(a, b), np.maximum(a, b), node, v), shape)
    signs = np.where(a > b, -1.0, 1.0)
    return first_row, np.array([row_indices, matrix_indices], np.uint32), np.array([signs, -signs * (1 + (a != b))])


@_compile_step
def _pack_outer_products(
    y: ComplexArray, sizes: IntArray, first_row: IntArray, scale: FloatArray, parts: FloatArray, packed: FloatArray
) -> None:
    """Scale each frame of y [mics, frames] to unit norm, and pack its outer products."""
    mic_count, frame_count = y.shape
    for t in range(frame_count):
        scale[t] = 0
    for i in range(mic_count):
        for t in range(frame_count):
            scale[t] += np.float64(y[i, t].real) ** 2 + np.float64(y[i, t].imag) ** 2
    for t in range(frame_count):
        scale[t] = 1.0 / np.sqrt(scale[t] + 1e-100)
    for i in range(mic_count):
        for t in range(frame_count):
            parts[0, i, t] = y[i, t].real * scale[t]
            parts[1, i, t] = y[i, t].imag * scale[t]
    mic = 0
    for j in range(len(sizes)):
        m = sizes[j]
        for a in range(m):
            for b in range(m):
                row = packed[first_row[j] + a * m + b]
                ar, ai, br, bi = parts[0, mic + a], parts[1, mic + a], parts[0, mic + b], parts[1, mic + b]
                if a <= b:
                    for t in range(len(row)):
                        row[t] = ar[t] * br[t] + ai[t] * bi[t]
                else:
                    for t in range(len(row)):
                        row[t] = ai[t] * br[t] - ar[t] * bi[t]
        mic += m


@_compile_step
def _compute_quadratic_forms(weights: FloatArray, packed: FloatArray, start: int, stop: int, q: FloatArray) -> None:
    """Compute q = weights[:, start:stop] @ packed[start:stop]."""
    for v in range(0, len(q), CLASS_TILE):
        qa, qb, qc = q[v], q[v + 1], q[v + 2]
        for t in range(len(qa)):
            qa[t] = qb[t] = qc[t] = 0
        for d in range(start, stop, ROW_TILE):
            p0, p1, p2, p3 = packed[d], packed[d + 1], packed[d + 2], packed[d + 3]
            a, b, c = weights[v], weights[v + 1], weights[v + 2]
            a0, a1, a2, a3 = a[d], a[d + 1], a[d + 2], a[d + 3]
            b0, b1, b2, b3 = b[d], b[d + 1], b[d + 2], b[d + 3]
            c0, c1, c2, c3 = c[d], c[d + 1], c[d + 2], c[d + 3]
            for t in range(len(qa)):
                x0, x1, x2, x3 = p0[t], p1[t], p2[t], p3[t]
                qa[t] += a0 * x0 + a1 * x1 + a2 * x2 + a3 * x3
                qb[t] += b0 * x0 + b1 * x1 + b2 * x2 + b3 * x3
                qc[t] += c0 * x0 + c1 * x1 + c2 * x2 + c3 * x3


@_compile_step
def _compute_scatter_sums(weights: FloatArray, packed: FloatArray, start: int, stop: int, sums: FloatArray) -> None:
    """Compute sums[:, start:stop] = weights @ packed[start:stop].T."""
    for v in range(0, len(weights), CLASS_TILE):
        wa, wb, wc = weights[v], weights[v + 1], weights[v + 2]
        for d in range(start, stop, ROW_TILE):
            p0, p1, p2, p3 = packed[d], packed[d + 1], packed[d + 2], packed[d + 3]
            a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = c0 = c1 = c2 = c3 = np.float32(0)
            for t in range(len(wa)):
                a, b, c = wa[t], wb[t], wc[t]
                a0, b0, c0 = a0 + a * p0[t], b0 + b * p0[t], c0 + c * p0[t]
                a1, b1, c1 = a1 + a * p1[t], b1 + b * p1[t], c1 + c * p1[t]
                a2, b2, c2 = a2 + a * p2[t], b2 + b * p2[t], c2 + c * p2[t]
                a3, b3, c3 = a3 + a * p3[t], b3 + b * p3[t], c3 + c * p3[t]
            sa, sb, sc = sums[v], sums[v + 1], sums[v + 2]
            sa[d], sa[d + 1], sa[d + 2], sa[d + 3] = a0, a1, a2, a3
            sb[d], sb[d + 1], sb[d + 2], sb[d + 3] = b0, b1, b2, b3
            sc[d], sc[d + 1], sc[d + 2], sc[d + 3] = c0, c1, c2, c3


@_compile_step
def _copy_scaled(
    source: FloatArray, source_indices: IntArray, factors: FloatArray, target: FloatArray, target_indices: IntArray
) -> None:
    """Copy scaled elements between packed rows and matrices, both flat."""
    for i in range(len(source_indices)):
        target[target_indices[i]] = factors[i] * source[source_indices[i]]


@_compile_step
def _condition_covariances(
    matrices: FloatArray, sizes: IntArray, group_size: int, loading: float, work: FloatArray, loaded: FloatArray
) -> None:
    """Scale each class to a mean diagonal of 1 over each group, and load the diagonals.

    One scale serves a whole group, since separate ones would erase the level differences between nodes.
    Blocks smaller than the largest are padded with the identity.
    """
    max_size, matrix_count = matrices.shape[1], matrices.shape[3]
    class_count = matrix_count // len(sizes)
    traces, scales = work[0], work[1]
    for n in range(matrix_count):
        traces[n] = 0
        for a in range(max_size):
            traces[n] += matrices[0, a, a, n]
    for v in range(class_count):
        for first in range(0, len(sizes), group_size):
            total, mic_count = 1e-100, 0
            for j in range(first, first + group_size):
                total += traces[j * class_count + v]
                mic_count += sizes[j]
            for j in range(first, first + group_size):
                scales[j * class_count + v] = mic_count / total
    for n in range(matrix_count):
        m, scale = sizes[n // class_count], scales[n]
        load = loading * scale * traces[n] / m + MIN_POWER
        for a in range(max_size):
            for b in range(a, max_size):
                loaded[0, a, b, n], loaded[1, a, b, n] = scale * matrices[0, a, b, n], scale * matrices[1, a, b, n]
            loaded[0, a, a, n] += load if a < m else 1.0


@_compile_step
def _invert_matrices(matrices: FloatArray, column: FloatArray, log_det: FloatArray) -> None:
    """Replace Hermitian upper triangles by minus those of their inverses, with the sweep operator.

    The inner loops run across all the matrices, which are too small to vectorise singly.
    """
    m, matrix_count = matrices.shape[1], matrices.shape[3]
    re, im = matrices[0], matrices[1]
    cr, ci, sr, si = column[0], column[1], column[2, 0], column[3, 0]
    reciprocal, pivots = column[4, 0], column[5, 0]
    for n in range(matrix_count):
        log_det[n], pivots[n] = 0, 1
    for k in range(m):
        for n in range(matrix_count):
            reciprocal[n] = 1.0 / re[k, k, n]
            pivots[n] *= re[k, k, n]
        if k == m - 1 or k % 16 == 15:  # a longer product could underflow
            for n in range(matrix_count):
                log_det[n], pivots[n] = log_det[n] + np.log(pivots[n]), 1
        for a in range(m):
            low, high = min(a, k), max(a, k)
            sign = 1.0 if a < k else -1.0
            for n in range(matrix_count):
                x, y, r = re[low, high, n], im[low, high, n], reciprocal[n]
                cr[a, n], ci[a, n] = x, sign * y
                re[low, high, n], im[low, high, n] = x * r, y * r
        for a in range(m):
            if a == k:
                continue
            for n in range(matrix_count):
                sr[n], si[n] = cr[a, n] * reciprocal[n], ci[a, n] * reciprocal[n]
            for b in range(a, m):
                if b != k:
                    for n in range(matrix_count):
                        ar, ai, br, bi = sr[n], si[n], cr[b, n], ci[b, n]
                        re[a, b, n] -= ar * br + ai * bi
                        im[a, b, n] -= ai * br - ar * bi
        for n in range(matrix_count):
            re[k, k, n], im[k, k, n] = -reciprocal[n], 0


@_compile_step
def _compute_spread(q: FloatArray, sizes: IntArray, log_det: FloatArray, mic_count: int, spread: FloatArray) -> None:
    """Fill `spread` with the s [classes, frames] for which p(y | class) is proportional to s^-mics."""
    class_count, frame_count = spread.shape
    min_power = np.float32(MIN_POWER)
    for v in range(class_count):
        s = spread[v]
        log_volume = 0.0
        for j in range(len(sizes)):
            log_volume += log_det[j * class_count + v] / mic_count
        volume = np.float32(np.exp(log_volume))
        if len(q) == 1:
            for t in range(frame_count):
                s[t] = volume * max(q[0, v, t], min_power)
        else:
            for t in range(frame_count):
                s[t] = volume
                for g in range(len(q)):
                    s[t] *= max(q[g, v, t], min_power) ** np.float32(sizes[g] / mic_count)


@_compile_step
def _compute_posterior(
    spread: FloatArray,
    prior: FloatArray,
    activity: FloatArray,
    exponent: int,
    scratch: FloatArray,
    posterior: FloatArray,
) -> None:
    """Fill `posterior` with prior * activity * (min s / s)^exponent, normalised over classes.

    Repeated squaring avoids a log and an exp for each bin.
    """
    class_count, frame_count = spread.shape
    min_spread, total = scratch[0], scratch[1]
    floor = np.float32(MIN_LIKELIHOOD ** (1.0 / exponent))
    for t in range(frame_count):
        min_spread[t], total[t] = spread[0, t], 0
    for v in range(1, class_count):
        for t in range(frame_count):
            min_spread[t] = min(min_spread[t], spread[v, t])
    for v in range(class_count):
        ratio, p = spread[v], posterior[v]
        weight = np.float32(prior[v])
        for t in range(frame_count):
            ratio[t] = max(min_spread[t] / ratio[t], floor)
            p[t] = weight * activity[v, t]
        power = exponent
        while power:
            if power & 1:
                for t in range(frame_count):
                    p[t] *= ratio[t]
            power >>= 1
            if power:
                for t in range(frame_count):
                    ratio[t] *= ratio[t]
        for t in range(frame_count):
            total[t] += p[t]
    for v in range(class_count):
        for t in range(frame_count):
            posterior[v, t] /= total[t]


@njit(None)
def _allocate_aligned(rows: int, columns: int) -> FloatArray:
    """Return float32 zeros that are aligned to a cache line, since loads that straddle two run at half speed."""
    buffer = np.zeros(rows * columns + 16, np.float32)
    offset = -np.int64(buffer.ctypes.data) % 64 // 4
    return buffer[offset : offset + rows * columns].reshape(rows, columns)


@njit(
    "void(c8[:, :, ::1], i8[::1], i8[::1], u4[:, ::1], f8[:, ::1], f8[:, :, :, :, ::1], i8, i8, f8, "
    "f4[:, ::1], i8, b1, f4[:, :, ::1])",
    cache=True,
    nogil=True,
    fastmath=True,
    error_model="numpy",
)
def run_em(
    spectra: ComplexArray,
    sizes: IntArray,
    first_row: IntArray,
    indices: IntArray,
    factors: FloatArray,
    covariances: FloatArray,
    group_size: int,
    iterations: int,
    loading: float,
    activity: FloatArray,
    exponent: int,
    learn_prior: bool,
    masks: FloatArray,
) -> None:
    """Fill masks [frequencies, classes, frames] from spectra [frequencies, mics, frames].

    Node j has sizes[j] microphones, and rows first_row[j] to first_row[j + 1] in multiples of ROW_TILE.
    covariances [frequencies, real or imaginary, m, m, nodes * classes] holds the initial value in its upper triangles,
    and receives the last estimate, unscaled and unloaded. `indices` and `factors` are from `build_packing_layout`.
    A class's prior is its `activity` [classes, frames], times its weight at the frequency if `learn_prior`.
    `exponent` is the number of microphones, or less to temper the likelihoods.
    """
    bin_count, mic_count, frame_count = spectra.shape
    class_count = masks.shape[1]
    group_count = len(sizes) // group_size
    padded_classes = class_count + -class_count % CLASS_TILE
    padded_frames = frame_count + -frame_count % FRAME_TILE
    max_size, matrix_count = covariances.shape[3], covariances.shape[4]
    packed = _allocate_aligned(first_row[-1], padded_frames)
    parts = _allocate_aligned(2 * mic_count, padded_frames).reshape(2, mic_count, padded_frames)
    q = _allocate_aligned(group_count * padded_classes, padded_frames).reshape(
        group_count, padded_classes, padded_frames
    )
    spread, posterior, scratch = (
        _allocate_aligned(class_count, padded_frames),
        _allocate_aligned(class_count, padded_frames),
        _allocate_aligned(2, padded_frames),
    )
    weights, sums = _allocate_aligned(padded_classes, len(packed)), _allocate_aligned(padded_classes, len(packed))
    work = np.zeros(2 * max_size * max_size * matrix_count)
    inverses = work.reshape(2, max_size, max_size, matrix_count)
    column = np.zeros(6 * max_size * matrix_count).reshape(6, max_size, matrix_count)
    scale, log_det, prior = np.zeros(frame_count), np.zeros(matrix_count), np.zeros(class_count)
    trace_buffer = np.zeros(2 * matrix_count).reshape(2, matrix_count)
    flat_weights, flat_sums = weights.reshape(weights.size), sums.reshape(sums.size)

    active = _allocate_aligned(class_count, padded_frames)
    for v in range(class_count):
        for t in range(padded_frames):
            active[v, t] = activity[v, min(t, frame_count - 1)]

    for f in range(bin_count):
        _pack_outer_products(spectra[f], sizes, first_row, scale, parts, packed)
        matrices = covariances[f]
        flat = matrices.reshape(len(work))
        for v in range(class_count):
            prior[v] = 1.0 / class_count
        for iteration in range(iterations + 1):
            _condition_covariances(matrices, sizes, group_size, loading, trace_buffer, inverses)
            _invert_matrices(inverses, column, log_det)
            _copy_scaled(work, indices[1], factors[1], flat_weights, indices[0])
            for g in range(group_count):
                _compute_quadratic_forms(
                    weights, packed, first_row[g * group_size], first_row[(g + 1) * group_size], q[g]
                )
            _compute_spread(q, sizes, log_det, mic_count, spread)
            _compute_posterior(spread, prior, active, exponent, scratch, posterior)
            if iteration == iterations:
                break
            if learn_prior:
                for v in range(class_count):
                    total = np.float32(0)
                    for t in range(frame_count):
                        total += posterior[v, t]
                    prior[v] = max(total / frame_count, MIN_PRIOR)
            for g in range(group_count):
                for v in range(class_count):
                    for t in range(padded_frames):
                        q[g, v, t] = posterior[v, t] / max(q[g, v, t], np.float32(MIN_POWER))
                _compute_scatter_sums(q[g], packed, first_row[g * group_size], first_row[(g + 1) * group_size], sums)
            _copy_scaled(flat_sums, indices[0], factors[0], flat, indices[1])
        for v in range(class_count):
            for t in range(frame_count):
                masks[f, v, t] = posterior[v, t]
