"""Cross-validation: which recordings each fold trains on, and which it tests on."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from bench.corpus.subjects import Recording, get_natural_sort_key
from bench.scenario.errors import ScenarioError
from bench.scenario.schema import MAX_TRIALS, Folds
from lab.errors import format_suggestion

MAX_PLANNED_ITEMS = 20_000_000


@dataclass(frozen=True)
class Split:
    """One fold, as indices of the items to train on and to test on."""

    name: str
    training: list[int]
    tests: list[int]


def validate_fold_count(fold_count: int, item_count: int, key: tuple[str, ...]) -> None:
    """Raise ScenarioError at `key` if the plan is too large. Each fold lists up to `item_count` people or clips."""
    max_fold_count = min(MAX_TRIALS, MAX_PLANNED_ITEMS // item_count)
    if fold_count > max_fold_count:
        limit = f"the maximum for a corpus of this size is {max_fold_count:,}"
        raise ScenarioError(key, f"this makes {fold_count:,} folds, and {limit}; reduce the value")


def assign_folds(strata: Sequence[str], fold_count: int, rng: np.random.Generator) -> list[int]:
    """Return a fold index for each item. Fold sizes, overall and within each stratum, differ by at most one."""
    order = sorted(rng.permutation(len(strata)).tolist(), key=strata.__getitem__)
    return [int(position) % fold_count for position in np.argsort(order)]


def split_recordings(
    recordings: Sequence[Recording],
    folds: Folds,
    units: Sequence[Hashable],
    strata: Sequence[str],
    unit_name: str,
    rng: np.random.Generator,
) -> list[Split]:
    """Return the folds that `folds` specifies, as indices into `recordings`.

    `units` and `strata` have one entry per recording. With `folds.count`, the recordings of one unit share a fold.
    `unit_name` is the plural name of the units, for error messages.
    """
    if folds.by and folds.by not in recordings[0].fields:
        raise ScenarioError(
            ("by",), f"the recordings have no field '{folds.by}'; {format_suggestion(folds.by, recordings[0].fields)}"
        )
    groups: defaultdict[str, list[int]] = defaultdict(list)
    for index, recording in enumerate(recordings):
        groups[recording.subject if folds.within else ""].append(index)

    splits = []
    for subject, indices in groups.items():
        clause = f"subject '{subject}' has" if subject else "there are"
        if folds.by:
            values = [recordings[index].fields[folds.by] for index in indices]
            if "" in values:
                raise ScenarioError(("by",), f"{recordings[indices[values.index('')]].path} has no {folds.by}")
            if len(set(values)) < 2:
                problem = f"{clause} only recordings with {folds.by} '{values[0]}'"
                raise ScenarioError(("by",), f"{problem}; leaving one out needs at least 2 values")
            fold_names = [f"{folds.by} {value}" for value in values]
        else:
            unit_strata = {units[index]: strata[index] for index in indices}
            assert folds.count
            if len(unit_strata) < folds.count:
                raise ScenarioError(
                    (), f"{folds.count} folds need as many {unit_name}, and {clause} {len(unit_strata)}"
                )
            unit_folds = dict(zip(unit_strata, assign_folds(list(unit_strata.values()), folds.count, rng), strict=True))
            fold_names = [f"fold {unit_folds[units[index]] + 1:0{len(str(folds.count))}}" for index in indices]
        for name in sorted(dict.fromkeys(fold_names), key=get_natural_sort_key)[: folds.first]:
            tests = [index for index, fold in zip(indices, fold_names, strict=True) if fold == name]
            training = [index for index, fold in zip(indices, fold_names, strict=True) if fold != name]
            splits.append(Split(f"{subject}, {name}" if subject else name, training, tests))
    return splits
