"""The distributed CGMM's equations in batched NumPy: the kernel's reference for correctness and speed."""

import numpy as np


def compute_reference_masks(
    spectra,
    initial_covariances,
    iterations,
    loading=1e-3,
    shared_variance=True,
    dtype=np.complex128,
    activity=None,
    exponent=None,
):
    """Return the masks [frequencies, classes, frames] that `fit_cgmm` should return, computed in `dtype`."""
    sizes = [block.shape[-1] for block in initial_covariances]
    mic_count, class_count = sum(sizes), initial_covariances[0].shape[1]
    y = spectra.astype(dtype)
    y = y / np.linalg.norm(y, axis=1, keepdims=True)
    nodes = [np.ascontiguousarray(part)[:, None] for part in np.split(y, np.cumsum(sizes)[:-1], axis=1)]
    conjugates = [node.conj() for node in nodes]
    real_dtype = y.real.dtype
    covariances = [block.astype(dtype) for block in initial_covariances]
    prior = np.full((len(y), class_count, 1), 1 / class_count, real_dtype) if activity is None else activity
    for iteration in range(iterations + 1):
        traces = [np.trace(r, axis1=-2, axis2=-1).real[..., None, None] for r in covariances]
        q, log_det = [], 0
        for node, conjugate, r, trace, m in zip(nodes, conjugates, covariances, traces, sizes, strict=True):
            scale = mic_count / sum(traces) if shared_variance else m / trace
            r = scale * (r + loading * trace / m * np.eye(m, dtype=real_dtype))
            q.append((conjugate * (np.linalg.inv(r) @ node)).real.sum(axis=2))
            log_det = log_det + np.linalg.slogdet(r)[1][..., None]
        if shared_variance:
            q = [sum(q)] * len(nodes)
            log_p = -mic_count * np.log(q[0]) - log_det
        else:
            log_p = -sum(m * np.log(qj) for m, qj in zip(sizes, q, strict=True)) - log_det
        log_p = np.log(prior) + log_p * ((exponent or mic_count) / mic_count)
        masks = np.exp(log_p - log_p.max(axis=1, keepdims=True))
        masks /= masks.sum(axis=1, keepdims=True)
        if iteration < iterations:
            # The floor keeps denormal numbers, which are slow, out of the products.
            masks = np.maximum(masks, 1e-15)
            prior = np.maximum(masks.mean(axis=2, keepdims=True), 1e-6) if activity is None else activity
            covariances = [
                (node * (masks / qj)[:, :, None]) @ conjugate.swapaxes(-1, -2)
                for node, conjugate, qj in zip(nodes, conjugates, q, strict=True)
            ]
    return masks
