"""The input and output types of a recogniser."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from bench.dsp.arrays import FloatArray, IntArray
from bench.tasks.silent_speech.clip import Clip

SILENCE = "sil"


@dataclass(frozen=True)
class LabelledClip:
    clip: Clip
    labels: list[str]
    """Its phones, with `sil` for silence, or its one label."""
    starts: IntArray | None
    """The first frame of each label at 100 Hz, or None if the labels have no times."""


@dataclass(frozen=True)
class Fold:
    training: list[LabelledClip]
    tests: list[Clip]
    """In random order, and without their audio."""
    isolated: bool
    """Whether each clip has one label, rather than a sequence of phones."""
    rng: np.random.Generator

    @property
    def clips(self) -> list[Clip]:
        """The training clips, followed by the test clips."""
        return [*(labelled.clip for labelled in self.training), *self.tests]


@dataclass(frozen=True)
class Recognised:
    """A recogniser may return this, or just the labels."""

    labels: Sequence[str] | Sequence[Sequence[str]]
    """For each test, its label or its phones."""
    images: dict[str, FloatArray] = field(default_factory=dict)
    """Stacks [images, rows, columns] for the lab to show."""
