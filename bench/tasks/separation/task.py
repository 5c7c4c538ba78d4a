"""The separation task: its metrics, trial planning and case preparation."""

import importlib.util
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from bench.acoustics.scene_validation import validate_scene
from bench.acoustics.source_placement import draw_talker_positions
from bench.corpus.digests import compute_digest, compute_file_digest
from bench.corpus.subjects import Corpus
from bench.corpus.utterances import Utterance, draw_utterance
from bench.dsp.arrays import FloatArray
from bench.interfaces.results import SourceRecording
from bench.interfaces.task import Case, Frontend, Trial, WorkerContext
from bench.metrics.guards import SIGNAL_METRICS
from bench.scenario.errors import ScenarioError
from bench.scenario.scene_schema import MAX_SCENE_SECONDS
from bench.scenario.schema import AudioScenario
from bench.scenario.seeds import Seeds
from bench.signal_path.factory import open_signal_path
from bench.tasks.audio_task import AudioTask
from bench.tasks.separation.algorithms.registry import ALGORITHMS
from bench.tasks.separation.frontend import wrap_as_frontend
from bench.tasks.separation.recordings import RecordingTrial, load_recorded_corpus, plan_recording_trials
from bench.tasks.separation.schema import SeparationScenario
from lab.notebook.records import Metric


@dataclass(frozen=True)
class SceneTrial(Trial):
    """A trial that is rendered through a room: each talker's utterance and position [talkers, 3]."""

    utterances: tuple[Utterance, ...]
    seats: FloatArray


class Separation(AudioTask[SeparationScenario, SceneTrial | RecordingTrial]):
    schema = SeparationScenario
    algorithms = ALGORITHMS
    corpus_keys: ClassVar[set[str]] = {"subjects", "recordings", "rate"}
    recommended = "dcgmm-iva"
    metrics = (
        Metric("sdr", "dB", "higher", 0.2, item_tolerance=3),
        Metric("si_sdr", "dB", "higher", 0.2, item_tolerance=3),
        Metric("stoi", "", "higher", 0.01, maximum=1, item_tolerance=0.15),
        Metric("pesq", "MOS", "higher", 0.05, minimum=1, item_tolerance=0.75),
        *SIGNAL_METRICS,
        Metric("doa_error", "degrees", "lower", 0.5, minimum=0, maximum=180),
        Metric("association_mismatch", "", "lower", 0.02, minimum=0, maximum=1),
        Metric("position_error", "m", "lower", 0.02, minimum=0, relative_change=0.1),
        Metric("bytes_per_node", "bytes", "lower", 1000, minimum=0),
    )

    def load_corpus(self, scenario: SeparationScenario) -> Corpus:
        return load_recorded_corpus(scenario) if scenario.recordings else super().load_corpus(scenario)

    def build_frontend(
        self, scenario: AudioScenario, compute_output: Callable[[Any], Any], rng: np.random.Generator
    ) -> Frontend:
        return wrap_as_frontend(scenario, compute_output, rng)

    def get_path_kind(self, scenario: SeparationScenario) -> str:
        return "recorded" if scenario.recordings else super().get_path_kind(scenario)

    def find_unavailable_metrics(self) -> dict[str, str]:
        if importlib.util.find_spec("pesq"):
            return {}
        return {"pesq": "PESQ is left out: it needs the 'pesq' extra (pip install pesq, with a C compiler)."}

    def plan_trials(self, scenario: SeparationScenario, corpus: Corpus) -> list[SceneTrial | RecordingTrial]:
        if scenario.recordings:
            return [*plan_recording_trials(scenario, corpus)]
        assert scenario.room
        validate_scene(scenario)
        subjects = list(corpus.subjects.values())
        speakers = scenario.speakers
        if len(subjects) < len(speakers):
            message = f"{len(speakers)} talkers need a subject each, and the corpus has {len(subjects)}"
            raise ScenarioError(("speakers",), message)
        scenes: list[SceneTrial | RecordingTrial] = []
        for repeat in range(1, scenario.repeats + 1):
            seeds = Seeds(scenario.seed, f"scene-{repeat:03}")
            subject_order = seeds.create_rng("subjects").permutation(len(subjects))
            utterances = tuple(
                draw_utterance(subjects[subject_order[k]], speaker.seconds, seeds.create_rng("speech", k))
                for k, speaker in enumerate(speakers)
            )
            seconds = max(
                speaker.start + utterance.seconds for speaker, utterance in zip(speakers, utterances, strict=True)
            )
            if seconds > MAX_SCENE_SECONDS:
                message = f"a scene would last {seconds:.0f} s, and the limit is {MAX_SCENE_SECONDS}; set 'seconds'"
                raise ScenarioError(("speakers",), message)
            positions = draw_talker_positions(speakers, scenario.room, seeds)
            scenes.append(SceneTrial(seeds.trial, seconds, utterances=utterances, seats=positions))
        return scenes

    def prepare_case(
        self, scenario: SeparationScenario, trial: SceneTrial | RecordingTrial, context: WorkerContext
    ) -> Case:
        from bench.tasks.separation.recorded_case import RecordedCase
        from bench.tasks.separation.rendered_case import RenderedCase

        case: RecordedCase | RenderedCase
        if isinstance(trial, RecordingTrial):
            case = RecordedCase(scenario, trial)
            case.item = compute_digest(*map(compute_file_digest, [*trial.recorded.mixture, *trial.recorded.references]))
            case.context = compute_digest(scenario.seed, trial.name.removeprefix(trial.label))
            case.sources = [
                SourceRecording(trial.label, path, talker=k) for k, path in enumerate(trial.recorded.references, 1)
            ]
            case.sources += [SourceRecording(trial.label, path, talker=0) for path in trial.recorded.mixture]
            return case
        speech = [utterance.read(scenario.rate) for utterance in trial.utterances]
        path = open_signal_path(
            scenario, scenario.rate, trial.seats, context.seeds, hardware=context.hardware, play_solos=True
        )
        case = RenderedCase(
            scenario,
            name=trial.name,
            subjects=[utterance.subject for utterance in trial.utterances],
            source_positions=trial.seats,
            path=path,
            speech=speech,
        )
        case.sources = [
            SourceRecording(utterance.subject, path, transcript, talker)
            for talker, utterance in enumerate(trial.utterances, 1)
            for path, transcript in zip(utterance.paths, utterance.transcripts, strict=True)
        ]
        case.transcripts = [utterance.transcripts[0] if utterance.is_whole else None for utterance in trial.utterances]
        file_digests = [list(map(compute_file_digest, utterance.paths)) for utterance in trial.utterances]
        case.item = case.context = compute_digest(scenario.seed, trial.name, file_digests)
        return case
