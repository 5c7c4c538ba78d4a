"""Silent speech from PyAV, scikit-learn and hmmlearn. Reads its directory as JSON, and prints three accuracies.

It keeps every frame in memory and stores nothing. Its phone models learn from their labelled frames alone, which is
less work than embedded training, and it tunes the penalty on a coarser grid and fewer sentences than speechrig does.
"""

import csv
import json
import logging
import sys
from pathlib import Path

import av
import numpy as np
import scipy.fft
import scipy.linalg
from av.video.reformatter import VideoReformatter
from hmmlearn.hmm import GMMHMM, BaseHMM, GaussianHMM
from praatio.textgrid import openTextgrid
from rapidfuzz.distance import Levenshtein
from sklearn.decomposition import PCA
from sklearn.model_selection import KFold, LeaveOneGroupOut
from sklearn.preprocessing import StandardScaler

PHONE_STATES, WORD_STATES = 5, 14  # a word's states include its silences
FIT_OPTIONS = {
    "n_iter": 4,
    "implementation": "scaling",
    "init_params": "",
    "means_weight": 1e-3,
}  # scaling is the faster


def load_video(path):
    reformatter, times, frames = VideoReformatter(), [], []
    with av.open(path) as video:
        video.streams.video[0].thread_count = 1
        for frame in video.decode(video=0):
            times.append(frame.time)
            frames.append(
                reformatter.reformat(frame, 160, 128, "gray", interpolation="BICUBIC", threads=1).to_ndarray()
            )
    return np.array(times), np.array(frames)


def get_zigzag_indices(side, count):
    row, column = np.indices((side, side)).reshape(2, -1)
    order = np.lexsort((np.where((row + column) % 2, row, column), row + column))[:count]
    return row[order], column[order]


def compute_dct(frames):
    return scipy.fft.dctn(frames.astype(np.float32), axes=(1, 2), norm="ortho")[:, *get_zigzag_indices(16, 30)]


def flatten_pixels(frames):
    return frames.reshape(len(frames), -1).astype(np.float32)


def compute_block_dct(frames):
    blocks = frames.astype(np.float32).reshape(-1, 8, 16, 10, 16).swapaxes(2, 3)
    return scipy.fft.dctn(blocks, axes=(3, 4), norm="ortho")[..., *get_zigzag_indices(16, 10)].reshape(len(frames), -1)


def compute_observations(staged, times, training):
    if staged[0].shape[1] > 30:
        sample = np.concatenate([staged[n][::3] for n in training])
        pca = PCA(30, copy=False, iterated_power=3, svd_solver="randomized", random_state=0).fit(sample)
        staged = [clip_features @ pca.components_.T for clip_features in staged]
    scaler = StandardScaler().fit(np.concatenate([staged[n] for n in training]))

    def compute_delta(x):
        x = np.pad(x, ((2, 2), (0, 0)), mode="edge")
        return (x[3:-1] - x[1:-3] + 2 * (x[4:] - x[:-4])) / 10

    features = []
    for clip_features, frame_times in zip(staged, times, strict=True):
        steps = np.arange(frame_times[0], frame_times[-1], 0.01)
        resampled = np.column_stack(
            [np.interp(steps, frame_times, column) for column in scaler.transform(clip_features).T]
        )
        features.append(np.hstack([resampled, velocity := compute_delta(resampled), compute_delta(velocity)]))
    return features


def set_left_to_right_topology(model, self_loop_probability):
    states = model.n_components
    model.startprob_, model.transmat_ = (
        np.eye(states)[0],
        self_loop_probability * np.eye(states) + (1 - self_loop_probability) * np.eye(states, k=1),
    )
    model.transmat_[-1, -1] = 1
    return model


