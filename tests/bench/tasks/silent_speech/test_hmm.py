from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench.tasks.silent_speech.edit_errors import align_labels
from bench.tasks.silent_speech.hmm import graphs
from bench.tasks.silent_speech.hmm.bands import build_initial_band
from bench.tasks.silent_speech.hmm.decoding import align_example, decode, decode_word, fit_bigram, tune_penalty
from bench.tasks.silent_speech.hmm.emissions import compute_log_likelihoods
from bench.tasks.silent_speech.hmm.expectation import Statistics, accumulate_statistics
from bench.tasks.silent_speech.hmm.model import Example
from bench.tasks.silent_speech.hmm.phone_loop import build_phone_loop, find_best_phones
from bench.tasks.silent_speech.hmm.training import reestimate_model, train_model
from tests.bench.tasks.silent_speech.hmmlearn_baseline import (
    build_random_model,
    build_transition_matrix,
    convert_to_hmmlearn,
)

seeds = st.integers(0, 2**32 - 1)
sizes = st.lists(st.integers(1, 3), min_size=1, max_size=3)
CENTRES = np.random.default_rng(0).normal(0, 2, (8, 6))


def run_e_step(model, examples):
    statistics = Statistics.create_empty(model)
    for example in examples:
        band = build_initial_band(example, model.topology.sizes, None)
        accumulate_statistics(
            statistics, model, example.features, graphs.build_chain(model.topology, example.phones), band
        )
    return statistics


def generate_sentences(rng, count, noise=1.0, min_frames=4):
    """Yield examples of the phones 0 to 5, with no phone twice in succession."""
    for _ in range(count):
        phones, lengths = rng.integers(1, 6, 12).cumsum() % 6, rng.integers(min_frames, 12, 12)
        features = rng.normal(CENTRES[phones.repeat(lengths)], noise).astype(np.float32)
        yield Example(features, phones, lengths.cumsum() - lengths)


@pytest.mark.parametrize("phones", [[1], [0, 2, 1, 0]])
def test_likelihoods_paths_and_posteriors_agree_with_hmmlearn(phones):
    rng = np.random.default_rng(1)
    model = build_random_model(rng, [3, 5, 1, 1], 3, 4)
    example = Example(rng.normal(size=(40, 4)).astype(np.float32), np.array(phones))
    # hmmlearn may end anywhere. A last frame that only one more state can explain makes it leave the last phone.
    model.means[-3:] += 30
    end = model.means[-1:]
    states, matrix = build_transition_matrix(model.topology, phones)
    baseline = convert_to_hmmlearn(model, [*states, 9], matrix)
    frames, last = np.vstack([example.features, end]), baseline._compute_log_likelihood(end)[0, -1]

    scores = compute_log_likelihoods(model, example.features)[:, states]
    np.testing.assert_allclose(scores, baseline._compute_log_likelihood(example.features)[:, :-1], atol=1e-4)
    statistics = run_e_step(model, [example])
    assert statistics.log_likelihood == pytest.approx(baseline.score(frames) - last, abs=1e-3)
    occupancy = np.bincount(states, baseline.predict_proba(frames).sum(axis=0)[:-1], 10)
    np.testing.assert_allclose(statistics.sums[:, -1].reshape(10, 3).sum(axis=1), occupancy, atol=1e-3)
    np.testing.assert_allclose(statistics.transition_counts.sum(axis=1), occupancy, atol=1e-3)
    score, nodes = baseline.decode(frames)
    path = align_example(model, example)
    assert (path.score, list(path.states)) == (pytest.approx(score - last, abs=1e-3), [states[n] for n in nodes[:-1]])


