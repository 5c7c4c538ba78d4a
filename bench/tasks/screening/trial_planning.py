"""The trials of a screening scenario: its folds, the audit's extra ones, and one that trains on everyone."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from bench.acoustics.source_placement import draw_talker_positions
from bench.corpus.folds import Split, split_recordings, validate_fold_count
from bench.corpus.subjects import Recording
from bench.corpus.utterances import Utterance
from bench.dsp.arrays import FloatArray
from bench.interfaces.task import Trial
from bench.scenario.errors import ScenarioError, error_context
from bench.scenario.schema import Folds
from bench.scenario.seeds import Seeds
from bench.signal_path.frontend_chain import draw_interferers, load_interferer_corpus
from bench.tasks.screening.cohort import Cohort, Participant
from bench.tasks.screening.schema import ScreeningScenario

DEFAULT_FOLD_COUNT = 5
MIN_PEOPLE_PER_CLASS = 2  # training people

# These strings are hashed into the context digest that pairs a run with its baseline.
TrialKind = Literal["fold", "everyone", "as labelled", "shuffled", "segments", "shuffled segments"]


@dataclass(frozen=True)
class ScreeningTrial(Trial):
    kind: TrialKind
    people: list[Participant]
    splits: list[Split]
    rate: int
    source_positions: FloatArray | None
    duplicate_pairs: list[tuple[str, str]]
    interferers: tuple[Utterance, ...]
    tested_seconds: float
    repeat: int = 1


def plan_screening_trials(scenario: ScreeningScenario, cohort: Cohort) -> list[ScreeningTrial]:
    """Return the folds of each repeat, the trial `everyone`, and the audit's shuffled and segment trials."""
    durations = {name: sum(recording.seconds for recording in takes) for name, takes in cohort.subjects.items()}
    seconds = sum(durations.values())
    people = cohort.people
    duplicate_pairs = [(first.name, second.name) for first, second in cohort.duplicate_pairs]

    interferer_corpus = load_interferer_corpus(scenario, cohort)

    def build_trial(name: str, kind: TrialKind, people: list[Participant], splits: list[Split]) -> ScreeningTrial:
        source_positions = (
            draw_talker_positions(scenario.speakers, scenario.room, Seeds(scenario.seed, name))
            if scenario.room
            else None
        )
        interferers = draw_interferers(scenario, interferer_corpus, "", Seeds(scenario.seed, name))
        pass_count = DEFAULT_FOLD_COUNT * 4 if "segments" in kind else len(splits)
        tests = people if "segments" in kind else [people[index] for split in splits for index in split.tests]
        tested_seconds = sum(durations[person.name] for person in tests)
        return ScreeningTrial(
            name,
            seconds * pass_count,
            kind=kind,
            people=people,
            splits=splits,
            rate=cohort.rate,
            source_positions=source_positions,
            duplicate_pairs=duplicate_pairs,
            interferers=interferers,
            tested_seconds=tested_seconds,
        )

    def build_splits(people: list[Participant], purpose: str, number: int) -> list[Split]:
        return _build_splits(
            scenario, cohort, people=people, rng=Seeds(scenario.seed, "folds").create_rng(purpose, number)
        )

    audit = scenario.audit
    first_splits = build_splits(people, "repeat", 1)
    validate_fold_count(len(first_splits) * scenario.repeats, len(people), ("repeats",))
    validate_fold_count(len(first_splits) * audit.shuffles, len(people), ("audit", "shuffles"))
    trials = [
        replace(
            build_trial(f"{split.name} ({repeat})" if repeat > 1 else split.name, "fold", people, [split]),
            repeat=repeat,
        )
        for repeat in range(1, scenario.repeats + 1)
        for split in build_splits(people, "repeat", repeat)
    ]
    trained = [index for index, person in enumerate(people) if not person.held_out]
    trials.append(build_trial("everyone", "everyone", people, [Split("everyone", trained, [])]))

    if audit.shuffles:
        trials.append(build_trial("shuffle 0", "as labelled", people, first_splits))
    for number in range(1, audit.shuffles + 1):
        shuffled = _shuffle_labels(people, Seeds(scenario.seed, "shuffle"), number)
        splits = build_splits(shuffled, "shuffle", number)
        trials.append(build_trial(f"shuffle {number}", "shuffled", shuffled, splits))
    if audit.segment_split:
        trials.append(build_trial("segment split", "segments", people, []))
        shuffled = _shuffle_labels(people, Seeds(scenario.seed, "shuffle"), 0)
        trials.append(build_trial("segment split, shuffled", "shuffled segments", shuffled, []))
    return trials


def _shuffle_labels(people: list[Participant], seeds: Seeds, number: int) -> list[Participant]:
    """Return `people` with their labels permuted within each corpus."""
    rng = seeds.create_rng(number)
    shuffled = []
    for held_out in (False, True):
        members = [person for person in people if person.held_out == held_out]
        shuffled += [
            replace(p, patient=members[n].patient) for p, n in zip(members, rng.permutation(len(members)), strict=True)
        ]
    return shuffled


def _build_splits(
    scenario: ScreeningScenario, cohort: Cohort, people: list[Participant], rng: np.random.Generator
) -> list[Split]:
    folds = scenario.folds
    if scenario.test_subjects:
        if folds != Folds():
            raise ScenarioError(("folds",), "cannot be combined with 'test_subjects'; remove one of them")
        partitions = (
            [index for index, person in enumerate(people) if person.held_out == held_out] for held_out in (False, True)
        )
        splits = [Split("second corpus", *partitions)]
    else:
        with error_context("folds"):
            splits = _split_by_subject(folds, cohort, people=people, rng=rng)
    for split in splits:
        counts = Counter(people[index].patient for index in split.training)
        if min(counts[True], counts[False]) < MIN_PEOPLE_PER_CLASS:
            problem = f"{split.name} would train on {counts[True]} patients and {counts[False]} controls"
            raise ScenarioError(("subjects",), f"too few people: {problem}, and needs {MIN_PEOPLE_PER_CLASS} of each")
    return splits


def _split_by_subject(folds: Folds, cohort: Cohort, people: list[Participant], rng: np.random.Generator) -> list[Split]:
    if folds.within:
        raise ScenarioError(
            ("within",), "not supported in screening: no subject may be in both the training and test set"
        )
    first_recordings: list[Recording] = []
    values: dict[int, set[str | None]] = {}
    for person, group_id in zip(people, cohort.group_ids, strict=True):
        first_recordings.append(cohort.subjects[person.name][0])
        values.setdefault(group_id, set()).update(r.fields.get(folds.by or "") for r in cohort.subjects[person.name])
        if len(values[group_id]) > 1:
            raise ScenarioError(
                ("by",),
                f"the voice of '{person.name}' is under more than one {folds.by}, so it would leak into training",
            )
    folds = folds if folds.by or folds.count else folds.model_copy(update={"count": DEFAULT_FOLD_COUNT})
    labels = [str(person.patient) for person in people]
    return split_recordings(first_recordings, folds, units=cohort.group_ids, strata=labels, unit_name="people", rng=rng)
