"""Matching the scores of a candidate with those of its reference, item by item."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from lab.analysis.evidence import Indices, PairedScores
from lab.analysis.reducers import Sample
from lab.notebook.tables import Row
from lab.regression.result_sets import ResultSet

KeyFunction = Callable[[Row], Hashable]


@dataclass(frozen=True)
class Pairing:
    scores: PairedScores
    reference_rows: list[Row]
    """The reference's score for each pair."""
    coverage: float
    """The fraction of the reference's scores that found a pair."""


def pair_exactly(reference: ResultSet, candidate: ResultSet, metric: str) -> Pairing | None:
    """Pair the scores of the same items under the same draws and training data, retests included."""
    get_key = _choose_exact_key(reference, candidate)
    if get_key is None:
        return None
    return _pair_rows(reference.scores[metric], [*candidate.scores[metric], *candidate.retest_scores[metric]], get_key)


def pair_loosely(reference: ResultSet, candidate: ResultSet, metric: str) -> Pairing | None:
    """Pair by the item alone or, with equal seeds, by name: whichever covers more."""
    key_functions: list[KeyFunction] = []
    if all(row.get("item") for row in reference.scores[metric]):
        key_functions.append(lambda row: row.get("item"))
    if reference.seed == candidate.seed:
        key_functions.append(_get_name_key)
    candidate_rows = [*candidate.scores[metric], *candidate.retest_scores[metric]]
    pairings = (_pair_rows(reference.scores[metric], candidate_rows, get_key) for get_key in key_functions)
    return max(filter(None, pairings), key=lambda pairing: pairing.coverage, default=None)


def find_unpaired_trials(reference: ResultSet, candidate: ResultSet) -> set[str]:
    """Return the reference's scored trials of which the candidate has no item under the same draws and data."""
    reference_rows = [row for rows in reference.scores.values() for row in rows]
    trials = {row["trial"] for row in reference_rows}
    if (get_key := _choose_exact_key(reference, candidate)) is None:
        return trials
    candidate_rows = (*candidate.scores.values(), *candidate.retest_scores.values())
    candidate_keys = {get_key(row) for rows in candidate_rows for row in rows}
    # A score of a whole trial says nothing about which items that trial had.
    itemised = {row["trial"] for row in reference_rows if row.get("item")}
    identifying = (row for row in reference_rows if row.get("item") or row["trial"] not in itemised)
    return trials - {row["trial"] for row in identifying if get_key(row) in candidate_keys}


def _choose_exact_key(reference: ResultSet, candidate: ResultSet) -> KeyFunction | None:
    """Format-1 scores have no content digests, so they pair by name where the corpus fingerprint is the same."""
    if all(any(trial["context"] for trial in side.trials.values()) for side in (reference, candidate)):
        return lambda row: (row["context"], row.get("item"))
    if reference.point["corpus"] != candidate.point["corpus"]:
        return None
    return lambda row: (row["seed"], row["trial"], _get_name_key(row))


def _get_name_key(row: Row) -> Hashable:
    return row["unit"], row.get("subject"), tuple((row.get("fields") or {}).items())


def _number_rows(rows: Iterable[Row], get_key: KeyFunction) -> Iterator[tuple[Hashable, Row]]:
    """Yield each measured score with its key and its position among one attempt's scores of that key."""
    counts: Counter[Hashable] = Counter()
    for row in rows:
        key = get_key(row)
        attempt_key = key, row.get("attempt", 0)
        counts[attempt_key] += 1
        if row["value"] is not None:
            yield (key, counts[attempt_key]), row


def _pair_rows(reference_rows: list[Row], candidate_rows: list[Row], get_key: KeyFunction) -> Pairing | None:
    attempts: defaultdict[Hashable, list[float]] = defaultdict(list)
    for key, row in _number_rows(candidate_rows, get_key):
        attempts[key].append(row["value"])
    numbered = list(_number_rows(reference_rows, get_key))
    rows = [row for key, row in numbered if key in attempts]
    values = [attempts[key] for key, _ in numbered if key in attempts]
    if not rows:
        return None
    attempt_count = max(map(len, values))
    candidate = np.array([own + [np.nan] * (attempt_count - len(own)) for own in values], float).T
    sample = Sample(
        values=np.array([row["value"] for row in rows], float),
        weights=np.array([row["weight"] for row in rows], float),
        truths=np.array([-1 if row["truth"] is None else row["truth"] for row in rows], float),
        # Both talkers of a scene, or all the repeats of a recording, count as one item.
        units=enumerate_keys(row.get("item") or row["unit"] for row in rows),
        covariates=np.array([row.get("covariate") or 0 for row in rows], float),
    )
    trials = enumerate_keys(row["trial"] for row in rows)
    talkers = enumerate_keys((row["trial"], row.get("subject")) for row in rows)
    return Pairing(PairedScores(sample, candidate, trials, talkers), rows, len(rows) / len(numbered))


def enumerate_keys(keys: Iterable[Hashable]) -> Indices:
    indices: dict[Hashable, int] = {}
    return np.array([indices.setdefault(key, len(indices)) for key in keys], np.intp)
