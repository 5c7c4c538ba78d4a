"""Fit a feature extractor. All of its linear stages are fused into one matrix."""

import hashlib
import pickle
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy.linalg

from bench.dsp.arrays import FloatArray, IntArray
from bench.tasks.silent_speech.algorithms.transforms import Transform
from bench.tasks.silent_speech.clip import Clip, interpolate_rows
from bench.tasks.silent_speech.clip_cache import load_or_compute
from devices.ultrasound.capture import Pixels
from lab.errors import UserError

MAX_PCA_SAMPLE_VALUES = 120_000_000  # 5,800 frames of pixels
MAX_PCA_SAMPLE_FRAMES = 20_000
MIN_SAMPLE_STRIDE = 3  # neighbouring frames are nearly the same
MAX_CACHED_COEFFICIENTS = 60_000_000  # over all frames of a fold
BLOCK_FRAMES = 128


@dataclass(frozen=True)
class Extractor:
    basis_images: FloatArray
    """The weights of each feature [features, rows, columns]: for PCA, the eigentongues."""

    def __call__(self, frames: Pixels) -> FloatArray:
        """Map [frames, rows, columns] to [frames, features]. The mean is removed later, by normalisation."""
        matrix = self.basis_images.reshape(len(self.basis_images), -1)
        return (matrix @ frames.reshape(len(frames), -1).astype(np.float32).T).T


class ClipCoefficients:
    """The transform coefficients of clips. If they are small, they are cached for all folds of the run."""

    def __init__(self, clips: Sequence[Clip], transform: Transform) -> None:
        self._clips = clips
        self._transform = transform
        zero_frame = np.zeros((1, *clips[0].shape), np.uint8)
        self._prototype = transform.transform_frames(zero_frame)
        coefficient_count = sum(len(clip.times) for clip in clips) * self._prototype.size
        is_compact = 4 * self._prototype.nbytes <= zero_frame.nbytes
        self._is_cached = is_compact and coefficient_count <= MAX_CACHED_COEFFICIENTS
        self._suffix = "." + hashlib.sha256(pickle.dumps(transform)).hexdigest()[:16]

    def sample_frames(self, clip_count: int) -> FloatArray | Pixels:
        """Return [frames, coefficients] of evenly spaced frames of the first `clip_count` clips, within the limits."""
        edges = np.cumsum([0, *(len(clip.times) for clip in self._clips[:clip_count])])
        strided_count = max(edges[-1] // MIN_SAMPLE_STRIDE, min(edges[-1], 500))
        count = min(MAX_PCA_SAMPLE_VALUES // self._prototype.size, MAX_PCA_SAMPLE_FRAMES, strided_count)
        frame_indices = np.linspace(0, edges[-1] - 1, count).astype(int)
        sample = np.empty_like(self._prototype, shape=(count, self._prototype.size))
        for clip, first, end in zip(self._clips, edges, edges[1:], strict=False):
            low, high = np.searchsorted(frame_indices, [first, end])
            if high > low:
                sample[low:high] = self._read_coefficients(clip, frame_indices[low:high] - first)
        return sample

    def project_clips(self, axes: FloatArray) -> list[FloatArray]:
        """Return each clip's features [frames at 100 Hz, axes], for `axes` [axes, coefficients]."""
        if self._is_cached:
            return [
                interpolate_rows(self._load_cached(clip) @ axes.T, clip.times, clip.feature_times)
                for clip in self._clips
            ]
        extractor = fuse_extractor(self._transform, axes)
        return [clip.features(extractor) for clip in self._clips]

    def _read_coefficients(self, clip: Clip, indices: IntArray) -> FloatArray | Pixels:
        if self._is_cached:
            return self._load_cached(clip)[indices]
        return self._transform.transform_frames(clip.read_frames(indices))

    def _load_cached(self, clip: Clip) -> FloatArray:
        file = clip.file.with_suffix(self._suffix)
        return load_or_compute(
            file, lambda: np.concatenate([self._transform.transform_frames(block) for block in clip.frames()])
        )


def compute_principal_axes(sample: FloatArray | Pixels, count: int) -> FloatArray:
    """Return the principal axes [count, dims] of `sample` [frames, dims], by subspace iteration.

    It iterates on 2 * `count` directions. Frames are a much better initial value than random directions, so one step on
    a quarter of the frames and one on all of them suffice.
    """
    if count > min(sample.shape):
        raise UserError(
            f"features: {count} requires at least as many training frames and coefficients, "
            f"got {len(sample)} frames and {sample.shape[1]} coefficients; reduce 'features'"
        )
    mean = sample.mean(axis=0, dtype=np.float32)

    def multiply_by_scatter(directions: FloatArray, frames: FloatArray | Pixels) -> FloatArray:
        product = np.zeros_like(directions)
        for first in range(0, len(frames), BLOCK_FRAMES):
            centred = frames[first : first + BLOCK_FRAMES] - mean
            product += (directions @ centred.T) @ centred
        return product

    start = sample[np.linspace(0, len(sample) - 1, min(2 * count, *sample.shape)).astype(int)] - mean
    coarse = multiply_by_scatter(start, sample[:: 4 if len(sample) > 32 * count else 1])
    basis = scipy.linalg.qr(coarse.T, mode="economic", check_finite=False)[0].T
    product = multiply_by_scatter(basis, sample).astype(float)
    # The Nystrom approximation of the scatter gains half an iteration at no extra cost.
    variances, eigenvectors = np.linalg.eigh(product @ basis.T)
    root = (eigenvectors / np.sqrt(np.maximum(variances, 1e-6 * variances[-1] + 1e-20))).T @ product
    axes = np.linalg.eigh(root @ root.T)[1].T[::-1][:count] @ root
    return np.asarray(axes / (np.linalg.norm(axes, axis=1, keepdims=True) + 1e-30), np.float32)


def fuse_extractor(transform: Transform, axes: FloatArray) -> Extractor:
    """Return the extractor that equals `transform` followed by a projection on `axes` [features, coefficients]."""
    return Extractor(np.ascontiguousarray(transform.reconstruct_images(axes), np.float32))
