"""Scoring of a separation algorithm's output, for rendered and recorded scenes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from bench.corpus.audio import encode_wav
from bench.dsp.arrays import FloatArray, IntArray
from bench.dsp.delay import Delay, estimate_latency
from bench.interfaces.results import MetricItem, ScoringResult
from bench.interfaces.task import Case
from bench.metrics.aligned_sdr import crop_to_output, match_delayed_estimates, match_dry_references, remove_delay
from bench.metrics.clipping import measure_clipping
from bench.metrics.guards import CLIPPING, DELAY, LEVEL, POLARITY
from bench.metrics.level import measure_level
from bench.metrics.pesq import compute_pesq
from bench.metrics.sdr import compute_si_sdr
from bench.metrics.stoi import compute_stoi
from bench.scenario.geometry import build_array_layout
from bench.tasks.separation.bearing_scores import score_bearings
from bench.tasks.separation.bearings import build_apertures
from bench.tasks.separation.io_types import Separated
from bench.tasks.separation.output_validation import validate_optional_array, validate_signals
from bench.tasks.separation.schema import SeparationScenario
from lab.errors import UserError
from lab.notebook import artefacts
from lab.notebook.records import Artefact, Score

MAX_LATENCY_SECONDS = 1.0
OPTIONAL_QUALITY_METRICS: dict[str, Callable[[FloatArray, FloatArray, int], float | None]] = {
    "si_sdr": lambda reference, estimate, rate: compute_si_sdr(reference, estimate),
    "stoi": compute_stoi,
    "pesq": compute_pesq,
}
"""Computed only on request, unlike `sdr`, which pairs the outputs with the talkers."""


class SeparationCase(Case):
    """One scene and the references that outputs are scored against. Subclasses build the algorithm's input.

    `first_channel` [samples] is the reference microphone's signal. `source_positions` [talkers, 3] are NaN if unknown.
    `images` [talkers, samples] are the talkers alone at that microphone, and `references` are those or the dry speech.
    Both are None if unknown.
    """

    def __init__(
        self,
        scenario: SeparationScenario,
        *,
        name: str,
        subjects: list[str],
        source_positions: FloatArray,
        first_channel: FloatArray,
        references: FloatArray | None,
        images: FloatArray | None,
    ) -> None:
        self.name = name
        self.talkers = subjects
        self.source_positions = source_positions
        self.references = references
        self.subjects = list(dict.fromkeys(subjects))
        self.rate = scenario.rate
        self.sample_count = len(first_channel)
        self._has_dry_references = scenario.reference == "dry"
        self.mics, self.nodes = build_array_layout(scenario.nodes)
        self.transcripts: list[str | None] = [None] * len(subjects)
        self._first_channel = first_channel
        self._images = images
        self._is_first_channel_silent = not first_channel.any()
        self.node_names = [node.name or f"node {j}" for j, node in enumerate(scenario.nodes, 1)]
        self.artefacts = [artefacts.build_audio("mixture", encode_wav(first_channel, self.rate), self.subjects)]
        if references is not None:
            self.artefacts += self._build_audio_artefacts("reference", references)

    def score_output(self, output: Any, metrics: Sequence[str]) -> ScoringResult:
        """Validate `output`, pair its signals with the talkers, and return their scores and artefacts."""
        separated = output if isinstance(output, Separated) else Separated(output)
        talker_count = len(self.talkers)
        signals = validate_signals(separated.signals, (talker_count, self.sample_count))
        if self._is_first_channel_silent and not signals.any():
            raise UserError("the first microphone is silent, and this algorithm derives its outputs from it")
        bearings = validate_optional_array(
            separated.bearings, name="bearings", axes="talkers, nodes", shape=(talker_count, len(self.nodes))
        )
        positions = validate_optional_array(
            separated.positions, name="positions", axes="talkers, 3", shape=self.source_positions.shape
        )
        has_source_positions = np.isfinite(self.source_positions).all()
        latencies = self._estimate_latencies(signals)

        order: IntArray = np.arange(talker_count)
        scores: list[Score] = []
        references = self.references
        if references is not None:
            order, scores, references = self._score_quality(references, signals, latencies=latencies, metrics=metrics)
        elif has_source_positions and positions is not None:
            distances = _compute_distances(self.source_positions[:, None], positions)
            order = linear_sum_assignment(np.nan_to_num(distances, nan=1e6))[1]
        scores += self._score_signals(signals, latencies, order)
        if positions is not None:
            for k, error in enumerate(_compute_distances(self.source_positions, positions[order])):
                if np.isfinite(error):
                    scores.append(Score("position_error", float(error), self.name, self.talkers[k], talker=k + 1))
        if has_source_positions and bearings is not None:
            nodes = build_apertures(self.mics, self.nodes)
            errors = score_bearings(nodes, self.source_positions, bearings=bearings, drawn_from=separated.drawn_from)
            scores += [Score(name, value, self.name) for name, value in errors.items()]
        if separated.bytes_per_node is not None:
            scores.append(Score("bytes_per_node", float(separated.bytes_per_node), self.name))
        return ScoringResult(
            scores,
            self._build_output_artefacts(signals, order=order, positions=positions, bearings=bearings),
            self._iterate_items(signals, latencies=latencies, order=order, references=references),
        )

    def _build_output_artefacts(
        self, signals: FloatArray, *, order: IntArray, positions: FloatArray | None, bearings: FloatArray | None
    ) -> list[Artefact]:
        """Return each talker's audio, position and bearings. `order` holds each talker's index in the output."""
        outputs = self._build_audio_artefacts("talker", [signals[n] for n in order])
        labels = [f"talker {k}" for k in range(1, len(order) + 1)]
        if positions is not None:
            matrix = artefacts.build_matrix("positions in metres", labels, ["x", "y", "z"], positions[order].round(3))
            outputs.append(matrix)
            if self.references is None:
                rows = [[label, *row] for label, row in zip(labels, matrix.data["values"], strict=True)]
                outputs.append(artefacts.build_table("positions", ["talker", "x", "y", "z"], rows, self.subjects))
        if bearings is not None:
            degrees = (np.degrees(bearings[order]) % 360).round(1)
            outputs.append(artefacts.build_matrix("bearings in degrees", labels, self.node_names, degrees))
        # Without references there are no quality scores, so the artefacts are the result and are always retained.
        return list(map(artefacts.retain_always, outputs)) if self.references is None else outputs

    def _iterate_items(
        self, signals: FloatArray, latencies: list[Delay], order: IntArray, references: FloatArray | None
    ) -> Iterator[MetricItem]:
        """Yield each talker's output without its delay, with the input and the reference cropped to match."""
        for k, n in enumerate(order):
            lag = latencies[n].samples
            mixture, output = remove_delay(self._first_channel, signals[n], lag)
            reference = None
            if references is not None and self._has_dry_references:  # it is already aligned with the output
                reference = remove_delay(self._first_channel, references[k], lag)[1]
            elif references is not None:
                reference = remove_delay(references[k], signals[n], lag)[0]
            yield MetricItem(
                output=output,
                reference=reference,
                input=mixture,
                rate=self.rate,
                transcript=self.transcripts[k],
                unit=self.name,
                subject=self.talkers[k],
                talker=k + 1,
            )

    def _estimate_latencies(self, signals: FloatArray) -> list[Delay]:
        """Return each signal's latency relative to the input, so that an offset reference adds no latency."""
        source = (
            self._images.sum(axis=0)
            if self._is_first_channel_silent and self._images is not None
            else self._first_channel
        )
        max_lag = min(round(MAX_LATENCY_SECONDS * self.rate), self.sample_count // 2)
        return [estimate_latency(source, signal, max_lag) for signal in signals]

    def _score_quality(
        self, references: FloatArray, signals: FloatArray, latencies: list[Delay], metrics: Sequence[str]
    ) -> tuple[IntArray, list[Score], FloatArray]:
        """Return each talker's index in `signals`, the quality scores, and the references (aligned, if dry)."""
        if not signals.any(axis=1).all():
            raise UserError("the algorithm returned silence for a talker, which cannot be matched or scored")
        lags = [latency.samples for latency in latencies]
        if self._has_dry_references:
            order, sdr, references = match_dry_references(references, signals, lags)
        else:
            order, sdr = match_delayed_estimates(references, signals, lags)
        scores = []
        for k, (subject, n) in enumerate(zip(self.talkers, order, strict=True)):
            if self._has_dry_references:
                pair = crop_to_output(references[k], signals[n], lags[n])
            else:
                pair = remove_delay(references[k], signals[n], lags[n])
            values = {"sdr": float(sdr[k])} | {
                name: compute(*pair, self.rate) for name, compute in OPTIONAL_QUALITY_METRICS.items() if name in metrics
            }
            scores += [Score(name, value, self.name, subject, talker=k + 1) for name, value in values.items()]
        return order, scores, references

    def _score_signals(self, signals: FloatArray, latencies: list[Delay], order: IntArray) -> list[Score]:
        """Return `level`, `delay`, `polarity` and `clipping` for each talker."""
        input_peak = float(np.abs(self._first_channel).max())
        rows = []
        for k, n in enumerate(order):
            target = self._first_channel if self._images is None else self._images[k]
            rows.append(
                {
                    LEVEL.name: measure_level(*remove_delay(target, signals[n], latencies[n].samples), self.rate),
                    DELAY.name: 1000 * latencies[n].samples / self.rate,
                    POLARITY.name: float(not latencies[n].inverted),
                    CLIPPING.name: measure_clipping(signals[n], input_peak),
                }
            )
        if self.references is None:
            # Outputs come in any order, which must not change the scores.
            rows.sort(key=lambda row: row[LEVEL.name], reverse=True)
        return [
            Score(name, value, self.name, subject, talker=talker)
            for talker, (subject, row) in enumerate(zip(self.talkers, rows, strict=True), 1)
            for name, value in row.items()
        ]

    def _build_audio_artefacts(self, label: str, signals: Iterable[FloatArray]) -> list[Artefact]:
        # A separated signal still contains the other talkers' speech, so each artefact lists all subjects.
        return [
            artefacts.build_audio(f"{label} {k}", encode_wav(signal, self.rate), self.subjects)
            for k, signal in enumerate(signals, 1)
        ]


def _compute_distances(expected: FloatArray, actual: FloatArray) -> FloatArray:
    """Return the distances between positions [..., 3] in metres. A NaN height is ignored; a NaN x or y gives NaN."""
    squares = np.square(expected - actual)
    return np.asarray(np.sqrt(squares[..., :2].sum(axis=-1) + np.nan_to_num(squares[..., 2])))
