"""The people of a screening scenario: their labels, their covariates, and which of them must share a fold."""

import re
import statistics
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from bench.corpus.digests import compute_digest, compute_file_digest
from bench.corpus.subjects import Corpus, Recording, filter_recordings, get_common_rate, load_corpus
from bench.dsp.arrays import FloatArray
from bench.scenario.errors import ScenarioError, error_context
from bench.tasks.screening import duplicates, synthetic
from bench.tasks.screening.covariates import compute_covariates, find_covariate_fields, list_age_warnings, parse_number
from bench.tasks.screening.schema import ScreeningScenario, VoiceSubjects
from bench.tasks.screening.vowel_recordings import VowelRecording, measure_conditions
from lab.errors import UserError

MAX_CORPUS_SAMPLES = 600_000_000  # each worker keeps the corpus in memory: ten hours at 16 kHz
CASELESS_FIELDS = ("label", "vowel")


@dataclass(frozen=True)
class Participant:
    name: str
    patient: bool
    takes: tuple[VowelRecording, ...]
    covariates: dict[str, str]
    """The values that the audit scores without audio. An unknown value is an empty string."""
    held_out: bool
    """Whether the person is from `test_subjects`."""

    @property
    def age(self) -> float | None:
        return parse_number(self.covariates.get("age", ""))

    def compute_digest(self) -> str:
        """Return a digest of the person's label and recordings. A synthetic recording contributes its name."""
        origins = (compute_file_digest(t.origin) if isinstance(t.origin, Path) else t.name for t in self.takes)
        return compute_digest(self.patient, *sorted(origins))


@dataclass(frozen=True)
class Cohort(Corpus):
    people: list[Participant]
    rate: int
    duplicate_pairs: list[tuple[VowelRecording, VowelRecording]]
    group_ids: list[int]
    """One per person. People who share a duplicated recording have the same ID, and so the same fold."""

    def drop_recordings(self, paths: Collection[Path]) -> Self:
        people = []
        group_ids = []
        for person, group in zip(self.people, self.group_ids, strict=True):
            recordings = self.subjects[person.name]
            takes = tuple(take for take, r in zip(person.takes, recordings, strict=True) if r.path not in paths)
            if takes:
                people.append(replace(person, takes=takes))
                group_ids.append(group)
        return replace(super().drop_recordings(paths), people=people, group_ids=group_ids)


def load_cohort(scenario: ScreeningScenario) -> Cohort:
    """Load `subjects` and `test_subjects`, validate the labels, measure the covariates and detect duplicated audio."""
    specs = {"subjects": scenario.subjects}
    if scenario.test_subjects:
        specs["test_subjects"] = scenario.test_subjects
    loaded = {}
    for key, spec in specs.items():
        with error_context(key):
            loaded[key] = _load_subjects(spec)
    all_recordings = [recording for corpus, _ in loaded.values() for recording in corpus.recordings]
    rate = scenario.rate or _select_analysis_rate(all_recordings)
    if (seconds := sum(recording.seconds for recording in all_recordings)) * rate > MAX_CORPUS_SAMPLES:
        limit = f"at {rate} Hz the limit is {MAX_CORPUS_SAMPLES / rate / 3600:.1f} hours; a lower 'rate' allows more"
        raise ScenarioError(("subjects",), f"the recordings last {seconds / 3600:.1f} hours, and {limit}")

    subjects: dict[str, list[Recording]] = {}
    people, excerpts, warnings = [], [], []
    file_types = sorted({takes[r.path].file_type for corpus, takes in loaded.values() for r in corpus.recordings})
    if len(file_types) > 1:
        risk = "A method may detect the file type; 'file-type-alone' shows the score that this gives"
        warnings.append(f"The recordings are of {len(file_types)} types: {', '.join(file_types[:6])}. {risk}.")
    for key, (corpus, takes) in loaded.items():
        positive = _resolve_positive_label(scenario, corpus, key)
        covariate_fields = find_covariate_fields(corpus, scenario.audit.fields)
        warnings += [
            *corpus.warnings,
            *list_age_warnings(corpus, covariate_fields),
            *_list_split_subject_warnings(corpus),
        ]
        for name, recordings in corpus.subjects.items():
            if name in subjects and not scenario.strangers:
                problem = f"'{name}' is a training subject too; if these are different people, set 'strangers: true'"
                raise ScenarioError((key,), problem)
            person_takes = tuple(takes[recording.path] for recording in recordings)
            with error_context(key):
                signals = [take.read(rate) for take in person_takes]
            conditions = [measure_conditions(signal, rate) for signal in signals]
            excerpts += [duplicates.extract_excerpt(signal, rate) for signal in signals]
            covariates = compute_covariates(recordings, covariate_fields)
            covariates |= {
                covariate: f"{statistics.fmean(c[covariate] for c in conditions):.2f}" for covariate in conditions[0]
            }
            if len(file_types) > 1:
                covariates["file type"] = statistics.mode(take.file_type for take in person_takes)
            name = f"{name} (second corpus)" if name in subjects else name
            subjects[name] = recordings
            is_patient = _get_label(recordings[0]) == positive
            people.append(
                Participant(name, is_patient, takes=person_takes, covariates=covariates, held_out=key != "subjects")
            )

    group_ids, duplicate_pairs = _group_duplicates(people, excerpts)
    warnings += [
        f"The same audio is filed under two people, who will share a fold: {first.name}, {second.name}."
        for first, second in duplicate_pairs
    ]
    is_synthetic = any(corpus.synthetic for corpus, _ in loaded.values())
    return Cohort(
        subjects, is_synthetic, warnings, people=people, rate=rate, duplicate_pairs=duplicate_pairs, group_ids=group_ids
    )