@given(seeds, sizes, st.integers(1, 3), st.booleans())
def test_em_likelihood_is_non_decreasing(seed, sizes, gaussians, tied):
    rng = np.random.default_rng(seed)
    model = build_random_model(rng, sizes, gaussians, 2)
    model = replace(model, variances=np.ones_like(model.variances))
    examples = [Example(rng.normal(size=(25, 2)), rng.integers(0, len(sizes), 3)) for _ in range(3)]
    totals = []
    for _ in range(6):
        statistics = run_e_step(model, examples)
        totals.append(statistics.log_likelihood)
        model = reestimate_model(model, statistics, np.full(2, 0.05), tied)
    assert np.diff(totals).min() > -5e-3  # rounding, and the floor under unused transitions
    assert totals[-1] > totals[0]


@given(seeds, sizes, st.integers(1, 5), st.floats(-3, 3), st.booleans())
def test_viterbi_equals_brute_force(seed, sizes, frames, penalty, use_bigram):
    rng = np.random.default_rng(seed)
    topology = build_random_model(rng, sizes, 1, 1).topology
    edges, log_transitions = topology.edges, topology.log_transitions
    scores = rng.normal(0, 2, (frames, sum(sizes))).astype(np.float32).astype(float)
    bigram = np.log(rng.dirichlet(np.ones(len(sizes) + 1), len(sizes) + 1)) * use_bigram

    def enter_phones(t, before, total, segments):
        for phone in range(len(sizes)):
            yield from extend_paths(
                t, edges[phone], total + 2 * bigram[before, phone] - penalty, [*segments, (phone, t)]
            )

    def extend_paths(t, state, total, segments):
        total, phone = total + scores[t, state], segments[-1][0]
        last = state == edges[phone + 1] - 1
        if t + 1 < frames:
            for later in range(state, edges[phone + 1]):
                yield from extend_paths(t + 1, later, total + log_transitions[state, later - state], segments)
            if last:
                yield from enter_phones(t + 1, phone, total + log_transitions[state, 1], segments)
        elif last:
            yield total + log_transitions[state, 1] + 2 * bigram[phone, -1], segments

    paths = list(enter_phones(0, -1, 0, [])) or [(-np.inf, [])]
    best = max(total for total, _ in paths)
    phones, starts = find_best_phones(build_phone_loop(topology, penalty, bigram if use_bigram else None, 2), scores)
    assert list(zip(phones, starts, strict=True)) in [decoded for total, decoded in paths if total >= best - 1e-4]


def test_long_recording_loses_no_precision():
    topology = build_random_model(np.random.default_rng(0), [1, 1], 1, 1).topology
    topology.log_transitions[:] = -1
    true_phones = np.arange(60_000) // 10 % 2
    phones, starts = find_best_phones(build_phone_loop(topology, 0.5), 0.2 * np.eye(2)[true_phones] - 1000)
    assert np.array_equal(starts, np.arange(0, 60_000, 10)) and np.array_equal(phones, true_phones[::10])


@pytest.mark.parametrize("timed", [True, False])
def test_training_learns_phones_and_times(timed):
    *examples, test = generate_sentences(np.random.default_rng(2), 31)
    examples = [example if timed else example._replace(starts=None) for example in examples]
    model = train_model(examples, 8)
    decoded = decode(model, test.features, tune_penalty(model, examples).penalty)
    assert [segment.phone for segment in decoded] == list(test.phones)
    assert np.abs([segment.first for segment in decoded] - test.starts).mean() < 0.5
    assert {phone for phone, _, _ in decode(model, CENTRES[6:].repeat(9, axis=0), -50)} <= set(range(6))
    np.testing.assert_array_equal(train_model(examples, 8).means, model.means)


def test_band_containing_path_does_not_change_results():
    examples = list(generate_sentences(np.random.default_rng(3), 10))
    model = train_model(examples, 6)
    untimed = [example._replace(starts=None) for example in examples]
    np.testing.assert_allclose(run_e_step(model, examples).sums, run_e_step(model, untimed).sums, atol=0.01)
    assert align_example(model, examples[0]).segments == align_example(model, untimed[0]).segments


def test_mixture_size_is_limited_by_frame_count():
    rng = np.random.default_rng(4)
    examples = [Example(rng.normal(size=(frames, 2)), np.array([n])) for n, frames in enumerate([30, 320, 2000])]
    assert list(np.diff(train_model(examples, 3, 1, 12).mixtures)) == [1, 3, 12]
    assert np.ptp(train_model(examples, 3, 1, 12, tied=True).variances, axis=0).max() == 0


