"""The DNN, DFCNN and W-DFCNN, in Keras. No other module imports TensorFlow."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar

from bench.dsp.arrays import FloatArray
from bench.tasks.screening.algorithms.cepstral_classifiers.settings import (
    DfcnnSettings,
    DnnSettings,
    NetworkSettings,
    WdfcnnSettings,
)
from bench.tasks.screening.io_types import Arrays, Model


@contextmanager
def _suppress_stderr() -> Iterator[None]:
    """Discard stderr. TensorFlow's libraries write to it while they load, before any log level applies."""
    stderr = os.dup(2)
    try:
        with Path(os.devnull).open("wb") as null_device:
            os.dup2(null_device.fileno(), 2)
        yield
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)


# TensorFlow and Keras read these as they load.
os.environ["KERAS_BACKEND"] = "tensorflow"
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")

with _suppress_stderr():
    import keras
    import tensorflow as tf

MIN_STEPS_PER_EPOCH = 5  # so that a small training set still converges
INFERENCE_BATCH_SIZE = 64  # segments

tf.config.experimental.enable_op_determinism()
with suppress(RuntimeError, ValueError):  # the thread pools are fixed once a user's own code has run TensorFlow
    threads = int(os.environ.get("OMP_NUM_THREADS", 0))
    tf.config.threading.set_intra_op_parallelism_threads(threads)
    tf.config.threading.set_inter_op_parallelism_threads(threads)


def build_network(settings: NetworkSettings, feature_count: int) -> Any:
    """Return a Keras model from a batch of inputs to its last hidden layer and its logits [batch, 1]."""
    if isinstance(settings, DnnSettings):
        hidden = inputs = keras.Input((feature_count,))
        for units in settings.units:
            hidden = keras.layers.Dense(units, "relu")(hidden)
    else:
        assert isinstance(settings, DfcnnSettings | WdfcnnSettings)
        inputs = keras.Input((None, feature_count))
        hidden = keras.ops.expand_dims(inputs, -1)
        for filters in settings.filters:
            for _ in range(2):
                hidden = keras.layers.Conv2D(filters, 3, padding="same", use_bias=False)(hidden)
                # Without it, eight convolutions collapse to a constant output within a few steps.
                hidden = keras.ops.relu(keras.layers.BatchNormalization(momentum=0.9)(hidden))
            hidden = keras.layers.MaxPool2D(padding="same")(hidden)
            if isinstance(settings, WdfcnnSettings):
                hidden = keras.layers.Dropout(settings.dropout)(hidden)
        # A sustained vowel is stationary, and the mean over time lets one traced graph handle every length.
        hidden = keras.layers.Flatten()(keras.ops.mean(hidden, axis=1))
        if isinstance(settings, WdfcnnSettings):
            hidden = keras.layers.Dense(settings.weighting, "tanh")(hidden)
    return keras.Model(inputs, [hidden, keras.layers.Dense(1)(hidden)])


def compute_focal_loss(labels: Any, logits: Any, settings: WdfcnnSettings) -> Any:
    """Return the mean class-balanced focal loss of `logits` against `labels`, both [batch, 1]."""
    losses = keras.losses.binary_focal_crossentropy(
        labels, logits, apply_class_balancing=True, alpha=1 - settings.alpha, gamma=settings.gamma, from_logits=True
    )
    return tf.reduce_mean(losses)


def compute_class_variance(activations: Any) -> Any:
    """Return the within-class variance, averaged over units, of [batch, units] whose halves are the two classes."""
    return tf.reduce_mean(tf.math.reduce_variance(tf.stack(tf.split(activations, 2)), axis=1))


@lru_cache
def compute_neutral_logit(settings: NetworkSettings) -> float:
    """Return the optimal logit for a segment that is equally likely in both classes. `alpha` moves it off 0."""
    if not isinstance(settings, WdfcnnSettings):
        return 0

    def compute_loss(logit: float) -> float:
        return float(compute_focal_loss(tf.constant([[0.0], [1.0]]), tf.fill((2, 1), np.float32(logit)), settings))

    return float(minimize_scalar(compute_loss, bounds=(-6, 6), method="bounded", options={"xatol": 1e-3}).x)


