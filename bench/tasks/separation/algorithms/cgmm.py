"""The complex Gaussian mixture model (CGMM): centralised (the paper's equations 3-8) and distributed (9-13).

The distributed model assumes that nodes are independent given the class, so each class's covariance is block
diagonal. The centralised model is the case of one node that contains every microphone.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bench.dsp.arrays import ComplexArray, FloatArray
from bench.tasks.separation.algorithms.cgmm_kernel import build_packing_layout, run_em


@dataclass(frozen=True)
class CgmmFit:
    masks: FloatArray
    """The posteriors [frequencies, classes, frames]."""
    triangles: FloatArray
    """The covariances' upper triangles, in the layout of `run_em`."""
    sizes: tuple[int, ...]
    """Each node's microphone count."""

    def get_covariances(self, node: int) -> ComplexArray:
        """Return the covariances [frequencies, classes, m, m] that produced the masks, before scaling and loading."""
        m = self.sizes[node]
        class_count = self.masks.shape[1]
        block = self.triangles[:, :, :m, :m, node * class_count : (node + 1) * class_count]
        upper = np.moveaxis(block[:, 0] + 1j * block[:, 1], -1, 1)
        hermitian: ComplexArray = np.triu(upper) + np.triu(upper, 1).conj().swapaxes(-1, -2)
        return hermitian


def fit_cgmm(
    spectra: ComplexArray,
    initial_covariances: Sequence[ComplexArray],
    iterations: int,
    loading: float = 1e-3,
    shared_variance: bool = True,
    activity: FloatArray | None = None,
    exponent: int | None = None,
) -> CgmmFit:
    """Run EM on `spectra` [frequencies, mics, frames], with the microphones in node order, and return the model.

    `initial_covariances` has one array [frequencies, classes, m, m] for each node. `iterations` counts M-steps; an
    E-step precedes the first and follows each. `loading` is relative to a block's mean diagonal.
    `activity` [classes, frames] is a fixed prior for all frequencies, instead of the one learned at each.
    An `exponent` under the number of microphones scales the log-likelihoods down in that proportion.
    """
    bin_count, mic_count, frame_count = spectra.shape
    sizes = np.array([block.shape[-1] for block in initial_covariances], np.int64)
    class_count = initial_covariances[0].shape[1]
    max_size = sizes.max()
    if sizes.sum() != mic_count:
        raise ValueError(f"initial_covariances cover {sizes.sum()} microphones, but spectra has {mic_count}")
    triangles = np.zeros((bin_count, 2, max_size, max_size, len(sizes) * class_count))
    for j, (m, block) in enumerate(zip(sizes, initial_covariances, strict=True)):
        target = triangles[:, :, :m, :m, j * class_count : (j + 1) * class_count]
        target[:, 0], target[:, 1] = np.moveaxis(block.real, 1, -1), np.moveaxis(block.imag, 1, -1)
    masks = np.empty((bin_count, class_count, frame_count), np.float32)
    group_size = len(sizes) if shared_variance else 1
    spectra = np.ascontiguousarray(spectra, np.complex64)
    prior = np.ascontiguousarray(np.ones((class_count, frame_count)) if activity is None else activity, np.float32)
    layout = build_packing_layout(sizes, class_count)
    learn_prior = activity is None
    run_em(
        spectra,
        sizes,
        *layout,
        triangles,
        group_size,
        iterations,
        loading,
        prior,
        exponent or mic_count,
        learn_prior,
        masks,
    )
    return CgmmFit(masks, triangles, tuple(sizes.tolist()))