def _group_duplicates(
    people: list[Participant], excerpts: list[FloatArray]
) -> tuple[list[int], list[tuple[VowelRecording, VowelRecording]]]:
    """Return each person's group ID, and the pairs of duplicated recordings. `excerpts` has one per recording."""
    indexed_takes = [(index, take) for index, person in enumerate(people) for take in person.takes]
    group_ids = list(range(len(people)))
    pairs = []
    for a, b in duplicates.find_duplicates(excerpts, [str(index) for index, _ in indexed_takes]):
        first_index, first = indexed_takes[a]
        second_index, second = indexed_takes[b]
        if people[first_index].held_out != people[second_index].held_out:
            problem = f"{second.name} is the same audio as {first.name}, which is in the training set; exclude one"
            raise ScenarioError(("test_subjects",), problem)
        group_ids = [group_ids[first_index] if group == group_ids[second_index] else group for group in group_ids]
        pairs.append((first, second))
    return group_ids, pairs


def _select_analysis_rate(recordings: list[Recording]) -> int:
    """Return the default analysis rate in Hz.

    Resampling attenuates the top tenth of the band. So if the files' rates differ, all are resampled to a rate below
    that region.
    """
    rate = get_common_rate(recordings)
    return rate if len({recording.rate for recording in recordings}) == 1 else rate * 7 // 8000 * 1000


def _load_subjects(spec: VoiceSubjects) -> tuple[Corpus, dict[Path, VowelRecording]]:
    """Return the corpus that `spec` selects, on disk or synthetic, and its recordings by path."""
    if not spec.vowels:
        corpus = load_corpus(spec, caseless_fields=CASELESS_FIELDS)
        return corpus, {
            r.path: VowelRecording(
                _get_relative_name(r.path, spec), r.path, rate=r.rate, vowel=r.fields.get("vowel", "")
            )
            for r in corpus.recordings
        }
    vowel_specs = {
        Path("{subject}-{take}".format(**vowel_spec.fields)): vowel_spec
        for vowel_spec in synthetic.list_vowel_specs(spec.vowels)
    }
    fields = {path: vowel_spec.fields for path, vowel_spec in vowel_specs.items()}
    subjects: dict[str, list[Recording]] = {}
    for path in filter_recordings(fields, spec, CASELESS_FIELDS):
        recording = Recording(path, spec.vowels.seconds, rate=spec.vowels.rate, fields=fields[path])
        subjects.setdefault(recording.subject, []).append(recording)
    takes = {
        path: VowelRecording(path.name, vowel_spec, rate=spec.vowels.rate, vowel=fields[path]["vowel"])
        for path, vowel_spec in vowel_specs.items()
    }
    return Corpus(subjects, synthetic=True, warnings=[]), takes


def _get_relative_name(path: Path, spec: VoiceSubjects) -> str:
    return (path.relative_to(spec.corpus) if spec.corpus and path.is_relative_to(spec.corpus) else path).as_posix()


def _get_label(recording: Recording) -> str:
    return recording.fields.get("label", "")


def _resolve_positive_label(scenario: ScreeningScenario, corpus: Corpus, key: str) -> str:
    """Return the patients' label, after validating that each subject has one of exactly two labels."""
    with error_context(key):
        for name, recordings in corpus.subjects.items():
            labels = sorted(set(map(_get_label, recordings)))
            if "" in labels:
                other_count = sum(not all(map(_get_label, takes)) for takes in corpus.subjects.values()) - 1
                others = f" (nor have {other_count} more)" if other_count else ""
                raise UserError(f"subject '{name}' has no label{others}; add a 'label' field, or set 'table.label'")
            if len(labels) > 1:
                advice = "if these are two people, give them different names in a manifest"
                raise UserError(f"subject '{name}' has two labels, '{labels[0]}' and '{labels[1]}'; {advice}")
        labels = sorted(set(map(_get_label, corpus.recordings)))
        if len(labels) == 1:
            raise UserError(f"everyone has the label '{labels[0]}', and screening needs patients and controls")
        if len(labels) > 2:
            raise UserError(f"screening needs exactly two labels, got {', '.join(labels[:9])}; 'exclude' the others")
    if synthetic.PATIENT in labels and (getattr(scenario, key).vowels or not scenario.positive):
        return synthetic.PATIENT
    if (positive := (scenario.positive or "").strip().casefold()) not in labels:
        actual = f"'{scenario.positive}'" if scenario.positive else "no value"
        raise ScenarioError(
            ("positive",), f"expected the patients' label, '{labels[0]}' or '{labels[1]}', got {actual}"
        )
    return positive


def _list_split_subject_warnings(corpus: Corpus) -> list[str]:
    """Return a warning if subject names look like takes of one person, as `p01_a` and `p01_u` do.

    That would put one voice in both the training set and the test set.
    """
    names: dict[str, list[str]] = {}
    for name in corpus.subjects:
        if match := re.fullmatch(r"(.*\d.*)[-_ ][^-_ ]+", name):
            names.setdefault(match[1], []).append(name)
    shared = [group for group in names.values() if len(group) > 1]
    if len(shared) < 4:  # a few shared prefixes are sites or groups
        return []
    advice = "If they are one person, the scores are inflated: make the subject only their common prefix."
    return [f"Subjects such as '{shared[0][0]}' and '{shared[0][1]}' count as two people. {advice}"]
