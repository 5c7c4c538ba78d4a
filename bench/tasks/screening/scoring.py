"""One screening trial: builds the algorithm's input, and scores its predictions."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bench.corpus.digests import compute_digest
from bench.corpus.folds import Split, assign_folds
from bench.dsp.arrays import FloatArray
from bench.interfaces.algorithm import Algorithm, FileScorer
from bench.interfaces.results import MetricItem, ScoringResult, SourceRecording
from bench.interfaces.task import Case, WorkerContext
from bench.signal_path.factory import get_path_kind, open_signal_path
from bench.signal_path.frontend_chain import FrontendChain
from bench.tasks.screening.algorithms.registry import CovariateAlgorithm
from bench.tasks.screening.artefacts import build_audit_artefacts
from bench.tasks.screening.io_types import Model, ScreeningOutput, Study, Voice
from bench.tasks.screening.schema import ScreeningScenario
from bench.tasks.screening.stationarity import compute_stationarity
from bench.tasks.screening.trial_planning import DEFAULT_FOLD_COUNT, MIN_PEOPLE_PER_CLASS, ScreeningTrial
from bench.tasks.screening.vowel_recordings import build_voice, load_voices
from lab.analysis.reducers import Sample, compute_auc
from lab.errors import UserError
from lab.notebook import artefacts
from lab.notebook.records import Score

MAX_AGE_GAP_YEARS = 6  # at which the weight of a patient-control pair falls to 0


@dataclass(frozen=True)
class Predictions:
    scores: dict[int, float]
    """By the index of the person, or of the segment."""
    model: Model | None = None


class ScreeningCase(Case):
    def __init__(self, scenario: ScreeningScenario, trial: ScreeningTrial, context: WorkerContext) -> None:
        seeds = context.seeds
        rate = trial.rate
        self.trial = trial
        self.people = trial.people
        self.splits = trial.splits
        self.subjects = [person.name for person in trial.people]
        self.voices = load_voices(tuple(person.takes for person in trial.people), rate)
        tested = (
            [trial.people[index] for split in trial.splits for index in split.tests] if trial.kind == "fold" else []
        )
        self.sources = [
            SourceRecording(p.name, t.origin) for p in tested for t in p.takes if isinstance(t.origin, Path)
        ]
        self._person_digests = {person.name: person.compute_digest() for person in trial.people}
        training = [
            sorted(self._person_digests[self.people[index].name] for index in split.training) for split in self.splits
        ]
        self.context = compute_digest(seeds.seed, trial.kind, trial.repeat, training)
        self.conditions = {"duplicated_recordings": float(len(trial.duplicate_pairs))}
        self.artefacts = build_audit_artefacts(trial, self.voices) if trial.kind == "everyone" else []
        if "segments" in trial.kind:
            self._split_by_segment(round(scenario.audit.segment_seconds * rate), seeds.create_rng("segments"))

        self.test_voices = {index: self.voices[index] for split in self.splits for index in split.tests}
        if self.test_voices and (get_path_kind(scenario) != "direct" or scenario.noise):
            path = open_signal_path(scenario, rate, trial.source_positions, seeds, hardware=context.hardware)
            chain = FrontendChain(path, rate, trial.interferers, context.frontend)
            rank_output = partial(compute_stationarity, rate=rate)
            for index, voices in self.test_voices.items():
                # A DC offset is inaudible, but would count in the talker's level and in the SNR.
                centred = (voice.samples - voice.samples.mean() for voice in voices)
                signals = (
                    chain.receive_clips([vowel], [(str(index), str(n))], rank_output)[0]
                    for n, vowel in enumerate(centred)
                )
                self.test_voices[index] = [
                    build_voice(signal, rate, v.vowel) for signal, v in zip(signals, voices, strict=True)
                ]
            self.conditions |= path.conditions
            self.artefacts += path.artefacts

    def _split_by_segment(self, segment_samples: int, rng: np.random.Generator) -> None:
        """Apply the paper's protocol: each segment counts as a person, so a voice is in both training and test sets."""
        segments = [
            (person, [Voice(voice.samples[start : start + segment_samples], voice.rate, voice.vowel)])
            for person, voices in zip(self.people, self.voices, strict=True)
            for voice in voices
            for start in range(0, max(1, len(voice.samples) - segment_samples + 1), segment_samples)
        ]
        self.people = [person for person, _ in segments]
        self.voices = [voices for _, voices in segments]
        folds = np.array(assign_folds([str(person.patient) for person in self.people], DEFAULT_FOLD_COUNT, rng))
        splits = [
            Split("", np.flatnonzero(folds != fold).tolist(), np.flatnonzero(folds == fold).tolist())
            for fold in set(folds)
        ]
        self.splits = [split for split in splits if len(split.training) >= 2 * MIN_PEOPLE_PER_CLASS]

    def build_input(self, oracle: bool, rng: np.random.Generator, split: Split | None = None) -> Study:
        split = split or self.splits[0]
        patients = np.array([self.people[index].patient for index in split.training])
        training = [list(self.voices[index]) for index in split.training]
        tests = [list(self.test_voices[index]) for index in split.tests]
        return Study(training, patients, tests, rate=self.trial.rate, rng=rng)

    def run_algorithm(
        self, compute_output: Callable[[Any], Any], algorithm: Algorithm, oracle: bool, rng: np.random.Generator
    ) -> Any:
        kind = self.trial.kind
        is_baseline = isinstance(algorithm, CovariateAlgorithm)
        if (is_baseline and kind != "fold") or (kind == "everyone" and not isinstance(algorithm, FileScorer)):
            return Predictions({})
        scores: dict[int, float] = {}
        model = None
        for split in self.splits:
            # Many corpora list people by label, so the order of the tests must carry no information.
            split = replace(split, tests=rng.permutation(split.tests).astype(int).tolist())
            study = self.build_input(oracle, rng, split)
            output = compute_output(replace(study, covariates=self._get_covariates(split)) if is_baseline else study)
            result = output if isinstance(output, ScreeningOutput) else ScreeningOutput(output)
            scores |= dict(zip(split.tests, _validate_scores(result.scores, len(split.tests)).tolist(), strict=True))
            model = result.model
        return Predictions(scores, model)

    def _get_covariates(self, split: Split) -> dict[str, tuple[list[str], list[str]]]:
        def get_values(covariate: str, indices: list[int]) -> list[str]:
            return [self.people[index].covariates.get(covariate, "") for index in indices]

        return {
            covariate: (get_values(covariate, split.training), get_values(covariate, split.tests))
            for covariate in self.people[0].covariates
        }

    def score_output(self, output: Any, metrics: Sequence[str]) -> ScoringResult:
        kind = self.trial.kind
        scores = []
        output_artefacts = []
        predictions = [(self.people[index], value) for index, value in sorted(output.scores.items())]
        for person, value in predictions:
            is_correct = float((value > 0.5) == person.patient)
            name = person.name
            truth = float(person.patient)
            if "segments" in kind:
                metric = "leaky_segment_accuracy" if kind == "segments" else "leaky_shuffled_accuracy"
                scores.append(Score(metric, is_correct, name, name))
            elif kind == "fold":
                score = Score(
                    "auc", value, name, name, truth=truth, fields=person.covariates, item=self._person_digests[name]
                )
                scores += [score, replace(score, metric="accuracy", value=is_correct)]
                scores.append(
                    replace(score, metric="sensitivity" if person.patient else "specificity", value=is_correct)
                )
                if person.age is not None:
                    scores.append(replace(score, metric="auc_age_matched", covariate=person.age / MAX_AGE_GAP_YEARS))
        if predictions and kind in ("shuffled", "as labelled"):
            values, truths = np.array([(value, person.patient) for person, value in predictions]).T
            ones = np.ones(len(values))
            area = float(compute_auc(Sample(values, ones, truths, np.arange(len(values))), ones[None])[0])
            scores.append(Score("permutation_p", area, self.trial.name, truth=float(kind == "as labelled")))
            if kind == "shuffled":
                scores.append(Score("shuffled_auc", area, self.trial.name))
        if (model := output.model) and kind in ("fold", "everyone"):
            output_artefacts = [
                artefacts.build_curve(name, "epoch", np.arange(len(y)) + 1, name, y) for name, y in model.curves.items()
            ]
            if kind == "everyone":
                trained = [self.people[index] for index in self.splits[0].training]
                arrays = model.arrays | {"file_rates": np.unique([take.rate for p in trained for take in p.takes])}
                output_artefacts.append(
                    artefacts.build_model("model", arrays, self.trial.rate, [p.name for p in trained])
                )
        return ScoringResult(scores, output_artefacts, self._iterate_items(output.scores) if kind == "fold" else ())

    def _iterate_items(self, scores: dict[int, float]) -> Iterator[MetricItem]:
        for index, score in sorted(scores.items()):
            person = self.people[index]
            yield MetricItem(
                output=score,
                reference=person.patient,
                input=self.test_voices[index],
                rate=self.trial.rate,
                unit=person.name,
                subject=person.name,
                digest=self._person_digests[person.name],
            )


def _validate_scores(output: Any, count: int) -> FloatArray:
    """Return the algorithm's `output` as [count] scores, or raise UserError."""
    scores = np.asarray(output)
    if scores.shape != (count,) or scores.dtype.kind not in "fiub":
        actual = f"shape {scores.shape} and type {scores.dtype}"
        raise UserError(f"the algorithm must return a number for each of the {count} test people, got {actual}")
    if not ((scores >= 0) & (scores <= 1)).all():
        actual = f"{scores.min()} to {scores.max()}"
        raise UserError(f"the algorithm must return scores from 0 to 1, where over 0.5 means patient, got {actual}")
    return scores.astype(float)
