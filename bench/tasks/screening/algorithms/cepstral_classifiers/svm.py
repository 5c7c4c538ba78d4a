"""A support vector machine with a Gaussian kernel, stored as plain arrays."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from bench.dsp.arrays import FloatArray
from bench.tasks.screening.algorithms.cepstral_classifiers.settings import SvmSettings
from bench.tasks.screening.io_types import Arrays, Model

INFERENCE_BATCH_SIZE = 256  # segments


def train_svm(inputs: FloatArray, patients: NDArray[np.bool_], weights: FloatArray, settings: SvmSettings) -> Model:
    """Return an SVM trained on standardised `inputs` [segments, features], with sample `weights` [segments]."""
    from sklearn.svm import SVC

    gamma = settings.gamma / inputs.shape[1]
    classifier = SVC(C=settings.cost, gamma=gamma).fit(inputs, patients, sample_weight=weights)
    return Model(
        {
            "vectors": classifier.support_vectors_,
            "duals": classifier.dual_coef_[0],
            "intercept": classifier.intercept_,
            "gamma": np.array(gamma),
        }
    )


def compute_decision_values(arrays: Arrays, inputs: FloatArray) -> FloatArray:
    """Return the decision function [segments] of `inputs` [segments, features], positive for a patient."""
    batches = np.array_split(inputs, len(inputs) // INFERENCE_BATCH_SIZE + 1)
    kernels = (np.exp(-arrays["gamma"] * cdist(batch, arrays["vectors"], "sqeuclidean")) for batch in batches)
    values: FloatArray = np.concatenate([kernel @ arrays["duals"] for kernel in kernels]) + arrays["intercept"]
    return values
