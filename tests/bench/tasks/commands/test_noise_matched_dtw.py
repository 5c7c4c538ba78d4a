from functools import cache

import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given
from hypothesis import strategies as st

from bench.tasks.commands.algorithms.noise_matched_dtw import dtw
from bench.tasks.commands.algorithms.noise_matched_dtw.features import FeatureFrames
from bench.tasks.commands.algorithms.noise_matched_dtw.recogniser import recognise_words

RATE = 16000
A, E, EE, OO = (750, 1200), (500, 1900), (280, 2400), (320, 800)
WORDS = [(A, EE), (EE, A), (OO, E, OO), (E, OO, A)]  # the first two differ only in order
OUT_OF_VOCABULARY_WORD = ((1500, 3200), (1000, 2800))


def synthesise_word(vowels, seed):
    """Return a harmonic source filtered by two gliding formants. `seed` determines the duration and the pitch."""
    rng = np.random.default_rng(seed)
    time = np.arange(int(rng.uniform(0.4, 0.55) * RATE)) / RATE
    harmonics = rng.uniform(115, 125) * np.arange(1, 30)[:, None]
    tracks = [np.interp(time, np.linspace(0, time[-1], len(vowels)), track) for track in np.transpose(vowels)]
    gains = sum(1 / (1 + ((harmonics - track) / 90) ** 2) for track in tracks)
    voice = (gains * np.sin(2 * np.pi * harmonics * time + rng.uniform(0, 7, harmonics.shape))).sum(axis=0)
    return add_noise(np.pad(0.1 * voice * np.sin(np.pi * time / time[-1]) ** 0.5, RATE // 10), 50, seed)


def add_noise(clip, snr, seed=0):
    noise = np.random.default_rng(seed).standard_normal(len(clip))
    return (clip + noise * clip.std() * 10 ** (-snr / 20)).astype(np.float32)


@cache
def build_enrolment(takes=2):
    return [[synthesise_word(word, 10 * index + take) for take in range(takes)] for index, word in enumerate(WORDS)]


@cache
def build_test_clips():
    return [synthesise_word(word, 100 + index) for index, word in enumerate(WORDS)]


def assert_all_recognised(distances, rejection_scores):
    assert distances.argmin(axis=1).tolist() == list(range(len(WORDS)))
    assert (rejection_scores < 1).all()


def generate_random_frames(rng, lengths):
    vectors = rng.standard_normal((sum(lengths), 3)).astype(np.float32)
    weights = rng.uniform(0.001, 1, sum(lengths)).astype(np.float32)
    return FeatureFrames(vectors / np.linalg.norm(vectors, axis=1, keepdims=True), weights, np.cumsum([0, *lengths]))


def enumerate_paths(rows, columns):
    """Yield all paths that start in the first row or column and end in the last row or column."""
    partial_paths = [[(r, c)] for r in range(rows) for c in range(columns) if r == 0 or c == 0]
    while partial_paths:
        path = partial_paths.pop()
        r, c = path[-1]
        if r == rows - 1 or c == columns - 1:
            yield path
        partial_paths += [
            [*path, (i, j)] for i, j in [(r + 1, c), (r, c + 1), (r + 1, c + 1)] if i < rows and j < columns
        ]


def compute_path_cost(path, first, second):
    """Return the weighted mean of each frame's cost, at the first step of `path` that includes it."""
    row_costs, column_costs = {}, {}
    for r, c in path:
        cost = np.sqrt(1.0001 - first.vectors[r] @ second.vectors[c]) + dtw.STEP_PENALTY * (
            r in row_costs or c in column_costs
        )
        row_costs.setdefault(r, cost)
        column_costs.setdefault(c, cost)
    costs = [row_costs.get(r, dtw.SKIP_COST) for r in range(len(first.weights))]
    costs += [column_costs.get(c, dtw.SKIP_COST) for c in range(len(second.weights))]
    return np.average(costs, weights=[*first.weights, *second.weights])


@given(st.lists(st.integers(1, 4), min_size=1, max_size=3), st.integers(1, 5), st.integers(0, 2**32))
def test_dtw_matches_exhaustive_search(lengths, length, seed):
    rng = np.random.default_rng(seed)
    templates, test = generate_random_frames(rng, lengths), generate_random_frames(rng, [length])
    for index, actual in enumerate(dtw.compute_distances(templates, test)):
        template = templates.get_utterance(index)
        min_cost = min(compute_path_cost(path, template, test) for path in enumerate_paths(lengths[index], length))
        assert actual == pytest.approx(min_cost, abs=1e-4)
        path = zip(*dtw.align_frames(template, test), strict=True)
        assert compute_path_cost(path, template, test) == pytest.approx(min_cost, abs=1e-4)


@pytest.mark.parametrize("takes", [1, 2, 5])
def test_recogniser_accepts_any_take_count(takes):
    assert_all_recognised(*recognise_words(build_enrolment(takes), build_test_clips(), RATE))


def test_take_count_may_differ_between_words():
    assert_all_recognised(
        *recognise_words([takes[: n + 1] for n, takes in enumerate(build_enrolment(5))], build_test_clips(), RATE)
    )


@pytest.mark.parametrize("words", [1, 4])
@pytest.mark.parametrize("takes", [1, 2])
def test_recogniser_rejects_unenrolled_word_for_any_vocabulary_size(words, takes):
    distances, rejection_scores = recognise_words(
        build_enrolment(takes)[:words], [build_test_clips()[0], synthesise_word(OUT_OF_VOCABULARY_WORD, 0)], RATE
    )
    assert distances.shape == (2, words)
    assert rejection_scores[0] < 1 < rejection_scores[1]


def test_word_enrolled_twice_is_rejected_as_ambiguous():
    _, rejection_scores = recognise_words([*build_enrolment(), build_enrolment()[0]], build_test_clips()[:2], RATE)
    assert rejection_scores[1] < 1 < rejection_scores[0]


@pytest.mark.parametrize("gain", [1e-20, 1e-3, 32768])
def test_result_is_gain_invariant(gain):
    scaled = recognise_words(
        [[a * gain, b] for a, b in build_enrolment()], [clip * gain for clip in build_test_clips()], RATE
    )
    for actual, expected in zip(scaled, recognise_words(build_enrolment(), build_test_clips(), RATE), strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-3)


def test_clips_are_scored_independently():
    distances, rejection_scores = recognise_words(
        build_enrolment(), [add_noise(build_test_clips()[0], 0), build_test_clips()[1]], RATE
    )
    isolated = recognise_words(build_enrolment(), [build_test_clips()[1]], RATE)
    np.testing.assert_array_equal(distances[1:], isolated[0])
    np.testing.assert_array_equal(rejection_scores[1:], isolated[1])


def test_result_is_invariant_to_zero_padding():
    padded, _ = recognise_words(build_enrolment(), [np.pad(clip, (777, RATE)) for clip in build_test_clips()], RATE)
    np.testing.assert_allclose(padded, recognise_words(build_enrolment(), build_test_clips(), RATE)[0], atol=1e-5)


def test_words_are_detected_in_long_noise_after_click():
    clips = [np.pad(clip, RATE) for clip in build_test_clips()]
    for clip in clips:
        clip[RATE // 4] = 1
    assert_all_recognised(*recognise_words(build_enrolment(), [add_noise(clip, 10) for clip in clips], RATE))


@pytest.mark.parametrize("rate", [8000, 11025, 44100, 48000])
def test_recogniser_supports_other_sample_rates(rate):
    takes = [[soxr.resample(take, RATE, rate) for take in word] for word in build_enrolment()]
    assert_all_recognised(
        *recognise_words(takes, [soxr.resample(clip, RATE, rate) for clip in build_test_clips()], rate)
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rate", [8000, 48000])
@pytest.mark.parametrize("silent_takes", [False, True])
def test_silence_noise_and_tiny_clips_are_rejected(rate, silent_takes):
    words = [[soxr.resample(take, RATE, rate) for take in word] for word in build_enrolment()]
    clips = [np.zeros(size, np.float32) for size in (0, 1, rate)] + [np.ones(rate, np.float32)]
    clips += [words[0][0][rate // 4 :][:size] for size in (1, 2, rate // 100, rate // 12)]
    clips.append(np.random.default_rng(0).standard_normal(rate).astype(np.float32))
    distances, rejection_scores = recognise_words([clips[:3]] if silent_takes else words, clips, rate)
    assert np.isfinite(distances).all() and np.isfinite(rejection_scores).all()
    assert (rejection_scores > 1).all()


def test_silent_take_does_not_corrupt_templates():
    words = [[takes[0], np.zeros(RATE, np.float32)] for takes in build_enrolment()]
    assert_all_recognised(*recognise_words(words, build_test_clips(), RATE))


def test_word_without_takes_raises_value_error():
    with pytest.raises(ValueError, match=r"\[2, 0\]"):
        recognise_words([build_enrolment()[0], []], build_test_clips(), RATE)


@pytest.mark.parametrize(("snr", "min_accuracy"), [(100, 0.97), (10, 0.9)])
def test_accuracy_on_real_digits_of_one_talker(shared, snr, min_accuracy):
    def read_take(digit, take):
        return soundfile.read(shared / f"data/audio/fsdd/recordings/{digit}_jackson_{take}.wav", dtype="float32")[0]

    clips = [add_noise(read_take(digit, take), snr, take) for digit in range(10) for take in range(2, 12)]
    distances, _ = recognise_words([[read_take(digit, 0), read_take(digit, 1)] for digit in range(10)], clips, 8000)
    assert np.mean(distances.argmin(axis=1) == np.repeat(range(10), 10)) >= min_accuracy
