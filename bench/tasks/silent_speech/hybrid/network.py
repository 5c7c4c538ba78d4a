"""A small time-delay network in single precision, trained by Adam with decoupled weight decay.

Two layers process single frames, and can linearise how an image depends on the tongue's shape. Each later hidden layer
is residual, and takes a frame and one neighbour on each side. The output layer is linear.

docs/hmm.md compares these gradients and this optimiser with Keras.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numba import njit
from scipy.special import log_softmax

from bench.dsp.arrays import FloatArray

DILATIONS = (0, 0, 1, 2, 3, 4)  # frames to the neighbours, for each hidden layer
PEAK_LEARNING_RATE = 4e-3
WARM_UP_FRACTION = 0.05
WEIGHT_DECAY = 0.1
ADAM_BETA_1, ADAM_BETA_2 = np.float32(0.9), np.float32(0.99)


class Layer(NamedTuple):
    weights: FloatArray  # [inputs, outputs], or [3 inputs, outputs] with neighbours
    biases: FloatArray


def compute_log_posteriors(layers: list[Layer], frames: FloatArray) -> FloatArray:
    """Return the log posteriors [frames, classes] of `frames` [frames, inputs]."""
    posteriors: FloatArray = log_softmax(_run_forward_pass(layers, frames[:, None], None)[0][:, 0], axis=1)
    return posteriors


def initialise_layers(input_count: int, width: int, class_count: int, rng: np.random.Generator) -> list[Layer]:
    """Return layers with LeCun normal weights and zero biases."""
    shapes = [
        (input_count, width),
        *((3 * width if dilation else width, width) for dilation in DILATIONS[1:]),
        (width, class_count),
    ]
    return [
        Layer(rng.normal(0, shape[0] ** -0.5, shape).astype(np.float32), np.zeros(shape[1], np.float32))
        for shape in shapes
    ]


def fit_layers(
    layers: list[Layer],
    batches: Iterable[tuple[FloatArray, FloatArray]],
    step_count: int,
    dropout: float,
    rng: np.random.Generator,
) -> None:
    """Update `layers` in place with `step_count` `batches`, each the (inputs, targets) of `compute_gradients`."""
    parameters = [parameter.ravel() for layer in layers for parameter in layer]
    moments = [np.zeros((2, len(parameter)), np.float32) for parameter in parameters]
    for step, (inputs, targets) in zip(range(1, step_count + 1), batches, strict=False):
        shape = (len(DILATIONS), *inputs.shape[:2], len(layers[0].biases))
        is_retained = rng.integers(256, size=shape, dtype=np.uint8) >= round(256 * dropout)
        layer_gradients = compute_gradients(layers, inputs, targets, masks=is_retained * np.float32(1 / (1 - dropout)))
        rate = PEAK_LEARNING_RATE * min(
            step / (WARM_UP_FRACTION * step_count), (1 - step / step_count) / (1 - WARM_UP_FRACTION)
        )
        corrected_rate = rate * np.sqrt(1 - ADAM_BETA_2**step) / (1 - ADAM_BETA_1**step)
        flat_gradients = [parameter.ravel() for layer in layer_gradients for parameter in layer]
        for parameter, gradient, (mean, square) in zip(parameters, flat_gradients, moments, strict=True):
            _apply_adam_step(parameter, gradient, mean, square, corrected_rate, 1 - rate * WEIGHT_DECAY)


def compute_gradients(layers: list[Layer], inputs: FloatArray, targets: FloatArray, masks: FloatArray) -> list[Layer]:
    """Return the gradients of the mean cross-entropy with the probabilities `targets` [frames, sequences, classes].

    `inputs` are [frames, sequences, inputs]. The dropout `masks` [hidden layers, frames, sequences, width] multiply the
    hidden units, and are overwritten.
    """
    outputs, layer_inputs = _run_forward_pass(layers, inputs, masks)
    # The floor keeps denormal numbers, which are very slow, out of the products.
    error = np.exp(np.maximum(outputs - outputs.max(axis=2, keepdims=True), -20))
    error = (error / error.sum(axis=2, keepdims=True) - targets) / (len(inputs) * inputs.shape[1])
    layer_gradients = [_compute_layer_gradient(layer_inputs[-1], error)]
    error = _multiply_frames(error, layers[-1].weights.T)
    for depth, dilation in reversed(list(enumerate(DILATIONS))):
        gated_error = error * masks[depth]
        layer_gradients.append(_compute_layer_gradient(layer_inputs[depth], gated_error))
        if dilation:
            before, current, after = np.split(_multiply_frames(gated_error, layers[depth].weights.T), 3, axis=2)
            error += current
            error[:-dilation] += before[dilation:]
            error[dilation:] += after[:-dilation]
        elif depth:
            error = _multiply_frames(gated_error, layers[depth].weights.T)
    return layer_gradients[::-1]


def _run_forward_pass(
    layers: list[Layer], hidden: FloatArray, masks: FloatArray | None
) -> tuple[FloatArray, list[FloatArray]]:
    """Return the logits and each layer's input. Zero `masks` in place where the ReLU is inactive."""
    layer_inputs = []
    for depth, dilation in enumerate(DILATIONS):
        layer_inputs.append(_stack_neighbours(hidden, dilation) if dilation else hidden)
        units = _multiply_frames(layer_inputs[-1], layers[depth].weights)
        units += layers[depth].biases
        if masks is None:
            np.maximum(units, 0, out=units)
        else:
            masks[depth] *= units > 0
            units *= masks[depth]
        hidden = hidden + units if dilation else units
    return _multiply_frames(hidden, layers[-1].weights) + layers[-1].biases, [*layer_inputs, hidden]


def _stack_neighbours(hidden: FloatArray, dilation: int) -> FloatArray:
    width = hidden.shape[2]
    joined = np.zeros((*hidden.shape[:2], 3 * width), hidden.dtype)
    joined[dilation:, :, :width], joined[:-dilation, :, -width:] = hidden[:-dilation], hidden[dilation:]
    joined[:, :, width:-width] = hidden
    return joined


def _multiply_frames(values: FloatArray, matrix: FloatArray) -> FloatArray:
    """Return `values @ matrix` as a single matrix product; NumPy would compute one for each frame."""
    return (values.reshape(-1, len(matrix)) @ matrix).reshape(*values.shape[:2], matrix.shape[1])


def _compute_layer_gradient(layer_inputs: FloatArray, error: FloatArray) -> Layer:
    return Layer(
        layer_inputs.reshape(-1, layer_inputs.shape[2]).T @ error.reshape(-1, error.shape[2]), error.sum(axis=(0, 1))
    )


@njit("void(f4[::1], f4[::1], f4[::1], f4[::1], f4, f4)", cache=True, nogil=True, fastmath=True, error_model="numpy")
def _apply_adam_step(
    values: FloatArray, gradient: FloatArray, mean: FloatArray, square: FloatArray, rate: float, decay_factor: float
) -> None:
    one, epsilon = np.float32(1), np.float32(1e-16)  # without `epsilon`, an idle unit's moments would turn denormal
    for i in range(len(values)):
        mean[i] = ADAM_BETA_1 * mean[i] + (one - ADAM_BETA_1) * gradient[i] + epsilon
        square[i] = ADAM_BETA_2 * square[i] + (one - ADAM_BETA_2) * gradient[i] * gradient[i] + epsilon
        values[i] = decay_factor * values[i] - rate * mean[i] / np.sqrt(square[i])
