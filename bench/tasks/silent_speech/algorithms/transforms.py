"""The fixed first stages of the paper's extractors. Each is linear, with orthonormal rows."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import scipy.fft
import scipy.linalg

from bench.dsp.arrays import FloatArray, IntArray
from devices.ultrasound.capture import Pixels

BLOCK_SIDE_PIXELS = 16


class Transform(Protocol):
    def transform_frames(self, frames: FloatArray | Pixels) -> FloatArray | Pixels:
        """Map [frames, rows, columns] to [frames, coefficients]."""

    def reconstruct_images(self, coefficients: FloatArray) -> FloatArray:
        """Map [frames, coefficients] to the images [frames, rows, columns], by the adjoint."""


def build_zigzag_order(rows: int, columns: int) -> IntArray:
    """Return the flat indices of a block from the lowest frequency to the highest, in JPEG order."""
    row, column = np.divmod(np.arange(rows * columns), columns)
    return np.lexsort((np.where((row + column) % 2, row, column), row + column))


def build_dct_matrix(size: int) -> FloatArray:
    """Return the orthonormal DCT-II matrix [frequencies, size]."""
    return np.asarray(scipy.fft.dct(np.eye(size), axis=0, norm="ortho"))


def build_walsh_matrix(size: int) -> FloatArray:
    """Return the orthonormal Walsh-Hadamard matrix [sequencies, size]. Row k changes sign k times."""
    rows = scipy.linalg.hadamard(size)
    return np.asarray(rows[np.argsort(np.count_nonzero(np.diff(rows), axis=1))] / np.sqrt(size))


@dataclass(frozen=True)
class IdentityTransform:
    shape: tuple[int, int]

    def transform_frames(self, frames: FloatArray | Pixels) -> FloatArray | Pixels:
        return frames.reshape(len(frames), -1)

    def reconstruct_images(self, coefficients: FloatArray) -> FloatArray:
        return coefficients.reshape(-1, *self.shape)


class BlockTransform:
    """The first `coefficient_count` coefficients of each block, in zigzag order, for a separable basis."""

    def __init__(
        self, shape: tuple[int, int], vertical_basis: FloatArray, horizontal_basis: FloatArray, coefficient_count: int
    ) -> None:
        row, column = np.divmod(
            build_zigzag_order(len(vertical_basis), len(horizontal_basis))[:coefficient_count], len(horizontal_basis)
        )
        self._basis = (
            (vertical_basis[row, :, None] * horizontal_basis[column, None, :]).reshape(len(row), -1).astype(np.float32)
        )
        self._shape = shape
        self._block = (len(vertical_basis), len(horizontal_basis))
        self._grid = shape[0] // len(vertical_basis), shape[1] // len(horizontal_basis)

    def transform_frames(self, frames: FloatArray | Pixels) -> FloatArray:
        blocks = frames.reshape(-1, self._block[0], self._grid[1], self._block[1]).swapaxes(1, 2)
        return (blocks.reshape(-1, self._basis.shape[1]) @ self._basis.T).reshape(len(frames), -1)

    def reconstruct_images(self, coefficients: FloatArray) -> FloatArray:
        blocks = coefficients.reshape(-1, len(self._basis)) @ self._basis
        return blocks.reshape(-1, self._grid[1], *self._block).swapaxes(1, 2).reshape(-1, *self._shape)


def build_haar_ll_transform(shape: tuple[int, int]) -> BlockTransform:
    """Return the transform to the LL band of a one-level Haar wavelet decomposition."""
    return BlockTransform(shape, build_walsh_matrix(2), build_walsh_matrix(2), coefficient_count=1)