class TracedNetwork:
    """A network with its traced training step and forward pass. Folds share it, since tracing takes seconds."""

    def __init__(self, settings: NetworkSettings, feature_count: int) -> None:
        self.settings = settings
        self.model = build_network(settings, feature_count)
        self.optimiser = keras.optimizers.Adam(settings.learning_rate)
        self.optimiser.build(self.model.trainable_variables)
        self.initial_values = [
            (variable, variable.numpy()) for variable in (*self.model.weights, *self.optimiser.variables)
        ]
        shape = self.model.input_shape[1:]
        self.training_step = tf.function(
            self._run_training_step, [tf.TensorSpec((settings.batch, *shape))], autograph=False
        )
        self.forward_pass = tf.function(self._compute_logits, [tf.TensorSpec((None, *shape))], autograph=False)

    def reset(self, rng: np.random.Generator) -> None:
        """Reinitialise the weights, the optimiser and the dropout seeds, so that no state of the last fold remains."""
        for variable, value in self.initial_values:
            is_kernel = variable.name == "kernel"
            variable.assign(rng.normal(0, np.sqrt(2 / value[..., 0].size), value.shape) if is_kernel else value)
        self.model.layers[-1].kernel.assign(self.model.layers[-1].kernel / 10)  # initial logits near 0
        for layer in self.model.layers:
            if isinstance(layer, keras.layers.Dropout) and layer.rate:
                layer.seed_generator.state.assign([rng.integers(1 << 30), 0])

    def _run_training_step(self, batch: Any) -> Any:
        """Apply one optimiser step and return the loss. The first half of `batch` is controls, the second patients."""
        labels = tf.repeat([[0.0], [1.0]], self.settings.batch // 2, axis=0)
        with tf.GradientTape() as tape:
            hidden, logits = self.model(batch, training=True)
            if isinstance(self.settings, WdfcnnSettings):
                focal_loss = compute_focal_loss(labels, logits, self.settings)
                loss = focal_loss + self.settings.constraint * compute_class_variance(hidden)
            else:
                loss = tf.reduce_mean(tf.nn.sigmoid_cross_entropy_with_logits(labels, logits))
        self.optimiser.apply(tape.gradient(loss, self.model.trainable_variables))
        return loss

    def _compute_logits(self, inputs: Any) -> Any:
        return self.model(inputs, training=False)[1][:, 0]


get_traced_network = lru_cache(16)(TracedNetwork)


def train_network(
    inputs: FloatArray,
    patients: NDArray[np.bool_],
    weights: FloatArray,
    settings: NetworkSettings,
    rng: np.random.Generator,
) -> Model:
    """Return a network trained on standardised `inputs` [segments, features] or [segments, frames, cepstra].

    Each half of a batch is sampled from one class, with probabilities proportional to `weights` [segments].
    """
    network = get_traced_network(settings, inputs.shape[-1])
    network.reset(rng)
    step_count = max(math.ceil(len(inputs) / settings.batch), MIN_STEPS_PER_EPOCH)
    shape = settings.epochs, step_count, settings.batch // 2
    class_weights = weights * ~patients, weights * patients
    epochs = np.concatenate([rng.choice(len(inputs), shape, p=p / p.sum()) for p in class_weights], axis=2)
    losses = []
    for epoch_index, epoch in enumerate(epochs):
        # The decaying rate lets the running means of batch normalisation converge to the final weights.
        network.optimiser.learning_rate = settings.learning_rate * min(2 * (1 - epoch_index / len(epochs)), 1)
        losses.append(float(np.mean([network.training_step(inputs[batch]) for batch in epoch])))
    if not np.isfinite(losses).all():
        raise ValueError(f"training diverged: use a learning_rate under {settings.learning_rate}")
    return Model({f"weights_{n}": weight for n, weight in enumerate(network.model.get_weights())}, {"loss": losses})


def compute_logits(arrays: Arrays, inputs: FloatArray, settings: NetworkSettings) -> FloatArray:
    """Return the logits [segments] of `inputs`, positive for a patient."""
    network = get_traced_network(settings, inputs.shape[-1])
    network.model.set_weights([arrays[f"weights_{n}"] for n in range(len(network.model.weights))])
    logits = [
        network.forward_pass(inputs[start : start + INFERENCE_BATCH_SIZE])
        for start in range(0, len(inputs), INFERENCE_BATCH_SIZE)
    ]
    shifted: FloatArray = np.concatenate(logits) - compute_neutral_logit(settings)
    return shifted
