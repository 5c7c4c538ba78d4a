"""Recognition and forced alignment with a trained model."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein

from bench.dsp.arrays import FloatArray
from bench.tasks.silent_speech.hmm import graphs
from bench.tasks.silent_speech.hmm.bands import build_initial_band
from bench.tasks.silent_speech.hmm.emissions import compute_log_likelihoods
from bench.tasks.silent_speech.hmm.model import Example, Model, Segment, build_segments
from bench.tasks.silent_speech.hmm.phone_loop import build_phone_loop, find_best_phones
from bench.tasks.silent_speech.hmm.viterbi import ViterbiPath, find_best_path

PENALTIES = (-16, -8, -4, -2, 0, 2, 4, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256)  # nats
BIGRAM_WEIGHTS = (1, 2, 3, 5, 8, 12, 18, 27)
TUNING_FRAMES = 20_000


class Tuning(NamedTuple):
    penalty: float
    weight: float


def decode(
    model: Model, features: FloatArray, penalty: float = 0, bigram: FloatArray | None = None, weight: float = 1
) -> list[Segment]:
    """Return the best phone sequence for `features` [frames, dims], or [] if no phone fits in the frames.

    Each phone costs `penalty` nats. `weight` scales the log probabilities of `bigram`.
    """
    loop = build_phone_loop(model.topology, penalty=penalty, bigram=bigram, weight=weight)
    return build_segments(*find_best_phones(loop, compute_log_likelihoods(model, features)), len(features))


def decode_word(model: Model, features: FloatArray, silence: int) -> Segment | None:
    """Return the best single unit between optional silences, or None if no unit fits in the frames."""
    path = find_best_path(
        model.topology, graphs.build_word_graph(model.topology, silence), compute_log_likelihoods(model, features)
    )
    return next((segment for segment in path.segments if segment.phone != silence), None)


def align_example(model: Model, example: Example, optional: int | None = None, slack: int | None = None) -> ViterbiPath:
    """Return the best path through the example's transcript. `optional` and `slack` are as in `train_model`."""
    topology = model.topology
    graph = graphs.build_chain(topology, example.phones, optional)
    band = build_initial_band(example, topology.sizes, optional=optional, slack=slack)
    return find_best_path(topology, graph, compute_log_likelihoods(model, example.features), band=band)


def fit_bigram(examples: Sequence[Example], phone_count: int) -> FloatArray:
    """Return Witten-Bell smoothed log P(column | row) [phones + 1, phones + 1]. The last index is the boundary."""
    counts = np.zeros((phone_count + 1, phone_count + 1))
    for example in examples:
        sequence = np.array([phone_count, *example.phones, phone_count])
        np.add.at(counts, (sequence[:-1], sequence[1:]), 1)
    unigram = (counts.sum(axis=0) + 1) / (counts.sum() + phone_count + 1)
    counts += np.maximum(np.count_nonzero(counts, axis=1), 1)[:, None] * unigram
    bigram: FloatArray = np.log(counts / counts.sum(axis=1, keepdims=True))
    return bigram


def tune_penalty(
    model: Model, examples: Sequence[Example], bigram: FloatArray | None = None, ignore: int | None = None
) -> Tuning:
    """Return the penalty and the bigram weight, chosen by the errors on a sample of the training `examples`.

    Errors in the phone `ignore` do not count.
    """
    sample = examples[:: max(1, round(sum(len(example.features) for example in examples) / TUNING_FRAMES))]
    scores = [compute_log_likelihoods(model, example.features) for example in sample]
    transcripts = [example.phones for example in sample]

    def count_errors(tuning: Tuning) -> int:
        loop = build_phone_loop(model.topology, penalty=tuning.penalty, bigram=bigram, weight=tuning.weight)
        hypotheses = (find_best_phones(loop, sentence)[0] for sentence in scores)
        return sum(
            Levenshtein.distance(*(phones[phones != ignore].tolist() for phones in pair))
            for pair in zip(transcripts, hypotheses, strict=True)
        )

    def select_penalty(weight: float, offset: float) -> Tuning:
        """Return the highest penalty within a standard error of the best, since unseen data has more insertions."""
        tunings = [Tuning(penalty - offset, weight) for penalty in PENALTIES]
        counts = np.array([count_errors(tuning) for tuning in tunings])
        return tunings[int(np.flatnonzero(counts <= counts.min() + np.sqrt(counts.min()))[-1])]

    unweighted = select_penalty(1, 0)
    if bigram is None:
        return unweighted
    # A larger bigram weight also acts as a penalty, so subtract its mean cost while comparing the weights.
    cost = -float(sum(bigram[transcript[:-1], transcript[1:]].sum() for transcript in transcripts)) / sum(
        map(len, transcripts)
    )
    counts = np.array(
        [count_errors(Tuning(unweighted.penalty - cost * (weight - 1), weight)) for weight in BIGRAM_WEIGHTS]
    )
    ties = np.flatnonzero(counts == counts.min())
    weight = BIGRAM_WEIGHTS[ties[len(ties) // 2]]
    return select_penalty(weight, cost * (weight - 1))
