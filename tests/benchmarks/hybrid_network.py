"""The hybrid recogniser's training against the same network in Keras, in processor time on one thread.

The size is that of a fold of `silent-speech-n.yaml`. Each implementation runs in a new process, as in a worker. Every
step costs the same, so a fold's time is the start-up time plus its step count times the mean of `TIMED_STEPS` steps.
"""

import json
import os
import subprocess
import sys
import time
from functools import partial
from itertools import islice

import numpy as np

from bench.runner.pool import REUSED_MEMORY
from tests.benchmarks.timing import Measurement, compute_speedup

TRAINING_FRAMES = 46_500  # 75 sentences of 6.2 s
INPUT_COUNT = 48
CLASS_COUNT = 120  # 40 phones of 3 states
TIMED_STEPS = 200


def prepare_numpy_training(layers, step_count, dropout):
    """Return a function that trains `layers` on a list of batches, and one that returns log posteriors."""
    from bench.tasks.silent_speech.hybrid import network

    def train_network(batches):
        network.fit_layers(layers, batches, step_count=step_count, dropout=dropout, rng=np.random.default_rng(0))

    return train_network, partial(network.compute_log_posteriors, layers)


def prepare_keras_training(layers, step_count, dropout, use_xla):
    """Return the same two functions for a Keras copy of `layers`, with a traced step and no `Model.fit` overhead."""
    import keras
    import tensorflow as tf

    from bench.tasks.silent_speech.hybrid import network

    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)

    def apply_dense(layer, inputs, activation=None):
        dense = keras.layers.Dense(len(layer.biases), activation)
        outputs = dense(inputs)
        dense.set_weights(layer)
        return outputs

    def stack_neighbours(hidden, dilation):
        """Time is the first axis, as in the batches."""
        padded = tf.pad(hidden, ((dilation, dilation), (0, 0), (0, 0)))
        return tf.concat([padded[: -2 * dilation], hidden, padded[2 * dilation :]], axis=2)

    hidden = inputs = keras.Input((None, INPUT_COUNT))
    for layer, dilation in zip(layers, network.DILATIONS, strict=False):
        context = hidden
        if dilation:
            context = keras.layers.Lambda(partial(stack_neighbours, dilation=dilation))(hidden)
        units = keras.layers.Dropout(dropout)(apply_dense(layer, context, "relu"))
        hidden = hidden + units if dilation else units
    model = keras.Model(inputs, apply_dense(layers[-1], hidden))

    def get_learning_rate():
        fraction = tf.cast(optimiser.iterations + 1, tf.float32) / step_count
        warm_up = network.WARM_UP_FRACTION
        return network.PEAK_LEARNING_RATE * tf.minimum(fraction / warm_up, (1 - fraction) / (1 - warm_up))

    optimiser = keras.optimizers.AdamW(
        get_learning_rate,
        weight_decay=network.WEIGHT_DECAY,
        beta_1=float(network.ADAM_BETA_1),
        beta_2=float(network.ADAM_BETA_2),
    )
    optimiser.build(model.trainable_variables)

    @tf.function(autograph=False, jit_compile=use_xla)
    def run_step(batch_inputs, targets):
        with tf.GradientTape() as tape:
            logits = model(batch_inputs, training=True)
            loss = tf.reduce_mean(keras.losses.categorical_crossentropy(targets, logits, from_logits=True))
        optimiser.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)

    def train_network(batches):
        for batch in batches:
            run_step(*batch)

    return train_network, lambda frames: tf.nn.log_softmax(model(frames[:, None]))[:, 0].numpy()


IMPLEMENTATIONS = {
    "numpy": prepare_numpy_training,
    "keras": partial(prepare_keras_training, use_xla=False),
    "keras-xla": partial(prepare_keras_training, use_xla=True),
}


def time_implementation(name):
    """Return processor seconds for start-up, a step and a fold, and the loss before and after the timed steps."""
    # Only the NumPy implementation is charged for this import, which loads Numba and the Adam kernel.
    started = time.process_time()
    from bench.tasks.silent_speech.hybrid import network

    import_seconds = time.process_time() - started if name == "numpy" else 0
    from bench.tasks.silent_speech.hybrid.batches import generate_batches
    from bench.tasks.silent_speech.hybrid.recogniser import DROPOUT, plan_training

    rng = np.random.default_rng(0)
    plan = plan_training(TRAINING_FRAMES)
    states = rng.integers(CLASS_COUNT, size=TRAINING_FRAMES // 4).repeat(4)
    frames = rng.normal(rng.normal(size=(CLASS_COUNT, INPUT_COUNT))[states]).astype(np.float32)
    projections = [np.eye(INPUT_COUNT, dtype=np.float32)]
    batch_iterator = generate_batches(
        [frames], [states], class_count=CLASS_COUNT, projections=projections, strength=plan.strength, rng=rng
    )
    batches = list(islice(batch_iterator, 1 + TIMED_STEPS))
    layers = network.initialise_layers(INPUT_COUNT, width=plan.width, class_count=CLASS_COUNT, rng=rng)

    def compute_loss():
        return float(-compute_log_posteriors(frames[:2000:2])[np.arange(1000), states[:2000:2]].mean())

    started = time.process_time()
    train_network, compute_log_posteriors = IMPLEMENTATIONS[name](layers, plan.step_count, DROPOUT * plan.strength)
    start_up_seconds = import_seconds + time.process_time() - started
    initial_loss = compute_loss()

    started = time.process_time()
    train_network(batches[:1])  # traces and compiles
    warmed = time.process_time()
    train_network(batches[1:])
    step_seconds = (time.process_time() - warmed) / TIMED_STEPS
    start_up_seconds += warmed - started
    return {
        "start_up": start_up_seconds,
        "step": step_seconds,
        "fold": start_up_seconds + plan.network_count * plan.step_count * step_seconds,
        "losses": [initial_loss, compute_loss()],
    }


def run_in_subprocess(name):
    environment = REUSED_MEMORY | dict(os.environ) | {"KERAS_BACKEND": "tensorflow", "CUDA_VISIBLE_DEVICES": ""}
    process = subprocess.run([sys.executable, "-m", __name__, name], env=environment, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr[-2000:]
    return json.loads(process.stdout.splitlines()[-1])


def run_benchmarks():
    ours = run_in_subprocess("numpy")
    yield Measurement("hybrid network, start-up", ours["start_up"], "s")
    for name, label in (("keras", "Keras"), ("keras-xla", "Keras with XLA")):
        baseline = run_in_subprocess(name)
        # The initial weights are the same. The dropout masks are not, so the trained losses agree only roughly.
        assert np.allclose(baseline["losses"], ours["losses"], rtol=(1e-4, 0.2)), (baseline, ours)
        yield Measurement(f"{label}, import and tracing", baseline["start_up"], "s")
        yield compute_speedup(f"a warm training step against {label}", ours["step"], baseline["step"], 0)
        yield compute_speedup(f"training a fold in a new worker against {label}", ours["fold"], baseline["fold"], 0)


if __name__ == "__main__":
    print(json.dumps(time_implementation(sys.argv[1])))
