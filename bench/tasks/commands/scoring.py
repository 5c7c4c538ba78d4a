"""One subject's trial: passes the clips through the signal path, builds the input, and scores the decisions."""

import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from bench.corpus.audio import encode_wav, read_mono
from bench.corpus.digests import compute_digest, compute_file_digest
from bench.corpus.subjects import Recording, get_natural_sort_key
from bench.dsp.arrays import FloatArray
from bench.interfaces.results import MetricItem, ScoringResult, SourceRecording
from bench.interfaces.task import Case
from bench.scenario.seeds import Seeds
from bench.signal_path.frontend_chain import FrontendChain
from bench.tasks.commands.io_types import ConsoleOutput, Decisions, ScriptResult, Session
from lab.errors import UserError
from lab.notebook import artefacts
from lab.notebook.records import Artefact, Score

REJECTED = "(rejected)"
WORD_END_DROP_DB = 30  # a word ends where its power falls this far below that of its loudest 10 ms
MAX_SIMILARITY_CLIPS = 12  # used to select one of a front end's output streams
MAX_DISTANCE_COLUMNS = 8  # columns in the table of distances
MAX_ERROR_CLIPS = 3  # misrecognised clips stored as audio artefacts


def _measure_trailing_silence(clip: FloatArray, rate: int) -> float:
    """Return the seconds of `clip` after the word's end, which are excluded from latency."""
    frame_samples = rate // 100
    power = np.add.reduceat(clip**2, np.arange(0, len(clip), frame_samples))
    last_frame = np.flatnonzero(power >= power.max() * 10 ** (-WORD_END_DROP_DB / 10))[-1]
    return max(0, len(clip) - (int(last_frame) + 1) * frame_samples) / rate


