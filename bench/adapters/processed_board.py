"""A board that processes audio, as an algorithm of any audio task. It is scored against its own raw microphone."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from bench.interfaces.algorithm import BuiltInAlgorithm
from bench.interfaces.results import ScoringResult
from bench.metrics.guards import SIGNAL_METRICS
from bench.rig.channel_routing import list_capture_routes
from bench.scenario.fields import Name, Settings
from bench.scenario.schema import AudioScenario, Scenario
from lab.errors import format_suggestion
from lab.notebook import artefacts
from lab.notebook.records import Metric, Score

METRICS = (
    Metric("gain", "dB", "higher", 0.2),
    *SIGNAL_METRICS,
    Metric("drift", "ppm", "neither", 5),
)


class ProcessedSettings(Settings):
    node: Name


class ProcessedBoard(BuiltInAlgorithm):
    def check_compatibility(self, scenario: AudioScenario, settings: ProcessedSettings) -> str | None:
        nodes = [route.node for route in list_capture_routes(scenario) if route.processed is not None]
        if settings.node in nodes:
            return None
        hint = f"; {format_suggestion(settings.node, nodes)}" if nodes else ""
        return f"no node '{settings.node}' has a 'device' and a 'processed' channel{hint}"

    def get_observer_name(self, settings: ProcessedSettings) -> str:
        return settings.node

    def score_output(self, output: Sequence[Any], trial_name: str, subjects: list[str]) -> ScoringResult:
        """Score what the board made of each playback, and keep the audio of the first."""
        from bench.corpus.audio import encode_wav
        from bench.metrics.sdr_improvement import measure_processing

        scores = []
        for playback in output:
            measured = measure_processing(playback.output, playback.raw, playback.reference, playback.rate)
            scores += [Score(name, value, trial_name, subjects[0]) for name, value in asdict(measured).items()]
        signals = {"raw": output[0].raw, "processed": output[0].output}
        audio = [
            artefacts.build_audio(name, encode_wav(signal, output[0].rate), subjects)
            for name, signal in signals.items()
        ]
        return ScoringResult(scores, audio)


PROCESSED = ProcessedBoard("processed", lambda playbacks: playbacks, ProcessedSettings, cacheable=False)


def list_processed_metrics(scenario: Scenario) -> tuple[Metric, ...]:
    """Return the metrics of a processed channel, if the scenario has one."""
    has_channel = isinstance(scenario, AudioScenario) and any(node.processed is not None for node in scenario.nodes)
    return METRICS if has_channel else ()