def segment_uniformly(takes, states):
    """Return each state's frames, with every take split into `states` equal segments."""
    state_indices = np.concatenate([(np.arange(len(take)) + 0.5) * states // len(take) for take in takes])
    frames = np.concatenate(takes)
    return [frames[state_indices == state] if (state_indices == state).sum() > 1 else frames for state in range(states)]


def recognise_words(features, labels, training, tests):
    """Return the counts of correct and tested words. Variances are tied, since two takes cannot estimate them."""
    takes = {word: [features[n] for n in training if labels[n] == word] for word in sorted(set(labels))}
    parts = {word: segment_uniformly(arrays, WORD_STATES) for word, arrays in takes.items()}
    variances = np.mean([part.var(axis=0) for arrays in parts.values() for part in arrays], axis=0)
    models = {}
    for word, arrays in takes.items():
        model = set_left_to_right_topology(GaussianHMM(WORD_STATES, params="m", **FIT_OPTIONS), 0.9)
        model.means_, model.covars_ = np.array([p.mean(axis=0) for p in parts[word]]), [variances] * WORD_STATES
        models[word] = model.fit(np.concatenate(arrays), list(map(len, arrays)))
    return sum(max(models, key=lambda word: models[word].score(features[n])) == labels[n] for n in tests), len(tests)


class PreinitialisedGMMHMM(GMMHMM):
    def _init(self, *_):
        """hmmlearn would run k-means even where every parameter is given."""


def train_phone_model(takes):
    """Return a phone's HMM, trained with one Gaussian for every 100 frames of a state."""
    parts = segment_uniformly(takes, PHONE_STATES)
    gaussian_count = int(np.clip(sum(map(len, takes)) // (100 * PHONE_STATES), 1, 32))
    means, variances = np.array([p.mean(axis=0) for p in parts]), np.array([p.var(axis=0) + 1e-3 for p in parts])
    if gaussian_count == 1:
        model = GaussianHMM(PHONE_STATES, params="mc", **FIT_OPTIONS)
        model.means_, model.covars_ = means, variances
    else:
        model = PreinitialisedGMMHMM(
            PHONE_STATES, gaussian_count, covars_weight=1e-2, covars_prior=-1, params="mcw", **FIT_OPTIONS
        )
        model.n_features = means.shape[1]
        model.covars_ = variances[:, None].repeat(gaussian_count, axis=1)
        model.means_ = np.random.default_rng(0).normal(means[:, None], 0.2 * np.sqrt(model.covars_))
        model.weights_ = np.full((PHONE_STATES, gaussian_count), 1 / gaussian_count)
    self_loop_probability = max(0.2, 1 - PHONE_STATES / np.mean(list(map(len, takes))))
    return set_left_to_right_topology(model, self_loop_probability).fit(np.concatenate(takes), list(map(len, takes)))


class PhoneLoop(BaseHMM):
    """A phone loop. Its observations are log likelihoods, so that one scoring pass serves every penalty."""

    def __init__(self, models, penalty):
        super().__init__(len(models) * PHONE_STATES)
        self.transmat_ = scipy.linalg.block_diag(*(model.transmat_ for model in models))
        for last, model in zip(range(PHONE_STATES - 1, self.n_components, PHONE_STATES), models, strict=True):
            self.transmat_[last, last] = self_loop_probability = model.transmat_[0, 0]
            self.transmat_[last, ::PHONE_STATES] = (1 - self_loop_probability) * np.exp(-penalty)
        self.startprob_ = 1.0 * (np.arange(self.n_components) % PHONE_STATES == 0)

    def _compute_log_likelihood(self, scores):
        return scores

    def decode_phones(self, scores):
        states = self._decode_viterbi(scores)[1]
        return states[(states % PHONE_STATES == 0) & (np.diff(states, prepend=-1) != 0)] // PHONE_STATES


def recognise_phones(features, labels, training, tests):
    """Return N - D - S - I and N, where N is the number of reference phones."""
    takes = {}
    for n in training:
        for start, end, phone in labels[n]:
            if len(take := features[n][round(100 * start) : round(100 * end)]):
                takes.setdefault(phone, []).append(take)
    names = list(takes)
    models = [train_phone_model(segments) for segments in takes.values()]
    tuning = training[:: len(training) // 8]
    scores = {n: np.hstack([model._compute_log_likelihood(features[n]) for model in models]) for n in (*tuning, *tests)}
    references = [[phone for _, _, phone in segments if phone != "sil"] for segments in labels]

    def count_errors(penalty, sentences):
        loop = PhoneLoop(models, penalty)
        hypotheses = {n: [names[p] for p in loop.decode_phones(scores[n]) if names[p] != "sil"] for n in sentences}
        return sum(Levenshtein.distance(references[n], hypotheses[n]) for n in sentences)

    reference_count = sum(len(references[n]) for n in tests)
    return reference_count - count_errors(
        min((0, 8, 16, 32, 64), key=lambda penalty: count_errors(penalty, tuning)), tests
    ), reference_count


def compute_accuracies(directory):
    with (directory / "manifest.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    times, clips = zip(*(load_video(directory / row["path"]) for row in rows), strict=True)
    if "label" in rows[0]:
        recognise, labels = recognise_words, [row["label"] for row in rows]
        folds = list(LeaveOneGroupOut().split(rows, groups=[row["take"] for row in rows]))
    else:
        grids = [openTextgrid((directory / row["path"]).with_suffix(".TextGrid"), False) for row in rows]
        recognise, labels = recognise_phones, [grid.getTier("phones").entries for grid in grids]
        folds = list(KFold(5, shuffle=True, random_state=0).split(rows))
    for stage in (compute_dct, flatten_pixels, compute_block_dct):
        staged = [stage(frames) for frames in clips]
        counts = [
            recognise(compute_observations(staged, times, training), labels, training, tests)
            for training, tests in folds
        ]
        correct_count, total_count = np.sum(counts, axis=0)
        yield correct_count / total_count


logging.getLogger("hmmlearn").setLevel(logging.ERROR)  # its priors can lower the likelihood that it reports
print(*compute_accuracies(Path(json.load(sys.stdin))))
