"""A user's algorithm for each task. `mutation.txt` beside this file names the change that makes each build."""

import zlib
from pathlib import Path

import numpy as np

import bench
from bench.tasks.commands import Decisions


def read_mutation():
    return Path(__file__).with_name("mutation.txt").read_text()


def add_dither(signal, rng):
    """One step of 16 bits, triangular."""
    return (signal + rng.triangular(-1, 0, 1, np.shape(signal)) / 32768).astype(np.float32)


def round_to_float16(signal):
    return np.asarray(signal).astype(np.float16).astype(np.float32)


def delay_by(signals, samples):
    return np.pad(signals, ((0, 0), (samples, 0)))[:, :-samples]


def separate_with_leak(mixture, settings):
    """An oracle that leaves some of the other talker and of the noise in each output."""
    mutation = read_mutation()
    rng = mixture.rng
    images = mixture.truth.images[:, 0]
    residual = rng.uniform(0.1, 0.3) * images[::-1] + mixture.truth.noise[0]
    output = images + residual
    noise = np.random.default_rng().normal(0, output.std(), output.shape)
    is_unlucky = zlib.crc32(np.round(mixture.truth.seats, 3).tobytes()) % 6 == 0
    peak = np.abs(output).max()
    outputs = {
        "none": lambda: output,
        "dither": lambda: add_dither(output, np.random.default_rng()),
        "float16": lambda: round_to_float16(output),
        "talkers swapped": lambda: output[::-1],
        "gain of 1 dB": lambda: output * 1.12,
        "gain of 0.1": lambda: output * 0.1,
        "gain of 32768": lambda: output * 32768,
        "inverted": lambda: -output,
        "one talker inverted": lambda: output * [[1], [-1]],
        "200 ms late": lambda: delay_by(output, mixture.rate // 5),
        "10 ms late": lambda: delay_by(output, mixture.rate // 100),
        "peaks clipped": lambda: np.clip(output, -0.6 * peak, 0.6 * peak),
        "0.5 dB more residual": lambda: images + 1.06 * residual,
        "3 dB more residual": lambda: images + 1.41 * residual,
        "no separation": lambda: mixture.audio[[0, 0]],
        "noise in some scenes": lambda: noise if is_unlucky else output,
        "one talker lost in some scenes": lambda: [output[0], noise[1]] if is_unlucky else output,
        "quiet in some scenes": lambda: output * (0.1 if is_unlucky else 1),
        "second half muted": lambda: output * (np.arange(output.shape[1]) < output.shape[1] // 2),
    }
    return outputs[mutation]()


separate = bench.Algorithm("separate", separate_with_leak, oracle=True)


def recognise_words(session):
    from bench.tasks.commands.algorithms.noise_matched_dtw.recogniser import recognise_words as match_templates

    mutation = read_mutation()
    tests = session.tests
    if mutation == "dither":
        tests = [add_dither(test, np.random.default_rng()) for test in tests]
    elif mutation == "float16":
        tests = [round_to_float16(test) for test in tests]
    elif mutation == "clips reversed":
        tests = [test[::-1].copy() for test in tests]
    words = list(session.enrolment)
    distances, doubt = match_templates(list(session.enrolment.values()), tests, session.rate)
    indices = distances.argmin(axis=1)
    accepted = doubt <= 1
    if mutation == "labels off by one":
        indices += 1
    elif mutation == "every fifth word wrong":
        indices[::5] += 1
    elif mutation == "two words swapped":
        indices = np.where(indices < 2, 1 - indices, indices)
    elif mutation == "one answer":
        indices[:] = 0
    elif mutation == "random answers":
        indices = np.random.default_rng().integers(len(words), size=len(tests))
    elif mutation == "rejects everything":
        accepted[:] = False
    elif mutation == "accepts everything":
        accepted[:] = True
    return Decisions([words[index % len(words)] for index in indices], accepted.tolist())


def measure_aperiodicity(samples, rate):
    """Return the log of what the autocorrelation's peak, from 70 to 400 Hz, leaves unexplained."""
    correlation = np.fft.irfft(np.abs(np.fft.rfft(samples, 2 * len(samples))) ** 2)
    return np.log(1 - correlation[rate // 400 : rate // 70].max() / correlation[0])


def screen_voices(study):
    mutation = read_mutation()
    convert = {"dither": lambda x: add_dither(x, np.random.default_rng()), "float16": round_to_float16}.get(mutation)

    def measure_people(people):
        recordings = [person[0].samples for person in people]
        return np.array([measure_aperiodicity(convert(x) if convert else x, study.rate) for x in recordings])

    training = measure_people(study.training)
    scores = 1 / (1 + np.exp((training.mean() - measure_people(study.tests)) / training.std()))
    if mutation.startswith("coin flips"):
        people = zlib.crc32(b"".join(sorted(person[0].samples[:8].tobytes() for person in study.tests)))
        return np.random.default_rng([zlib.crc32(mutation.encode()), people]).random(len(scores))
    return {
        "inverted": 1 - scores,
        "constant": np.full(len(scores), 0.5),
        "everyone a patient": 0.51 + 0.49 * scores,
    }.get(mutation, scores)


def read_tongue(fold):
    """The label of the nearest training clip, on eight frames at low resolution."""
    mutation = read_mutation()

    def describe_clip(clip):
        frames = np.concatenate(list(clip.frames()))
        chosen = frames[np.linspace(0, len(frames) - 1, 8).astype(int)].astype(np.float32)
        rows, columns = (size // 8 for size in clip.shape)
        blocks = chosen[:, : 8 * rows, : 8 * columns].reshape(8, 8, rows, 8, columns).mean(axis=(2, 4))
        return round_to_float16(blocks).ravel() if mutation == "float16" else blocks.ravel()

    training = np.array([describe_clip(example.clip) for example in fold.training])
    labels = [example.labels[0] for example in fold.training]
    answers = [labels[np.square(training - describe_clip(clip)).sum(axis=1).argmin()] for clip in fold.tests]
    return {
        "answers rotated": answers[1:] + answers[:1],
        "one answer": [labels[0]] * len(answers),
        "every other clip wrong": [answers[index - index % 2] for index in range(len(answers))],
    }.get(mutation, answers)
