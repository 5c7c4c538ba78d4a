"""The case of a scene that is rendered through a signal path: a simulated, measured or real room."""

import numpy as np

from bench.acoustics.clock_resampling import resample_to_clock
from bench.dsp.arrays import FloatArray
from bench.scenario.geometry import compute_mic_positions
from bench.signal_path.protocol import SignalPath
from bench.signal_path.simulated_room import SimulatedRoom
from bench.tasks.separation.io_types import Mixture, Truth
from bench.tasks.separation.schema import SeparationScenario
from bench.tasks.separation.scoring import SeparationCase
from lab.errors import UserError

MAX_COPIED_SAMPLES = 1 << 25
"""Over all microphones. A larger scene is not copied for each algorithm, and its full images are rendered on demand."""


class RenderedCase(SeparationCase):
    """`speech` holds each talker's dry signal [samples], which `path` transmits to the microphones."""

    def __init__(
        self,
        scenario: SeparationScenario,
        *,
        name: str,
        subjects: list[str],
        source_positions: FloatArray,
        path: SignalPath,
        speech: list[FloatArray],
    ) -> None:
        self._path = path
        self._speech = speech
        mic_count = sum(len(compute_mic_positions(node)) for node in scenario.nodes)
        ends = (
            speaker.start * scenario.rate + len(dry) for speaker, dry in zip(scenario.speakers, speech, strict=True)
        )
        self._is_large = mic_count * max(ends) > MAX_COPIED_SAMPLES
        if self._is_large and isinstance(path, SimulatedRoom):
            self.received = path.render_scene(speech, (), 1)
        else:
            self.received = path.transmit_speech(speech)
        first_channel = self.received.mixture[0]
        references = images = self.received.images[:, 0]
        if scenario.reference == "dry":
            references = _build_dry_references(scenario, speech, len(first_channel))
        for subject, reference in zip(subjects, references, strict=True):
            if not reference.any():
                raise UserError(f"the reference signal of '{subject}' is silent at the first microphone")
        super().__init__(
            scenario,
            name=name,
            subjects=subjects,
            source_positions=source_positions,
            first_channel=first_channel,
            references=references,
            images=images,
        )
        self.conditions = path.conditions
        self.artefacts = [*path.artefacts, *self.artefacts]

    def build_input(self, oracle: bool, rng: np.random.Generator) -> Mixture:
        truth = None
        if oracle and len(self.received.noise) < len(self.mics):
            all_channels = self._path.transmit_speech(self._speech)
            truth = Truth(all_channels.images, all_channels.noise, self.source_positions.copy())
        elif oracle:
            truth = Truth(self.received.images.copy(), self.received.noise.copy(), self.source_positions.copy())
        audio = self.received.mixture.view() if self._is_large else self.received.mixture.copy()
        audio.flags.writeable = not self._is_large
        return Mixture(
            audio, self.rate, mics=self.mics.copy(), nodes=self.nodes, talkers=len(self.talkers), rng=rng, truth=truth
        )


def _build_dry_references(scenario: SeparationScenario, speech: list[FloatArray], sample_count: int) -> FloatArray:
    """Return the dry speech [talkers, samples], resampled to the reference microphone's clock."""
    clock = scenario.nodes[0].clock
    ppm, offset = (clock.ppm, clock.offset) if clock else (0, 0)
    starts = [round((offset - speaker.start) * scenario.rate) for speaker in scenario.speakers]
    return np.concatenate(
        [resample_to_clock(dry[None], ppm, n, sample_count) for dry, n in zip(speech, starts, strict=True)]
    )
