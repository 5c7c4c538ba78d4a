"""The silent-speech task: its metrics and its cross-validation folds."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from bench.corpus.folds import split_recordings, validate_fold_count
from bench.corpus.subjects import Corpus
from bench.interfaces.task import LabelledFrame, Task, Trial, WorkerContext
from bench.scenario.errors import ScenarioError, error_context
from bench.scenario.schema import Folds
from bench.scenario.seeds import Seeds
from bench.tasks.silent_speech.algorithms.registry import ALGORITHMS
from bench.tasks.silent_speech.corpus import TongueCorpus, load_captures
from bench.tasks.silent_speech.io_types import SILENCE
from bench.tasks.silent_speech.schema import SilentSpeechScenario
from bench.tasks.silent_speech.sources import ClipSource
from lab.notebook.records import Metric

if TYPE_CHECKING:
    from bench.tasks.silent_speech.scoring import SilentSpeechCase

DEFAULT_FOLD_COUNT = 5


@dataclass(frozen=True)
class FoldTrial(Trial):
    training: tuple[ClipSource, ...]
    tests: tuple[ClipSource, ...]


class SilentSpeech(Task[SilentSpeechScenario, FoldTrial]):
    schema = SilentSpeechScenario
    algorithms = ALGORITHMS
    recommended = "discriminant"
    metrics = (
        Metric("phone_accuracy", "", "higher", 0.005, "ratio", maximum=1),
        Metric("accuracy", "", "higher", 0.01, minimum=0, maximum=1),
        Metric("phones", "count", "neither", 0, "sum", minimum=0),
        Metric("deletions", "count", "lower", 1, "sum", minimum=0),
        Metric("substitutions", "count", "lower", 1, "sum", minimum=0),
        Metric("insertions", "count", "lower", 1, "sum", minimum=0),
    )
    corpus_keys: ClassVar[set[str]] = {"subjects", "captures", "labels"}

    def load_corpus(self, scenario: SilentSpeechScenario) -> Corpus:
        return load_captures(scenario)

    def get_path_kind(self, scenario: SilentSpeechScenario) -> str:
        return "phantom" if scenario.subjects.phantom else "recorded"

    def plan_trials(self, scenario: SilentSpeechScenario, corpus: Corpus) -> list[FoldTrial]:
        assert isinstance(corpus, TongueCorpus)
        sources, recordings = corpus.sources, corpus.recordings
        isolated = isinstance(sources[0].annotation, str)
        if isolated and len({source.annotation for source in sources}) < 2:
            raise ScenarioError(
                ("labels",),
                f"every clip has the label '{sources[0].annotation}', but at least 2 distinct labels are required",
            )
        # Repetitions of a sentence stay in one fold, so that a recogniser cannot memorise a test transcript.
        units: list[Hashable] = [s.name if isolated else tuple(p for p in s.labels if p != SILENCE) for s in sources]
        strata = [source.labels[0] if isolated else "" for source in sources]
        folds = _resolve_folds(scenario.folds or Folds(within="subject"), corpus, units=units, isolated=isolated)
        if folds.by and scenario.repeats > 1:
            raise ScenarioError(
                ("repeats",), f"must be 1, got {scenario.repeats}: folds by {folds.by} are the same in every repeat"
            )
        trials = []
        for repeat in range(1, scenario.repeats + 1):
            rng = Seeds(scenario.seed, "folds").create_rng(repeat)
            with error_context("folds"):
                splits = split_recordings(
                    recordings, folds, units, strata, "clips" if isolated else "different sentences", rng
                )
            validate_fold_count(
                len(splits) * scenario.repeats, len(splits[0].training) + len(splits[0].tests), ("repeats",)
            )
            for fold in splits:
                training, tests = (tuple(sources[n] for n in indices) for indices in (fold.training, fold.tests))
                if isolated and not {s.annotation for s in training} & {s.annotation for s in tests}:
                    raise ScenarioError(
                        ("folds",), f"the training and test clips of {fold.name} have no label in common"
                    )
                seconds = sum(recordings[index].seconds for index in (*fold.training, *fold.tests))
                name = f"{fold.name} ({repeat})" if repeat > 1 else fold.name
                trials.append(FoldTrial(name=name, seconds=seconds, training=training, tests=tests))
        return trials

    def prepare_case(
        self, scenario: SilentSpeechScenario, trial: FoldTrial, context: WorkerContext
    ) -> "SilentSpeechCase":
        from bench.tasks.silent_speech.scoring import SilentSpeechCase

        return SilentSpeechCase(trial.training, trial.tests, seeds=context.seeds, scratch=context.scratch)

    def iterate_frames(
        self, scenario: SilentSpeechScenario, trial: FoldTrial, context: WorkerContext
    ) -> Iterator[LabelledFrame]:
        return self.prepare_case(scenario, trial, context).iterate_frames()


def _resolve_folds(folds: Folds, corpus: Corpus, units: list[Hashable], isolated: bool) -> Folds:
    """Return `folds` with a default for `by` or `count` if it has neither.

    Isolated words are split by take if every subject has 2 to 10 takes. Everything else is split by count.
    """
    if folds.count or folds.by:
        return folds
    fields = [recording.fields for recording in corpus.recordings]
    takes = [{f.get("take", "") for f in fields if f["subject"] == subject} for subject in corpus.subjects]
    if isolated and all("" not in subject_takes and 2 <= len(subject_takes) <= 10 for subject_takes in takes):
        return folds.model_copy(update={"by": "take"})
    min_unit_count = min(
        len({u for u, f in zip(units, fields, strict=True) if f["subject"] == s}) for s in corpus.subjects
    )
    if min_unit_count < 2:
        problem = "a subject has only 1 distinct utterance, and training and testing require at least 2"
        raise ScenarioError(("subjects",), f"{problem}; add captures, or give 'folds', such as {{by: take}}")
    return folds.model_copy(update={"count": min(DEFAULT_FOLD_COUNT, min_unit_count)})
