"""The commands task: its metrics, and how each subject's recordings are split into enrolment and tests."""

import math
from collections import defaultdict
from dataclasses import dataclass

from bench.acoustics.scene_validation import validate_scene
from bench.acoustics.source_placement import draw_talker_positions
from bench.corpus.audio import read_audio_info
from bench.corpus.digests import compute_digest, compute_file_digest
from bench.corpus.duplicate_files import reject_duplicate_files
from bench.corpus.subjects import Corpus, Recording, get_common_rate, get_natural_sort_key
from bench.corpus.utterances import Utterance
from bench.dsp.arrays import FloatArray
from bench.interfaces.task import Case, Trial, WorkerContext
from bench.rig import channel_routing
from bench.scenario.errors import ScenarioError, error_context
from bench.scenario.seeds import Seeds
from bench.signal_path.factory import open_signal_path
from bench.signal_path.frontend_chain import FrontendChain, draw_interferers, load_interferer_corpus
from bench.tasks.audio_task import AudioTask
from bench.tasks.commands.algorithms.registry import ALGORITHMS
from bench.tasks.commands.metrics import METRICS, build_scenario_metrics
from bench.tasks.commands.schema import CommandsScenario, Enrolment
from devices.voice_remote import messages
from lab.errors import format_suggestion
from lab.notebook.records import Metric

REVERB_TAIL_S = 0.15  # of a room's reverberation, captured after each word
MAX_CLIP_SECONDS = 30
MAX_CONTROL_WORDS = 3


@dataclass(frozen=True)
class SubjectTrial(Trial):
    subject: str
    enrolment: dict[str, list[Recording]]
    tests: list[Recording]
    rate: int
    source_positions: FloatArray | None
    vocabularies: dict[str, list[str]]
    """The words that each console recognises."""
    interferers: tuple[Utterance, ...]
    repeat: int


@dataclass(frozen=True)
class BackgroundTrial(Trial):
    """Playback of the `background` audio to the consoles."""

    control_words: dict[str, list[Recording]]
    """For each console, recordings of words in its vocabulary."""
    rate: int