class CommandsCase(Case):
    def __init__(
        self,
        *,
        subject: str,
        enrolment: dict[str, list[Recording]],
        tests: list[Recording],
        chain: FrontendChain,
        clean_enrolment: bool,
        seeds: Seeds,
        vocabularies: dict[str, list[str]],
        context: str,
    ) -> None:
        """Transmit the clips through `chain`. `vocabularies` maps each console to the words that it recognises."""
        self.vocabularies = vocabularies
        self.context = context

        self.subjects = [subject, *(utterance.subject for utterance in chain.interferers)]
        self.rate = rate = chain.rate
        self.conditions = chain.path.conditions
        self.artefacts = chain.path.artefacts

        def load_clips(recordings: list[Recording], clean: bool = False) -> list[FloatArray]:
            clips = [read_mono(recording.path, rate) for recording in recordings]
            identities = [(recording.path.name, *recording.fields.values()) for recording in recordings]
            return clips if clean else chain.receive_clips(clips, identities, self._compute_enrolment_similarity)

        self.enrolment = {word: load_clips(takes, clean_enrolment) for word, takes in enrolment.items()}
        # Shuffled, so that a test's index does not reveal its label.
        self.order = seeds.create_rng("order").permutation(len(tests)).tolist()
        self.recordings = [tests[index] for index in self.order]
        self.true_labels = [recording.fields["label"] for recording in self.recordings]
        self.sources = [SourceRecording(subject, r.path, r.transcript or r.fields["label"]) for r in tests]
        self._item_digests = [compute_digest(compute_file_digest(r.path), r.fields["label"]) for r in self.recordings]
        self.tests = load_clips(self.recordings)
        timed_recordings = self.recordings if vocabularies else []
        self._trailing_silences_s = [
            _measure_trailing_silence(read_mono(recording.path, rate), rate) for recording in timed_recordings
        ]

    def _compute_enrolment_similarity(self, clips: list[FloatArray]) -> float:
        """Return the negated mean DTW distance from `clips` to their nearest enrolled words.

        The enrolment takes are the only reference for the user's voice that a real device has.
        """
        from bench.tasks.commands.algorithms.noise_matched_dtw.recogniser import recognise_words

        distances, _ = recognise_words(list(self.enrolment.values()), clips[:MAX_SIMILARITY_CLIPS], self.rate)
        return -float(distances.min(axis=1).mean())

    def build_input(self, oracle: bool, rng: np.random.Generator) -> Session:
        enrolment = {word: [take.copy() for take in takes] for word, takes in self.enrolment.items()}
        return Session(enrolment, [test.copy() for test in self.tests], self.rate, rng)

    def score_output(self, output: Any, metrics: Sequence[str]) -> ScoringResult:
        if isinstance(output, ScriptResult):
            met = [self._build_score("expectations_met", not failure, None) for failure in output.failures]
            unmet = "\n".join(filter(None, output.failures))
            return ScoringResult(met, [artefacts.build_text("unmet expectations", unmet)] if unmet else [])
        if isinstance(output, ConsoleOutput):
            decisions, scores = self._score_console(output)
            words = self.vocabularies[output.device]
        else:
            decisions = self._validate_decisions(output if isinstance(output, Decisions) else Decisions(output))
            scores = self._score_measurements(decisions)
            words = list(self.enrolment)
        accepted = [word is not None for word in decisions.words] if decisions.accepted is None else decisions.accepted
        in_vocabulary = [truth in words for truth in self.true_labels]
        tests = list(zip(self.true_labels, decisions.words, accepted, in_vocabulary, strict=True))
        for index, (truth, word, is_accepted, is_enrolled) in enumerate(tests):
            values = {"false_accept": is_accepted}
            if is_enrolled:
                is_correct = word == truth
                values = {
                    "accuracy": is_correct and is_accepted,
                    "top1_accuracy": is_correct,
                    "false_reject": not is_accepted,
                }
            fields = {name: value for name, value in self.recordings[index].fields.items() if name != "subject"}
            scores += [self._build_score(name, value, index, fields=fields) for name, value in values.items()]
        if decisions.doubt is not None and any(in_vocabulary) and not all(in_vocabulary):
            for index, rejection_score in enumerate(decisions.doubt):
                scores.append(
                    self._build_score("eer", -float(rejection_score), index, truth=float(in_vocabulary[index]))
                )
        outcomes = [word if is_accepted and word is not None else REJECTED for _, word, is_accepted, _ in tests]
        return ScoringResult(scores, self._build_artefacts(decisions, outcomes, words), self._iterate_items(outcomes))

    def _iterate_items(self, outcomes: list[str]) -> Iterator[MetricItem]:
        for index, outcome in enumerate(outcomes):
            yield MetricItem(
                output=None if outcome == REJECTED else outcome,
                reference=self.true_labels[index],
                input=self.tests[index],
                rate=self.rate,
                transcript=self.recordings[index].transcript or self.true_labels[index],
                unit=self.subjects[0],
                subject=self.subjects[0],
                digest=self._item_digests[index],
            )

    def _build_score(self, metric: str, value: float, test_index: int | None, **optional: Any) -> Score:
        """Return a score of one test or, without `test_index`, of the whole trial."""
        item = None if test_index is None else self._item_digests[test_index]
        return Score(metric, float(value), self.subjects[0], self.subjects[0], item=item, **optional)

    def _score_measurements(self, decisions: Decisions) -> list[Score]:
        """Return the scores that a board's driver measured. One value for each test belongs to that test."""
        return [
            self._build_score(name, value, index if len(values) == len(self.tests) else None)
            for name, values in decisions.measured.items()
            for index, value in enumerate(values)
        ]

    def _score_console(self, output: ConsoleOutput) -> tuple[Decisions, list[Score]]:
        """Return a console's first detection for each test, and scores for its reboots and its correct detections."""
        responses = output.answers[-len(self.tests) :]
        first_detections = [response.detections[0] if response.detections else None for response in responses]
        scores = [self._build_score("reboots", sum(response.crashed for response in output.answers), None)]
        for index, (response, detection) in enumerate(zip(responses, first_detections, strict=True)):
            if detection and detection.label == self.true_labels[index]:
                latency_ms = 1000 * (detection.time_s - response.seconds + self._trailing_silences_s[index])
                values = detection.values | {"latency": latency_ms}
                scores += [self._build_score(name, value, index) for name, value in values.items()]
        return Decisions([detection.label if detection else None for detection in first_detections]), scores

    def _validate_decisions(self, decisions: Decisions) -> Decisions:
        for name in ("words", "accepted", "doubt", "distances"):
            values = getattr(decisions, name)
            if (values is not None or name == "words") and np.shape(values) != (len(self.tests),):
                raise UserError(
                    f"the algorithm should return {name} for each of the {len(self.tests)} tests, "
                    f"got shape {np.shape(values)}"
                )
        for word in decisions.words:
            if word is not None and word not in self.enrolment:
                words = textwrap.shorten(repr(list(self.enrolment)), 200)
                raise UserError(f"the algorithm returned {word!r}, which is not one of the enrolled words, {words}")
        return decisions

    def _build_artefacts(self, decisions: Decisions, outcomes: list[str], words: list[str]) -> list[Artefact]:
        """Return the confusion matrix, the table of distances, and the audio of the first misrecognised tests."""
        labels = [*words, *sorted(set(self.true_labels) - set(words), key=get_natural_sort_key)]
        unlisted = sorted(set(outcomes) - {*words, REJECTED}, key=get_natural_sort_key)
        columns = [*words, *unlisted, REJECTED]
        counts = Counter(zip(self.true_labels, outcomes, strict=True))
        confusions = [[counts[label, outcome] for outcome in columns] for label in labels]
        results = [
            artefacts.build_count_matrix("words said (down) and recognised (across)", labels, columns, confusions)
        ]
        corpus_order = sorted(range(len(self.order)), key=self.order.__getitem__)
        if decisions.distances is not None:
            rows = [
                [decisions.distances[index] for index in corpus_order if self.true_labels[index] == label][
                    :MAX_DISTANCE_COLUMNS
                ]
                for label in labels
            ]
            column_count = max(map(len, rows))
            table = np.round([row + [np.nan] * (column_count - len(row)) for row in rows], 2)
            headers = [f"try {index + 1}" for index in range(column_count)]
            results.append(artefacts.build_matrix("distance to the nearest word", labels, headers, table))
        expected = [label if label in words else REJECTED for label in self.true_labels]
        error_indices = [index for index in corpus_order if outcomes[index] != expected[index]]
        for index in error_indices[:MAX_ERROR_CLIPS]:
            name = f"{self.true_labels[index]} as {outcomes[index]}: {self.recordings[index].path.stem}"
            results.append(artefacts.build_audio(name, encode_wav(self.tests[index], self.rate), self.subjects))
        return results
