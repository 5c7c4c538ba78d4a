"""The base of the tasks whose input passes through a signal path."""

from typing import TypeVar

from bench.interfaces.task import Task, TrialT
from bench.scenario.schema import AudioScenario
from bench.signal_path import factory

AudioScenarioT = TypeVar("AudioScenarioT", bound=AudioScenario)


class AudioTask(Task[AudioScenarioT, TrialT]):
    def get_path_kind(self, scenario: AudioScenarioT) -> str:
        return factory.get_path_kind(scenario)

    def estimate_playback_seconds(self, scenario: AudioScenarioT, trial: TrialT) -> float:
        """Return the time to play the mixture, and then each talker alone."""
        return trial.seconds * (len(scenario.speakers) + 1)