def test_decoding_tolerates_offsets_and_constant_features():
    *examples, test = (
        example._replace(features=np.pad(example.features, ((0, 0), (0, 1))) + 1e4)
        for example in generate_sentences(np.random.default_rng(5), 20)
    )
    assert [phone for phone, _, _ in decode(train_model(examples, 6), test.features, 8)] == list(test.phones)


def test_two_frame_phone_fits_five_states():
    model = train_model(list(generate_sentences(np.random.default_rng(6), 20, 0.5, min_frames=2)), 6, 5)
    assert decode(model, CENTRES[[0] * 6 + [1] * 2 + [2] * 6], 4) == [(0, 0, 6), (1, 6, 8), (2, 8, 14)]
    assert decode(model, CENTRES[:1]) == decode(model, CENTRES[:0]) == []


@given(st.lists(st.integers(-20, 60), min_size=1, max_size=10), st.integers(20, 40))
def test_band_contains_path_for_arbitrary_start_times(starts, frames):
    example = Example(np.random.default_rng(0).normal(size=(frames, 2)), np.arange(len(starts)) % 3, np.array(starts))
    decoded = align_example(train_model([example], 3, iterations=1), example, slack=0).segments
    assert [segment.phone for segment in decoded] == list(example.phones)


def test_untrainable_examples_are_skipped_or_rejected():
    short = Example(np.zeros((3, 6)), np.array([6, 7]))
    model = train_model([*generate_sentences(np.random.default_rng(7), 3), short], 8)
    assert list(model.topology.sizes[5:]) == [3, 0, 0]
    for example, message in [
        (short, "two frames for each"),
        (short._replace(phones=np.array([8])), "from 0 to 7"),
        (short._replace(features=np.full((9, 6), np.nan)), "finite"),
    ]:
        with pytest.raises(ValueError, match=message):
            train_model([example], 8)


def test_words_train_from_two_untimed_clips_each():
    rng = np.random.default_rng(8)
    words = [(a, b) for a in range(1, 6) for b in range(1, 6) if a != b]

    def generate_clip(word, silence_frames):
        shapes = np.repeat(
            [0, *words[word], 0], [silence_frames, *rng.integers(15, 30, 2), silence_frames and 80 - silence_frames]
        )
        return rng.normal(CENTRES[shapes]).astype(np.float32)

    examples = [Example(generate_clip(n % 20, rng.integers(15, 65)), np.array([20, n % 20, 20])) for n in range(40)]
    model = train_model(examples, 21, [8] * 20 + [3], tied=True)
    for silence_frames in (0, 30):
        assert (
            sum(decode_word(model, generate_clip(word, silence_frames), 20).phone == word for word in range(20)) >= 18
        )


def test_tuned_bigram_distinguishes_phones_with_identical_features():
    rng = np.random.default_rng(9)

    def generate_sentence():
        phones = np.array([[0, 2], [1, 3]])[rng.integers(0, 2, 8)].ravel()
        return Example(rng.normal(CENTRES[np.minimum(phones, 2).repeat(6)]), phones, np.arange(16) * 6)

    examples, tests = [generate_sentence() for _ in range(30)], [generate_sentence() for _ in range(5)]
    model, bigram = train_model(examples, 4, 1, 1), fit_bigram(examples, 4)
    np.testing.assert_allclose(np.exp(bigram).sum(axis=1), 1)
    penalty, weight = tune_penalty(model, examples, bigram)

    def count_errors(*arguments):
        decoded = [[phone for phone, _, _ in decode(model, test.features, *arguments)] for test in tests]
        return sum(
            align_labels(list(test.phones), hypothesis).total for test, hypothesis in zip(tests, decoded, strict=True)
        )

    assert count_errors(penalty, bigram, weight) < 3 < 10 < count_errors(tune_penalty(model, examples).penalty)
