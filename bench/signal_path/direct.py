"""The signal path without a room: one unmodified recording, plus the scenario's noise."""

from collections.abc import Sequence

import numpy as np

from bench.acoustics.noise import draw_noise, scale_to_snr
from bench.dsp.arrays import FloatArray
from bench.scenario.scene_schema import Noise
from bench.scenario.seeds import Seeds
from bench.signal_path.protocol import ReceivedSignals
from lab.notebook.records import Artefact


class DirectPath:
    def __init__(self, noises: Sequence[Noise], rate: int, seeds: Seeds) -> None:
        self._noises = noises
        self._rate = rate
        self._seeds = seeds
        self.conditions: dict[str, float] = {}
        self.artefacts: list[Artefact] = []

    def transmit_speech(self, speech: list[FloatArray], *identity: str) -> ReceivedSignals:
        (signal,) = speech
        noise = np.zeros_like(signal[None])
        for index, spec in enumerate(self._noises):
            rng = self._seeds.create_rng("noise", index, *identity)
            unscaled = draw_noise(spec, np.zeros((1, 3)), samples=len(signal), rate=self._rate, rng=rng)
            noise += scale_to_snr(spec, unscaled, signal)
        return ReceivedSignals(signal[None, None], noise, signal + noise)
