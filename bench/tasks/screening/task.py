"""The screening task: its metrics, and the controls of its audit."""

from typing import ClassVar

from bench.acoustics.scene_validation import validate_scene
from bench.corpus.subjects import Corpus
from bench.interfaces.task import Case, WorkerContext
from bench.scenario.code_entries import AlgorithmEntry
from bench.scenario.errors import ScenarioError
from bench.tasks.audio_task import AudioTask
from bench.tasks.screening.algorithms.registry import ALGORITHMS, DEFAULT_ALGORITHMS, RECOMMENDED
from bench.tasks.screening.cohort import Cohort, load_cohort
from bench.tasks.screening.schema import ScreeningScenario
from bench.tasks.screening.trial_planning import ScreeningTrial, plan_screening_trials
from lab.notebook.records import Metric


class ScreeningTask(AudioTask[ScreeningScenario, ScreeningTrial]):
    schema = ScreeningScenario
    algorithms = ALGORITHMS
    recommended = RECOMMENDED
    metrics = (
        Metric("auc", "", "higher", 0.01, "auc", minimum=0, maximum=1),
        Metric("auc_age_matched", "", "higher", 0.02, "matched-auc", minimum=0, maximum=1),
        Metric("accuracy", "", "higher", 0.02, minimum=0, maximum=1),
        Metric("sensitivity", "", "higher", 0.02, minimum=0, maximum=1),
        Metric("specificity", "", "higher", 0.02, minimum=0, maximum=1),
        Metric("shuffled_auc", "", "neither", 0, minimum=0, maximum=1),
        Metric("permutation_p", "", "neither", 0, "p", minimum=0, maximum=1),
        Metric("leaky_segment_accuracy", "", "neither", 0, minimum=0, maximum=1),
        Metric("leaky_shuffled_accuracy", "", "neither", 0, minimum=0, maximum=1),
    )
    frontend_task = "separation"
    frontend_hazard = "separation alters a sustained vowel, and dcgmm-iva lowers the AUC on real voices by over 0.1"
    caution = (
        "For research only: this diagnoses nobody. A high score means the label in 'positive', the patients. "
        "'-alone' rows use no audio."
    )
    corpus_keys: ClassVar[set[str]] = {"subjects", "test_subjects", "strangers", "positive", "audit", "rate"}

    def load_corpus(self, scenario: ScreeningScenario) -> Corpus:
        return load_cohort(scenario)

    def select_algorithms(self, scenario: ScreeningScenario, corpus: Corpus) -> list[AlgorithmEntry]:
        """Return the scenario's algorithms, or the default ones, and a baseline for each known covariate."""
        assert isinstance(corpus, Cohort)
        covariates = [
            name for name in corpus.people[0].covariates if any(p.covariates.get(name) for p in corpus.people)
        ]
        names = {covariate: f"{covariate.removeprefix('table.').replace(' ', '-')}-alone" for covariate in covariates}
        baselines = [
            AlgorithmEntry.model_validate({"use": "alone", "name": name, "fact": covariate})
            for covariate, name in names.items()
        ]
        return [*(scenario.algorithms or (AlgorithmEntry(use=name) for name in DEFAULT_ALGORITHMS)), *baselines]

    def estimate_playback_seconds(self, scenario: ScreeningScenario, trial: ScreeningTrial) -> float:
        """Return the duration of the test recordings. Training is not played, and interferers are concurrent."""
        return trial.tested_seconds

    def plan_trials(self, scenario: ScreeningScenario, corpus: Corpus) -> list[ScreeningTrial]:
        assert isinstance(corpus, Cohort)
        validate_scene(scenario)
        if len(scenario.speakers) > 1 and not scenario.interferers:
            problem = f"{len(scenario.speakers)} speakers require a separate corpus in 'interferers'"
            raise ScenarioError(("speakers",), f"{problem}, so that no subject is an interferer")
        return plan_screening_trials(scenario, corpus)

    def prepare_case(self, scenario: ScreeningScenario, trial: ScreeningTrial, context: WorkerContext) -> Case:
        from bench.tasks.screening.scoring import ScreeningCase

        return ScreeningCase(scenario, trial, context)
