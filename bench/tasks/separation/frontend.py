"""A separation algorithm as a stage in front of another task."""

from collections.abc import Callable
from typing import Any

import numpy as np

from bench.dsp.arrays import FloatArray
from bench.interfaces.task import Frontend
from bench.scenario.geometry import build_array_layout
from bench.scenario.schema import AudioScenario
from bench.tasks.separation.io_types import Mixture, Separated
from lab.errors import UserError


def wrap_as_frontend(
    scenario: AudioScenario, compute_output: Callable[[Mixture], Any], rng: np.random.Generator
) -> Frontend:
    """Return a function from audio [mics, samples] and its rate to the separated streams [talkers, samples]."""

    def separate_audio(audio: FloatArray, rate: int) -> FloatArray:
        mics, nodes = build_array_layout(scenario.nodes)
        output = compute_output(Mixture(audio, rate, mics=mics, nodes=nodes, talkers=len(scenario.speakers), rng=rng))
        streams = np.asarray(output.signals if isinstance(output, Separated) else output, np.float32)
        if streams.ndim != 2 or streams.shape[1] != audio.shape[1] or not np.isfinite(streams).all():
            raise UserError(
                f"the front end should return finite [talkers, {audio.shape[1]}], got shape {streams.shape} "
                f"with {np.count_nonzero(~np.isfinite(streams))} NaN or infinite samples"
            )
        return streams

    return separate_audio