class CommandsTask(AudioTask[CommandsScenario, SubjectTrial | BackgroundTrial]):
    schema = CommandsScenario
    algorithms = ALGORITHMS
    recommended = "noise-matched-dtw"
    frontend_task = "separation"
    frontend_hazard = ""
    metrics = METRICS

    def load_corpus(self, scenario: CommandsScenario) -> Corpus:
        corpus = super().load_corpus(scenario)
        with error_context("subjects"):
            for subject_recordings in corpus.subjects.values():
                reject_duplicate_files(recording.path for recording in subject_recordings)
        return corpus

    def list_scenario_metrics(self, scenario: CommandsScenario) -> tuple[Metric, ...]:
        return tuple(build_scenario_metrics(scenario))

    def estimate_playback_seconds(self, scenario: CommandsScenario, trial: SubjectTrial | BackgroundTrial) -> float:
        consoles = channel_routing.find_consoles(scenario).values()
        wait_s = max(
            (console.listen + (console.wake_gap + 1 if console.wake else 0) for console in consoles), default=0
        )
        capture_overhead_s = 2.5 if channel_routing.list_capture_routes(scenario) else 0
        clip_count = (
            len(trial.tests) if isinstance(trial, SubjectTrial) else 2 * len(trial.control_words) + trial.seconds / 60
        )
        return trial.seconds + clip_count * (wait_s + 0.5 + capture_overhead_s)

    def estimate_transfer_seconds(self, trial: SubjectTrial | BackgroundTrial, baud: int) -> float:
        # Two bytes a sample, ten bits a byte on the line, and 85 % of the line rate for payload.
        return trial.seconds * messages.RATE * 2 * 10 / baud / 0.85

    def plan_trials(self, scenario: CommandsScenario, corpus: Corpus) -> list[SubjectTrial | BackgroundTrial]:
        uses_hardware = channel_routing.get_playback_card(scenario) is not None
        _validate_scene(scenario, uses_hardware)
        interferer_corpus = load_interferer_corpus(scenario, corpus)
        if scenario.frontend and (not scenario.enrol.clean or channel_routing.find_consoles(scenario)):
            raise ScenarioError(
                ("frontend",),
                "requires a clean enrolment to select its output stream; set 'enrol.clean: true' and use no console",
            )
        if scenario.repeats > 1 and not (uses_hardware or scenario.room or scenario.noise):
            raise ScenarioError(
                ("repeats",), f"got {scenario.repeats}, but without 'room' or 'noise' every repeat would be the same"
            )
        recordings = corpus.recordings
        if "label" not in recordings[0].fields:
            raise ScenarioError(
                ("subjects",),
                "the recordings need a 'label' field that names the spoken word; add it to the pattern or manifest",
            )
        for recording in recordings:
            if not recording.fields["label"]:
                raise ScenarioError(("subjects",), f"{recording.path} has no label")
        labels = {recording.fields["label"] for recording in recordings}
        for label in scenario.enrol.labels or ():
            if label not in labels:
                raise ScenarioError(
                    ("enrol", "labels"), f"no recording has the label '{label}'; {format_suggestion(label, labels)}"
                )
        _check_size_limits(scenario, recordings, len(set(scenario.enrol.labels or labels)))

        rate = scenario.rate or get_common_rate(recordings)
        vocabularies = _build_vocabularies(scenario, labels)
        needs_enrolment = not vocabularies or any(entry.use != "console" for entry in scenario.algorithms or ())
        tail_s = REVERB_TAIL_S if scenario.room else 0
        trials: list[SubjectTrial | BackgroundTrial] = []
        for subject, subject_recordings in corpus.subjects.items():
            if needs_enrolment:
                enrolment, tests = _split_recordings(subject, subject_recordings, scenario.enrol)
            else:
                enrolment, tests = {}, subject_recordings
            clips = [*tests, *(take for takes in enrolment.values() for take in takes)]
            for repeat in range(1, scenario.repeats + 1):
                seeds = Seeds(scenario.seed, subject if repeat == 1 else f"{subject} ({repeat})")
                source_positions = (
                    draw_talker_positions(scenario.speakers, scenario.room, seeds)
                    if scenario.room and not uses_hardware
                    else None
                )
                seconds = sum(clip.seconds + tail_s for clip in clips)
                interferers = draw_interferers(scenario, interferer_corpus, subject, seeds)
                trials.append(
                    SubjectTrial(
                        name=seeds.trial,
                        seconds=seconds,
                        subject=subject,
                        enrolment=enrolment,
                        tests=tests,
                        rate=rate,
                        source_positions=source_positions,
                        vocabularies=vocabularies,
                        interferers=interferers,
                        repeat=repeat,
                    )
                )
        if background := scenario.background:
            if not vocabularies and any(device.kind == "console" for device in scenario.devices.values()):
                return trials  # a sweep's simulated point
            if not vocabularies:
                raise ScenarioError(("background",), "requires an algorithm with 'use: console', got none")
            if any(entry.use == "processed" for entry in scenario.algorithms or ()):
                raise ScenarioError(
                    ("background",),
                    "is not recorded, so it cannot be combined with 'use: processed'; use separate scenarios",
                )
            with error_context("background", "path"):
                file_seconds = read_audio_info(background.path)[0]
            control_words = {name: _select_control_words(recordings, words) for name, words in vocabularies.items()}
            trials.append(
                BackgroundTrial(
                    name=channel_routing.BACKGROUND,
                    seconds=background.seconds or file_seconds,
                    control_words=control_words,
                    rate=rate,
                )
            )
        return trials

    def prepare_case(
        self, scenario: CommandsScenario, trial: SubjectTrial | BackgroundTrial, context: WorkerContext
    ) -> Case:
        from bench.tasks.commands.scoring import CommandsCase

        if isinstance(trial, BackgroundTrial):
            from bench.tasks.commands.false_trigger_case import FalseTriggerCase

            assert context.hardware
            unrecorded = scenario.model_copy(update={"nodes": []})  # hours of capture would exhaust memory
            path = open_signal_path(unrecorded, trial.rate, None, context.seeds, hardware=context.hardware)
            return FalseTriggerCase(
                scenario, control_words=trial.control_words, rate=trial.rate, path=path, hardware=context.hardware
            )
        path = open_signal_path(
            scenario, trial.rate, trial.source_positions, context.seeds, REVERB_TAIL_S, context.hardware
        )
        return CommandsCase(
            subject=trial.subject,
            enrolment=trial.enrolment,
            tests=trial.tests,
            chain=FrontendChain(path, trial.rate, trial.interferers, context.frontend),
            clean_enrolment=scenario.enrol.clean,
            seeds=context.seeds,
            vocabularies=trial.vocabularies,
            context=_compute_context(scenario, trial),
        )


