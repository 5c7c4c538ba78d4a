import numpy as np
import pytest
import pywt
import scipy.fft
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st

from bench.tasks.silent_speech.algorithms import delta_features, extractors
from bench.tasks.silent_speech.algorithms.transforms import (
    BlockTransform,
    IdentityTransform,
    build_dct_matrix,
    build_haar_ll_transform,
    build_walsh_matrix,
    build_zigzag_order,
)
from bench.tasks.silent_speech.clip import Clip, interpolate_rows

SHAPE = 32, 48
seeds = st.integers(0, 2**32 - 1)


@st.composite
def draw_transform(draw):
    kind, n = (
        draw(st.sampled_from(["pixels", "haar", "dct", build_dct_matrix, build_walsh_matrix])),
        draw(st.integers(1, 256)),
    )
    if callable(kind):
        return BlockTransform(SHAPE, kind(16), kind(16), n)
    return {
        "pixels": IdentityTransform(SHAPE),
        "haar": build_haar_ll_transform(SHAPE),
        "dct": BlockTransform(SHAPE, build_dct_matrix(32), build_dct_matrix(48), n),
    }[kind]


def generate_low_rank_frames(rng, frames=60, rank=4):
    """Return frames with `rank` components of decreasing variance, plus weak noise."""
    mixed = rng.normal(size=(frames, rank)) * 16 / 1.5 ** np.arange(rank) @ rng.normal(size=(rank, 32 * 48))
    return np.clip(128 + mixed + rng.normal(size=mixed.shape), 0, 255).astype(np.uint8).reshape(frames, *SHAPE)


def write_clip(frames, times, directory):
    frames.tofile(directory / "clip")
    return Clip("s", "", times, SHAPE, directory / "clip")


@given(draw_transform(), seeds)
def test_each_transform_is_orthonormal(transform, seed):
    rng = np.random.default_rng(seed)
    frames = rng.normal(size=(3, *SHAPE))
    coefficients = rng.normal(size=transform.transform_frames(frames).shape)
    basis_images = transform.reconstruct_images(coefficients)
    assert np.allclose(transform.transform_frames(basis_images), coefficients, atol=1e-4)
    assert np.isclose(
        (transform.transform_frames(frames) * coefficients).sum(), (frames * basis_images).sum(), atol=1e-3
    )


@given(st.integers(1, 40), st.integers(1, 40))
def test_zigzag_is_a_permutation_that_takes_single_steps(rows, columns):
    order = build_zigzag_order(rows, columns)
    assert sorted(order) == list(range(rows * columns))
    assert (np.abs(np.diff(np.divmod(order, columns))) <= 1).all()


def test_zigzag_matches_jpeg_and_walsh_rows_are_in_sequency_order():
    assert build_zigzag_order(8, 8)[:10].tolist() == [0, 1, 8, 16, 9, 2, 3, 10, 17, 24]
    assert np.count_nonzero(np.diff(build_walsh_matrix(16)), axis=1).tolist() == list(range(16))


@given(st.sampled_from([build_dct_matrix, build_walsh_matrix]), seeds)
def test_complete_block_transform_spans_pca_subspace(basis, seed):
    frames = generate_low_rank_frames(np.random.default_rng(seed)).astype(np.float32)
    pixels, blocks = (
        extractors.fuse_extractor(
            transform, extractors.compute_principal_axes(transform.transform_frames(frames), 4)
        ).basis_images
        for transform in (IdentityTransform(SHAPE), BlockTransform(SHAPE, basis(16), basis(16), 256))
    )
    assert scipy.linalg.subspace_angles(pixels.reshape(4, -1).T, blocks.reshape(4, -1).T).max() < 0.01


@given(st.integers(1, 256), seeds)
def test_fused_extractor_equals_separate_stages(n, seed):
    rng = np.random.default_rng(seed)
    frames, axes = generate_low_rank_frames(rng, 5), rng.normal(size=(3, 6 * n)) / np.sqrt(n)
    blocks = [frames[:, r : r + 16, c : c + 16] for r in (0, 16) for c in (0, 16, 32)]
    coefficients = [
        scipy.fft.dctn(b, axes=(1, 2), norm="ortho").reshape(5, -1)[:, build_zigzag_order(16, 16)[:n]] for b in blocks
    ]
    fused = extractors.fuse_extractor(BlockTransform(SHAPE, build_dct_matrix(16), build_dct_matrix(16), n), axes)
    assert np.allclose(fused(frames), np.hstack(coefficients) @ axes.T, atol=0.05)


def test_pca_on_a_sample_finds_the_subspace_of_all_frames(tmp_path):
    frames = generate_low_rank_frames(np.random.default_rng(0), 2000)
    sample_frames = extractors.ClipCoefficients(
        [write_clip(frames, np.arange(2000) / 90, tmp_path)], IdentityTransform(SHAPE)
    ).sample_frames(1)
    assert len(sample_frames) < 700
    exact = np.linalg.eigh(np.cov(frames.reshape(2000, -1).T))[1][:, -4:]
    assert scipy.linalg.subspace_angles(extractors.compute_principal_axes(sample_frames, 4).T, exact).max() < 0.03


def test_pca_handles_nearly_constant_frames():
    frames = np.full((600, 50), 9, np.uint8)
    assert np.isfinite(extractors.compute_principal_axes(frames, 4)).all()
    frames[1, 7] = 200
    assert np.abs(extractors.compute_principal_axes(frames, 4)[0, 7]) == pytest.approx(1)


def test_haar_band_matches_pywavelets():
    frames = generate_low_rank_frames(np.random.default_rng(0), 3)
    assert np.allclose(
        build_haar_ll_transform(SHAPE).transform_frames(frames), pywt.dwt2(frames, "haar")[0].reshape(3, -1)
    )


def test_cached_coefficients_give_same_features_for_each_transform(tmp_path):
    rng = np.random.default_rng(2)
    clip, axes = write_clip(generate_low_rank_frames(rng, 90), np.arange(90) / 90, tmp_path), rng.normal(size=(2, 30))
    block_transforms = [
        BlockTransform(SHAPE, basis(16), basis(16), 5) for basis in (build_dct_matrix, build_walsh_matrix)
    ]
    expected = [clip.features(extractors.fuse_extractor(transform, axes)) for transform in block_transforms]
    for _ in range(2):
        assert np.allclose(
            [extractors.ClipCoefficients([clip], transform).project_clips(axes)[0] for transform in block_transforms],
            expected,
            atol=0.1,
        )
        clip.file.unlink(missing_ok=True)


def test_features_at_100_hz_equal_features_of_interpolated_images(tmp_path):
    rng = np.random.default_rng(1)
    frames, times = generate_low_rank_frames(rng, 150), 0.3 + np.cumsum(rng.uniform(0.008, 0.02, 150))
    clip, extractor = write_clip(frames, times, tmp_path), extractors.Extractor(rng.normal(size=(2, *SHAPE)) / 40)
    assert np.diff(clip.feature_times) == pytest.approx(0.01)
    basis_images = np.column_stack([np.interp(clip.feature_times, times, pixel) for pixel in frames.reshape(150, -1).T])
    assert np.allclose(clip.features(extractor), basis_images @ extractor.basis_images.reshape(2, -1).T, atol=0.01)
    assert interpolate_rows(np.array([[0.0], [4]]), np.array([0, 1]), np.array([0.25])).tolist() == [[1]]


def test_observations_contain_delta_and_delta_delta():
    observed = delta_features.build_observations(np.arange(20.0)[:, None] ** 2, np.zeros(1), np.ones(1))
    assert observed[10].tolist() == pytest.approx([100, 20, 2])
