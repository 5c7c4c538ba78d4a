"""File validation and trial planning for mixtures that were recorded elsewhere."""

from collections.abc import Iterator
from dataclasses import dataclass

from bench.acoustics.scene_validation import MAX_MICS
from bench.corpus.audio import open_audio, read_audio_info
from bench.corpus.multichannel_audio import count_channels
from bench.corpus.subjects import Corpus, Recording
from bench.interfaces.task import Trial
from bench.scenario.errors import ScenarioError, error_context
from bench.scenario.geometry import compute_mic_positions
from bench.tasks.separation.schema import RecordedMixture, SeparationScenario

MIN_SECONDS = 0.5
MAX_SAMPLES = 1 << 30  # over all channels: 4 GiB
MAX_REFERENCE_MISMATCH_SECONDS = 0.1  # between the durations of a reference and its mixture
MAX_NODE_MISMATCH_SECONDS = 1  # between the durations of the nodes' files; more produces a note
LOSSY_SUBTYPES = ("VORBIS", "OPUS", "MPEG_LAYER_I", "MPEG_LAYER_II", "MPEG_LAYER_III")
NO_TRUTH_MESSAGE = "an oracle needs each talker at every microphone, which 'recordings' do not have"


@dataclass(frozen=True)
class RecordingTrial(Trial):
    recorded: RecordedMixture
    label: str
    """The recording's name, which its repeats share."""


def load_recorded_corpus(scenario: SeparationScenario) -> Corpus:
    """Return a corpus with one subject for each recording: its mixture's files, followed by its references."""
    subjects: dict[str, list[Recording]] = {}
    notes: list[str] = []
    stems = [recorded.name or recorded.mixture[0].stem for recorded in scenario.recordings]
    for n, (recorded, stem) in enumerate(zip(scenario.recordings, stems, strict=True)):
        name = stem if stems.count(stem) == 1 else f"{stem} ({n + 1})"
        if name in subjects:
            raise ScenarioError(
                ("recordings", n, "name"), f"another recording is already named '{name}'; choose a unique name"
            )
        subjects[name] = []
        for key in ("mixture", "references"):
            with error_context("recordings", n, key):
                subjects[name] += [
                    Recording(path, *read_audio_info(path), {"subject": name}) for path in getattr(recorded, key)
                ]
        notes += _iterate_notes(subjects[name][: len(recorded.mixture)], scenario.rate)
    return Corpus(subjects, False, list(dict.fromkeys(notes)))


def _iterate_notes(mixture: list[Recording], rate: int) -> Iterator[str]:
    """Yield a note for a sample rate under `rate`, for each mismatched duration, and for each lossy codec."""
    first = mixture[0]
    if (lowest := min(mixture, key=lambda file: file.rate)).rate < rate:
        yield (
            f"{lowest.path} is at {lowest.rate} Hz, under the scenario's {rate} Hz, "
            "and the empty upper band degrades some algorithms and PESQ; lower 'rate'."
        )
    for file in mixture:
        if abs(file.seconds - first.seconds) > MAX_NODE_MISMATCH_SECONDS:
            yield f"{file.path} lasts {file.seconds:.1f} s, and is trimmed or padded to {first.seconds:.1f} s."
        with open_audio(file.path) as sound:
            codec = sound.subtype
        if codec in LOSSY_SUBTYPES:
            yield f"{file.path} uses the lossy codec {codec}, which alters phases between channels; use WAV or FLAC."


def plan_recording_trials(scenario: SeparationScenario, corpus: Corpus) -> list[RecordingTrial]:
    """Validate the files of each recording, and return one trial for each recording and repeat."""
    mic_count = sum(len(compute_mic_positions(node)) for node in scenario.nodes)
    if mic_count > MAX_MICS:
        raise ScenarioError(("nodes",), f"{mic_count} microphones, and the limit is {MAX_MICS}")
    trials = []
    for n, (recorded, (name, files)) in enumerate(zip(scenario.recordings, corpus.subjects.items(), strict=True)):
        mixture, references = files[: len(recorded.mixture)], files[len(recorded.mixture) :]
        with error_context("recordings", n):
            _validate_files(scenario, mixture=mixture, references=references, mic_count=mic_count)
        for repeat in range(1, scenario.repeats + 1):
            trial_name = name if repeat == 1 else f"{name}, repeat {repeat}"
            # Nodes that record to separate files stop at different times, so the first file sets the duration.
            trials.append(RecordingTrial(trial_name, mixture[0].seconds, recorded=recorded, label=name))
    return trials


def _validate_files(
    scenario: SeparationScenario, *, mixture: list[Recording], references: list[Recording], mic_count: int
) -> None:
    """Raise `ScenarioError` if a recording has the wrong channel count, or a file has an invalid duration."""
    if (channel_count := sum(count_channels(file.path) for file in mixture)) != mic_count:
        paths = ", ".join(str(file.path) for file in mixture)
        message = f"there are {channel_count} channels in {paths}, and the nodes have {mic_count} microphones"
        raise ScenarioError(("mixture",), message)
    seconds = mixture[0].seconds
    max_seconds = MAX_SAMPLES // (mic_count * scenario.rate)
    if not MIN_SECONDS <= seconds <= max_seconds:
        limit = f"{mic_count} channels at {scenario.rate} Hz must last {MIN_SECONDS} to {max_seconds} s"
        raise ScenarioError(("mixture",), f"{mixture[0].path} lasts {seconds:.2f} s, and {limit}")
    for file in references:
        if scenario.reference != "dry" and abs(file.seconds - seconds) > MAX_REFERENCE_MISMATCH_SECONDS:
            advice = "for speech that is not aligned with it, set 'reference: dry'"
            message = f"{file.path} lasts {file.seconds:.2f} s, and the mixture {seconds:.2f} s; {advice}"
            raise ScenarioError(("references",), message)
