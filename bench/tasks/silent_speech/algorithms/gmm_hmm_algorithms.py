"""The five GMM-HMM recognisers of Lu et al., which differ only in their feature extractor."""

from collections.abc import Callable

import numpy as np

from bench.dsp.arrays import FloatArray
from bench.tasks.silent_speech.algorithms import delta_features, extractors
from bench.tasks.silent_speech.algorithms.transforms import (
    BLOCK_SIDE_PIXELS,
    BlockTransform,
    IdentityTransform,
    Transform,
    build_dct_matrix,
    build_haar_ll_transform,
    build_walsh_matrix,
)
from bench.tasks.silent_speech.examples import build_examples
from bench.tasks.silent_speech.hmm import decoding
from bench.tasks.silent_speech.hmm.training import is_trainable, train_model
from bench.tasks.silent_speech.io_types import Fold, Recognised
from bench.tasks.silent_speech.schema import BlockSettings, GmmHmmSettings
from lab.errors import UserError

PHONE_STATES = 5
WORD_STATES = 8
SILENCE_STATES = 3
ARTEFACT_IMAGE_COUNT = 8


def recognise_pca(fold: Fold, settings: GmmHmmSettings) -> Recognised:
    return _recognise_with_pca(fold, settings, IdentityTransform(fold.tests[0].shape))


def recognise_dct(fold: Fold, settings: GmmHmmSettings) -> Recognised:
    rows, columns = shape = fold.tests[0].shape
    transform = BlockTransform(
        shape, build_dct_matrix(rows), build_dct_matrix(columns), coefficient_count=settings.features
    )
    axes = np.eye(settings.features, dtype=np.float32)
    features = extractors.ClipCoefficients(fold.clips, transform).project_clips(axes)
    return Recognised(
        _train_and_decode(fold, settings, features),
        {"cosines": transform.reconstruct_images(axes[:ARTEFACT_IMAGE_COUNT])},
    )


def recognise_wavelet_pca(fold: Fold, settings: GmmHmmSettings) -> Recognised:
    return _recognise_with_pca(fold, settings, build_haar_ll_transform(fold.tests[0].shape))


def recognise_block_dct_pca(fold: Fold, settings: BlockSettings) -> Recognised:
    return _recognise_with_blocks(fold, settings, build_dct_matrix)


def recognise_block_wht_pca(fold: Fold, settings: BlockSettings) -> Recognised:
    return _recognise_with_blocks(fold, settings, build_walsh_matrix)


def _recognise_with_blocks(fold: Fold, settings: BlockSettings, build_basis: Callable[[int], FloatArray]) -> Recognised:
    basis = build_basis(BLOCK_SIDE_PIXELS)
    transform = BlockTransform(fold.tests[0].shape, basis, basis, coefficient_count=settings.n)
    return _recognise_with_pca(fold, settings, transform)


def _recognise_with_pca(fold: Fold, settings: GmmHmmSettings, transform: Transform) -> Recognised:
    coefficients = extractors.ClipCoefficients(fold.clips, transform)
    axes = extractors.compute_principal_axes(coefficients.sample_frames(len(fold.training)), settings.features)
    labels = _train_and_decode(fold, settings, coefficients.project_clips(axes))
    return Recognised(labels, {"eigentongues": transform.reconstruct_images(axes[:ARTEFACT_IMAGE_COUNT])})


def _train_and_decode(fold: Fold, settings: GmmHmmSettings, features: list[FloatArray]) -> list[str] | list[list[str]]:
    """Return the label or the phones of each test. `features` has [frames, dims] for each of `fold.clips`."""
    training_count = len(fold.training)
    mean, deviation = delta_features.compute_mean_and_std(features[:training_count])
    features = [
        delta_features.build_observations(
            frames, frames.mean(axis=0) if settings.normalise == "clip" else mean, deviation
        )
        for frames in features
    ]
    examples, names = build_examples(fold, features[:training_count])
    states = [settings.states or (WORD_STATES if fold.isolated else PHONE_STATES)] * len(names)
    if fold.isolated:
        states[0] = SILENCE_STATES
    optional = 0 if any(example.starts is None for example in examples) else None
    if not any(is_trainable(example, len(names), states=states, optional=optional) for example in examples):
        raise UserError("no training clip has two frames for each of its labels")
    # Two takes of a word are too few to estimate its variances, so isolated words tie them.
    model = train_model(
        examples, len(names), states=states, gaussians=settings.gaussians, tied=fold.isolated, optional=optional
    )

    if fold.isolated:
        words = [decoding.decode_word(model, test, 0) for test in features[training_count:]]
        return [names[word.phone if word else 0] for word in words]
    bigram = decoding.fit_bigram(examples, len(names)) if settings.bigram else None
    penalty = settings.penalty
    weight = 1.0
    if penalty is None or settings.bigram:
        tuned_penalty, weight = decoding.tune_penalty(model, examples, bigram, ignore=0)
        penalty = tuned_penalty if penalty is None else penalty
    decoded = [
        decoding.decode(model, test, penalty=penalty, bigram=bigram, weight=weight)
        for test in features[training_count:]
    ]
    return [[names[segment.phone] for segment in segments] for segments in decoded]
