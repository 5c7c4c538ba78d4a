"""Build a recogniser's input for one fold, and score its output."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bench.corpus.digests import compute_digest
from bench.corpus.subjects import get_natural_sort_key
from bench.interfaces.results import MetricItem, ScoringResult, SourceRecording
from bench.interfaces.task import Case, LabelledFrame
from bench.scenario.seeds import Seeds
from bench.tasks.silent_speech.artefacts import build_capture_artefact
from bench.tasks.silent_speech.clip_cache import load_clips
from bench.tasks.silent_speech.edit_errors import align_labels
from bench.tasks.silent_speech.io_types import SILENCE, Fold, LabelledClip, Recognised
from bench.tasks.silent_speech.label_alignment import align_labels_to_frames
from bench.tasks.silent_speech.sources import ClipSource
from bench.tasks.silent_speech.transcripts import load_label_segments
from lab.errors import UserError
from lab.notebook import artefacts
from lab.notebook.records import Artefact, Score

GAP = "(none)"
MAX_LISTED_TESTS = 30
MAX_CONFUSION_LABELS = 120


class SilentSpeechCase(Case):
    def __init__(
        self, training: Sequence[ClipSource], tests: Sequence[ClipSource], seeds: Seeds, scratch: Path
    ) -> None:
        sources = [*training, *(tests[index] for index in seeds.create_rng("order").permutation(len(tests)))]
        clips = load_clips(sources, scratch)
        timed = load_label_segments(sources, scratch)
        self.isolated = isinstance(sources[0].annotation, str)
        labelled_clips = []
        counts = Counter[str]()
        for source, clip, segments in zip(sources, clips, timed, strict=True):
            captured_count = len(source.open().times) if source.phantom else source.frame_count
            counts["repeated_frames"] += captured_count - len(clip.times)
            if segments is None:
                labelled_clips.append(LabelledClip(clip, source.labels, None))
                continue
            frame_labels = align_labels_to_frames(segments, clip.feature_times)
            counts.update(phones_outside=frame_labels.outside_count, short_phones=frame_labels.short_count)
            if set(frame_labels.labels) == {SILENCE}:
                span = f"{clip.times[0]:.2f} to {clip.times[-1]:.2f} s"
                raise UserError(f"no phone of {source.name} lies within its frames, {span}; check 'captures.offset'")
            labelled_clips.append(LabelledClip(clip, frame_labels.labels, frame_labels.starts))

        training_count = len(training)
        self.training, self.tests = labelled_clips[:training_count], labelled_clips[training_count:]
        self.test_sources, self.segments = sources[training_count:], timed[training_count:]
        files = ((source, source.origin) for source in tests)
        self.sources = [
            SourceRecording(s.subject, path, " ".join(s.labels)) for s, path in files if isinstance(path, Path)
        ]
        self.context = compute_digest(seeds.seed, sorted(source.compute_digest() for source in training))
        self.subjects = list(dict.fromkeys(source.subject for source in sources))
        self.conditions = {name: float(count) for name, count in counts.items()}
        self.omits_images = any(source.may_show_patient_name for source in sources)
        if self.omits_images:
            self.artefacts = [
                artefacts.build_text("no pictures", "DICOM images may show a patient's name; set 'captures.crop'.")
            ]
        else:
            self.artefacts = [build_capture_artefact(self.test_sources[0], self.tests[0].clip, self.segments[0])]

    def build_input(self, oracle: bool, rng: np.random.Generator) -> Fold:
        training = [replace(labelled, labels=list(labelled.labels)) for labelled in self.training]
        return Fold(training=training, tests=[test.clip for test in self.tests], isolated=self.isolated, rng=rng)

    def score_output(self, output: Any, metrics: Sequence[str]) -> ScoringResult:
        recognised = output if isinstance(output, Recognised) else Recognised(output)
        items = []
        scores = []
        lines = []
        pairs = Counter[tuple[str, str]]()
        for source, test, answer in zip(
            self.test_sources, self.tests, self._validate_answers(recognised.labels), strict=True
        ):
            reference, hypothesis = (
                [p for p in labels if self.isolated or p != SILENCE] for labels in (test.labels, answer)
            )
            errors = align_labels(reference, hypothesis)
            pairs.update((true_label or GAP, predicted_label or GAP) for true_label, predicted_label in errors.pairs)
            lines.append(f"{source.name}\n  said        {' '.join(reference)}\n  recognised  {' '.join(hypothesis)}")
            fields = {"session": source.session}
            digest = source.compute_digest()
            build_score = partial(Score, unit=source.name, subject=source.subject, item=digest)
            item = MetricItem(
                output=hypothesis[0] if self.isolated else hypothesis,
                reference=reference[0] if self.isolated else reference,
                input=test.clip,
                transcript=" ".join(reference),
                unit=source.name,
                subject=source.subject,
                digest=digest,
            )
            items.append(item)
            if self.isolated:
                scores.append(
                    build_score("accuracy", float(reference == hypothesis), fields=fields | {"label": reference[0]})
                )
                continue
            correct_count = errors.reference_length - errors.total
            scores.append(build_score("phone_accuracy", correct_count, weight=errors.reference_length, fields=fields))
            scores += [
                build_score("phones", errors.reference_length),
                build_score("deletions", errors.deletions),
                build_score("substitutions", errors.substitutions),
                build_score("insertions", errors.insertions),
            ]
        images = {} if self.omits_images else recognised.images
        result_artefacts = [artefacts.build_image_grid(name, stack, self.subjects) for name, stack in images.items()]
        result_artefacts += [
            *self._build_confusion_artefacts(pairs),
            artefacts.build_text("tests", "\n".join(lines[:MAX_LISTED_TESTS]), self.subjects),
        ]
        return ScoringResult(scores, result_artefacts, items)

    def _validate_answers(self, answers: Any) -> list[list[str]]:
        """Return the labels of each test as a list. Raise `UserError` for a wrong count, type or label."""
        if not isinstance(answers, Sequence | np.ndarray) or len(answers) != len(self.tests):
            raise UserError(f"the algorithm should return an answer for each of the {len(self.tests)} tests")
        known = {SILENCE, *(label for labelled in self.training for label in labelled.labels)}
        for answer in answers:
            if isinstance(answer, str) != self.isolated or not isinstance(answer, Sequence | np.ndarray):
                expected = "one label" if self.isolated else "a list of phones"
                raise UserError(f"each answer should be {expected}, got {type(answer).__name__}")
        label_lists = [[answer] if self.isolated else list(answer) for answer in answers]
        if unknown := [label for answer in label_lists for label in answer if label not in known]:
            raise UserError(f"the algorithm returned {unknown[0]!r}, which is not a label of the training clips")
        return [[str(label) for label in answer] for answer in label_lists]

    def _build_confusion_artefacts(self, pairs: Counter[tuple[str, str]]) -> list[Artefact]:
        """Return the confusion matrix of `pairs`, or nothing if it exceeds `MAX_CONFUSION_LABELS` labels."""
        names = sorted(
            {label for labelled in (*self.training, *self.tests) for label in labelled.labels}, key=get_natural_sort_key
        )
        names = names if self.isolated else [*(name for name in names if name != SILENCE), GAP]
        if len(names) > MAX_CONFUSION_LABELS:
            return []
        table = [[pairs[true_label, predicted_label] for predicted_label in names] for true_label in names]
        return [artefacts.build_count_matrix("said (down) and recognised (across)", names, names, table)]

    def iterate_frames(self) -> Iterator[LabelledFrame]:
        """Yield each test frame that has a label other than silence."""
        for source, test, segments in zip(self.test_sources, self.tests, self.segments, strict=True):
            frames = (frame for block in test.clip.frames() for frame in block)
            speech_segments = [segment for segment in segments or () if segment.label != SILENCE]
            labels = np.full(len(test.clip.times), test.labels[0] if self.isolated else "", object)
            for segment in reversed(speech_segments):
                labels[slice(*test.clip.times.searchsorted([segment.start, segment.end]))] = segment.label
            for time, label, frame in zip(test.clip.times.tolist(), labels, frames, strict=True):
                if label:
                    pixels = None if source.may_show_patient_name else frame
                    yield LabelledFrame(
                        subject=source.subject, recording=source.name, label=label, seconds=time, pixels=pixels
                    )
