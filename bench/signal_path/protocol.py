"""The interface that every signal path implements."""

from dataclasses import dataclass
from typing import Protocol

from bench.dsp.arrays import FloatArray
from lab.notebook.records import Artefact


@dataclass(frozen=True)
class ReceivedSignals:
    images: FloatArray
    """Each talker alone at each microphone [talkers, mics, samples]."""
    noise: FloatArray
    """[mics, samples]"""
    mixture: FloatArray
    """[mics, samples]"""


class SignalPath(Protocol):
    """The path from talkers to microphones for one trial, with fixed talker positions."""

    conditions: dict[str, float]
    """Measurements of the path itself, such as `rt60`."""
    artefacts: list[Artefact]

    def transmit_speech(self, speech: list[FloatArray], *identity: str) -> ReceivedSignals:
        """Play each talker's `speech` [samples], and return the microphone signals. `identity` seeds the noise."""
