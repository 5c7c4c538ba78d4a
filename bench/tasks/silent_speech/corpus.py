"""Open and label the captures that a scenario selects, before any trial starts."""

import hashlib
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from bench.corpus.duplicate_files import reject_duplicate_files
from bench.corpus.subjects import Corpus, Recording, filter_recordings, load_corpus
from bench.scenario.errors import ScenarioError, error_context
from bench.tasks.silent_speech.io_types import SILENCE
from bench.tasks.silent_speech.labelling import CaptureMetadata, read_annotations
from bench.tasks.silent_speech.phantom.script import generate_utterances
from bench.tasks.silent_speech.phantom.settings import Phantom
from bench.tasks.silent_speech.schema import Captures, Session, SilentSpeechScenario
from bench.tasks.silent_speech.sources import ClipSource, convert_capture_errors
from devices.ultrasound import formats
from devices.ultrasound.capture import Capture
from devices.ultrasound.view import View, check_view
from lab.errors import UserError, format_suggestion

MIN_CLIP_DURATION_S = 0.03
MAX_CLIP_DURATION_S = 600


@dataclass(frozen=True)
class TongueCorpus(Corpus):
    sources: list[ClipSource]
    """In the order of `recordings`."""

    @cached_property
    def fingerprint(self) -> str:
        # Stored runs hold this hash, so the repr of an annotation (and of `Segment`) must not change.
        listing = [
            (s.name, s.frame_count, s.annotation, r.fields) for s, r in zip(self.sources, self.recordings, strict=True)
        ]
        return hashlib.sha256(ascii(listing).encode()).hexdigest()

    def drop_recordings(self, paths: Collection[Path]) -> Self:
        sources = [source for source, r in zip(self.sources, self.recordings, strict=True) if r.path not in paths]
        return replace(super().drop_recordings(paths), sources=sources)


def load_captures(scenario: SilentSpeechScenario) -> TongueCorpus:
    """Return the scenario's phantom or file corpus, and check that each key of `captures.sessions` matches a clip."""
    phantom = scenario.subjects.phantom
    corpus = _load_phantom(scenario, phantom) if phantom else _load_files(scenario)
    known = {name for recording in corpus.recordings for name in _list_session_keys(recording.fields)}
    for name in scenario.captures.sessions:
        if name not in known:
            raise ScenarioError(
                ("captures", "sessions", name), f"matches no subject or session; {format_suggestion(name, known)}"
            )
    return corpus


def _list_session_keys(fields: dict[str, str]) -> list[str]:
    """Return the keys of `captures.sessions` that apply to a recording, the most specific last."""
    subject, session = fields["subject"], fields.get("session")
    return [subject, session, f"{subject}/{session}"] if session else [subject]


def _resolve_session(captures: Captures, fields: dict[str, str]) -> Session:
    for name in _list_session_keys(fields):
        if name in captures.sessions:
            captures = captures.model_copy(update=captures.sessions[name].model_dump(exclude_none=True))
    return captures


def _build_view(captures: Captures, fields: dict[str, str]) -> View:
    session = _resolve_session(captures, fields)
    return View(
        crop=session.crop,
        mirror=bool(session.mirror),
        flip=bool(session.flip),
        offset=session.offset or 0,
        size=captures.size,
    )


def _load_files(scenario: SilentSpeechScenario) -> TongueCorpus:
    directory = scenario.subjects.corpus
    captures = scenario.captures
    assert directory
    opened: dict[Path, tuple[Capture, Path | None]] = {}

    def inspect_capture(path: Path, fields: dict[str, str]) -> tuple[float, int]:
        audio = directory / fields["audio"].replace("\\", "/") if fields.get("audio") else None
        with convert_capture_errors():
            capture = formats.open_capture(path, audio, _resolve_session(captures, fields).frame_rate)
        with convert_capture_errors(f"{path}: "):
            check_view(capture, _build_view(captures, fields))
        seconds = float(capture.times[-1] - capture.times[0])
        if not MIN_CLIP_DURATION_S <= seconds <= MAX_CLIP_DURATION_S:
            raise UserError(
                f"{path} lasts {seconds:.3g} s, but a clip must last {MIN_CLIP_DURATION_S} to {MAX_CLIP_DURATION_S} s"
            )
        opened[path] = capture, audio
        return seconds, 0

    with error_context("subjects"):
        corpus = load_corpus(scenario.subjects, inspect_capture, formats.SUFFIXES)
        reject_duplicate_files(recording.path for recording in corpus.recordings)
    metadata = [CaptureMetadata(r.path, r.fields, opened[r.path][0].prompt) for r in corpus.recordings]
    with error_context("labels"), convert_capture_errors():
        annotations = read_annotations(metadata, scenario.labels, directory)
    sources = []
    for recording, annotation in zip(corpus.recordings, annotations, strict=True):
        path = recording.path
        capture, audio = opened[path]
        view = _build_view(captures, recording.fields)
        source = ClipSource(
            name=(path.relative_to(directory) if path.is_relative_to(directory) else path).as_posix(),
            subject=recording.subject,
            session=recording.fields.get("session", ""),
            frame_count=len(capture.times),
            annotation=annotation,
            view=view,
            origin=path,
            audio=audio,
            frame_rate=_resolve_session(captures, recording.fields).frame_rate,
            may_show_patient_name=capture.clinical and not view.crop,
        )
        sources.append(source)
    notes = [*corpus.warnings, *_describe_singleton_labels(sources)]
    return TongueCorpus(corpus.subjects, corpus.synthetic, notes, sources)


def _describe_singleton_labels(sources: list[ClipSource]) -> list[str]:
    counts = Counter((source.subject, source.annotation) for source in sources if isinstance(source.annotation, str))
    if not (singletons := [pair for pair, count in counts.items() if count == 1]):
        return []
    example = f"such as '{singletons[0][1]}' by {singletons[0][0]}"
    return [
        f"{len(singletons)} of the labels occur only once for a subject, {example}, so that subject cannot train them."
    ]


def _load_phantom(scenario: SilentSpeechScenario, phantom: Phantom) -> TongueCorpus:
    if scenario.labels.source not in (None, "transcript"):
        raise ScenarioError(
            ("labels", "from"),
            f"with the phantom, omit it or use 'transcript' (no phone times); got '{scenario.labels.source}'",
        )
    utterances = {Path(utterance.name): utterance for utterance in generate_utterances(phantom)}
    with error_context("subjects"):
        selected_paths = filter_recordings(
            {path: utterance.fields for path, utterance in utterances.items()}, scenario.subjects
        )
    subjects: dict[str, list[Recording]] = {}
    sources = []
    for path in selected_paths:
        utterance = utterances[path]
        fields = utterance.fields
        subjects.setdefault(fields["subject"], []).append(Recording(path, utterance.seconds, 0, fields))
        phones = tuple(segment.label for segment in utterance.segments if segment.label != SILENCE)
        source = ClipSource(
            name=path.name,
            subject=fields["subject"],
            session=fields["session"],
            frame_count=round(utterance.seconds * phantom.frame_rate),
            annotation=phones if scenario.labels.source else fields.get("label") or utterance.segments,
            view=_build_view(scenario.captures, fields),
            origin=utterance,
            phantom=phantom,
        )
        sources.append(source)
    return TongueCorpus(subjects, True, [], sources)
