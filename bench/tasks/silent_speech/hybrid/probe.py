"""The effect of probe movement on an image's lowest DCT coefficients, for data augmentation."""

import numpy as np

from bench.dsp.arrays import FloatArray

SHIFT_STD = 0.015  # as a fraction of the image's side
ROTATION_STD = 0.03  # radians
SCALE_STD = 0.02
LOG_GAIN_STD = 0.1
SAMPLES_PER_COEFFICIENT = 2  # along each side of the image


def draw_warp_matrix(shape: tuple[int, int], rng: np.random.Generator) -> FloatArray:
    """Return the warp matrix of a random rotation, scale, shift and gain."""
    rotation = rng.normal(0, ROTATION_STD)
    scale = rng.normal(0, SCALE_STD, 2)
    matrix = np.diag(1 + scale) + np.array([[0, rotation], [-rotation, 0]])
    return build_warp_matrix(shape, matrix, rng.normal(0, SHIFT_STD, 2)) * np.float32(rng.lognormal(0, LOG_GAIN_STD))


def build_warp_matrix(shape: tuple[int, int], matrix: FloatArray, shift: FloatArray) -> FloatArray:
    """Return the square matrix that maps flattened coefficients to those of the image p -> image(matrix p + shift).

    p is (row, column), measured from the centre as a fraction of the image's sides.
    """
    sides = SAMPLES_PER_COEFFICIENT * np.array(shape)
    points = (np.indices(tuple(sides)).reshape(2, -1).T + 0.5) / sides - 0.5
    product: FloatArray = (
        _evaluate_basis(shape, points @ matrix.T + shift).T @ _evaluate_basis(shape, points) / len(points)
    )
    return product


def _evaluate_basis(shape: tuple[int, int], points: FloatArray) -> FloatArray:
    """Return each DCT basis function at `points` [points, 2], as [points, rows x columns] with a mean square of 1."""
    vertical, horizontal = (
        (np.cos(np.pi * np.outer(coordinate + 0.5, np.arange(size))) * np.sqrt(1 + (np.arange(size) > 0))).astype(
            np.float32
        )
        for coordinate, size in zip(points.T, shape, strict=True)
    )
    values: FloatArray = (vertical[:, :, None] * horizontal[:, None]).reshape(len(points), -1)
    return values
