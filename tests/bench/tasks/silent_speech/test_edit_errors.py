import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench.tasks.silent_speech.edit_errors import EditErrors, align_labels

PAPER_RESULTS = [
    (50.87, 9316, 10215, 4124),
    (46.32, 10375, 11152, 4319),
    (52.26, 9091, 10055, 3841),
    (52.86, 9329, 9836, 3535),
    (53.05, 9060, 9853, 3694),
]
PHONE_COUNT, SENTENCE_COUNT = 48150, 870


@pytest.mark.parametrize(("percent", "deletions", "substitutions", "insertions"), PAPER_RESULTS)
def test_accuracy_matches_published_error_counts(percent, deletions, substitutions, insertions):
    pairs = ()
    for sentence in range(SENTENCE_COUNT):
        n, d, s, i = (
            len(range(sentence, count, SENTENCE_COUNT)) for count in (PHONE_COUNT, deletions, substitutions, insertions)
        )
        # The correct run lies between the deletions and the insertions, so they cannot be aligned as substitutions.
        reference = list(range(n))
        pairs += align_labels(reference, ["wrong"] * s + reference[s + d :] + ["extra"] * i).pairs
    pooled = EditErrors(pairs)
    counts = pooled.reference_length, pooled.deletions, pooled.substitutions, pooled.insertions
    assert counts == (PHONE_COUNT, deletions, substitutions, insertions)
    assert round(100 * pooled.accuracy, 2) == percent


def compute_edit_distance(first, second):
    row = list(range(len(second) + 1))
    for i, a in enumerate(first, 1):
        above, row = row, [i]
        for j, b in enumerate(second):
            row.append(min(above[j] + (a != b), above[j + 1] + 1, row[j] + 1))
    return row[-1]


labels = st.lists(st.sampled_from(["a", 97, "zh", -1, -2, 0]), max_size=12)


@given(labels, labels)
def test_alignment_has_minimum_edit_distance(reference, hypothesis):
    errors = align_labels(reference, hypothesis)
    assert errors.total == compute_edit_distance(reference, hypothesis)
    assert [label for label, _ in errors.pairs if label is not None] == reference
    assert [label for _, label in errors.pairs if label is not None] == hypothesis
