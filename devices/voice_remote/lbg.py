"""A word's codebook, by the algorithm of Linde, Buzo and Gray."""

from collections.abc import Iterator

import numpy as np

from devices.voice_remote.arithmetic import Arithmetic, NumericArray

MAX_ITERATIONS = 12
CONVERGENCE_RATIO = 100  # refinement stops when an iteration reduces the distortion by less than 1 / this


def iterate_codebooks(frames: NumericArray, size: int, arithmetic: Arithmetic) -> Iterator[tuple[NumericArray, float]]:
    """Yield each intermediate codebook, up to `size` codewords, with its total distortion over `frames` [n, 13].

    `size` is a power of two. A cell is split by adding a codeword 1/16 of the way from its mean to its farthest frame.
    An empty cell moves to the farthest frame of all.
    """
    codebook = arithmetic.compute_codewords(arithmetic.divide_values(frames.sum(axis=0, keepdims=True), len(frames)))
    iteration_count = MAX_ITERATIONS
    previous_distortion = 0
    while True:
        distances = arithmetic.compute_distances(frames, codebook)
        members = distances.argmin(axis=1) == np.arange(len(codebook))[:, None]
        min_distances = distances.min(axis=1)
        distortion = min_distances.sum()
        yield codebook, distortion
        counts = members.sum(axis=1)
        means = arithmetic.divide_values(members @ frames, np.maximum(counts, 1)[:, None])
        if iteration_count < MAX_ITERATIONS and (
            iteration_count == 0 or (previous_distortion - distortion) * CONVERGENCE_RATIO > distortion
        ):
            codebook = arithmetic.compute_codewords(
                np.where(counts[:, None] > 0, means, frames[min_distances.argmax()])
            )
            iteration_count += 1
            previous_distortion = distortion
        elif len(codebook) < size:
            farthest = np.where(counts > 0, np.where(members, min_distances, -1).argmax(axis=1), min_distances.argmax())
            codebook = np.concatenate([codebook, arithmetic.compute_codewords(15 * means + frames[farthest])])
            iteration_count = 0
        else:
            return


def train_codebook(frames: NumericArray, size: int, arithmetic: Arithmetic) -> NumericArray:
    """Return the final codebook [size, 13] for `frames` [n, 13]."""
    *_, (codebook, _) = iterate_codebooks(frames, size, arithmetic)
    return codebook