def _compute_context(scenario: CommandsScenario, trial: SubjectTrial) -> str:
    """Return the digest of the draws and recordings that every test of the trial depends on."""
    paths = [take.path for takes in trial.enrolment.values() for take in takes]
    paths += [path for utterance in trial.interferers for path in utterance.paths]
    if trial.interferers or scenario.frontend:  # then the tests are processed as one stream
        paths += [test.path for test in trial.tests]
    return compute_digest(scenario.seed, trial.repeat, sorted(map(compute_file_digest, paths)))


def _validate_scene(scenario: CommandsScenario, uses_hardware: bool) -> None:
    """Validate the scene. With hardware playback, the room's geometry is optional."""
    validate_scene(
        scenario.model_copy(update={"nodes": [], "speakers": []}) if uses_hardware and not scenario.room else scenario
    )


def _build_vocabularies(scenario: CommandsScenario, labels: set[str]) -> dict[str, list[str]]:
    """Return the words that each console recognises, by device name."""
    vocabularies = {}
    for name, console in channel_routing.find_consoles(scenario).items():
        words = (
            console.words
            or console.labels.values()
            or scenario.enrol.labels
            or sorted(labels, key=get_natural_sort_key)
        )
        vocabularies[name] = [word for word in dict.fromkeys(words) if word not in console.reject]
        if not labels & set(vocabularies[name]):
            problem = f"no recording has a label in its vocabulary; the labels are {', '.join(sorted(labels)[:20])}"
            raise ScenarioError(("devices", name), problem)
    return vocabularies


def _select_control_words(recordings: list[Recording], words: list[str]) -> list[Recording]:
    """Return up to MAX_CONTROL_WORDS recordings of `words`, evenly spaced so that they span the subjects."""
    candidates = [recording for recording in recordings if recording.fields["label"] in words]
    stride = math.ceil(len(candidates) / MAX_CONTROL_WORDS)
    return candidates[::stride]


def _check_size_limits(scenario: CommandsScenario, recordings: list[Recording], word_count: int) -> None:
    """Raise ScenarioError if the vocabulary is too large for the remote, or a recording is too long."""
    on_board = any(entry.use == "device" for entry in scenario.algorithms or ())
    if on_board and word_count > messages.MAX_WORDS:
        problem = f"the remote stores at most {messages.MAX_WORDS} words, got {word_count}; set 'labels' to fewer"
        raise ScenarioError(("enrol",), problem)
    max_seconds = messages.MAX_SAMPLES / messages.RATE if on_board else MAX_CLIP_SECONDS
    if scenario.room:
        max_seconds -= REVERB_TAIL_S + scenario.speakers[0].start
    if (longest := max(recordings, key=lambda recording: recording.seconds)).seconds > max_seconds:
        limit = f"the maximum for {'the remote' if on_board else 'a command'} is {max_seconds:g} s"
        raise ScenarioError(("subjects",), f"{longest.path} lasts {longest.seconds:.1f} s; {limit}")


def _split_recordings(
    subject: str, recordings: list[Recording], enrol: Enrolment
) -> tuple[dict[str, list[Recording]], list[Recording]]:
    """Return the subject's enrolment takes by word, and the remaining recordings as tests."""
    by_word = defaultdict(list)
    for recording in recordings:
        by_word[recording.fields["label"]].append(recording)
    words = list(dict.fromkeys(enrol.labels or sorted(by_word, key=get_natural_sort_key)))
    for word in words:
        if len(by_word[word]) < enrol.takes:
            problem = f"subject '{subject}' has {len(by_word[word])} of the {enrol.takes} takes of '{word}' to enrol"
            raise ScenarioError(("enrol",), f"{problem}; exclude the subject or the word")
    tests = [take for word, takes in by_word.items() for take in takes[enrol.takes if word in words else 0 :]]
    if not tests:
        raise ScenarioError(
            ("enrol",), f"'takes: {enrol.takes}' leaves nothing to test for subject '{subject}'; reduce it"
        )
    return {word: by_word[word][: enrol.takes] for word in words}, tests
