"""Loading and preprocessing of a measured room's impulse responses."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from bench.acoustics.measured_layout import assign_receivers, find_source_index
from bench.acoustics.response_files import MeasuredSource, list_sources, read_sources
from bench.acoustics.reverberation import analyse_reverberation, remove_dc_offset
from bench.acoustics.shoebox import DELAY_SAMPLES
from bench.corpus.multichannel_audio import pad_or_trim, resample_audio
from bench.dsp.arrays import FloatArray
from bench.scenario.scene_schema import Measurement, Node

FADE_S = 0.005


def load_measured_responses(
    measurements: Sequence[Measurement], positions: FloatArray, nodes: Sequence[Node], rate: int
) -> tuple[FloatArray, dict[str, float]]:
    """Return the responses [positions, mics, samples] for `positions` [n, 3], and their `rt60` and `drr`.

    The responses are delayed by `DELAY_SAMPLES`, like those of a simulated room.
    """
    sources = list_sources(measurements)
    preprocessed = _preprocess_responses(
        tuple(sources), rate, tuple(source.path.stat().st_mtime_ns for source in sources)
    )
    rows = assign_receivers(nodes, sources[0].channels)
    indices = [find_source_index(sources, position) for position in positions]
    selected = [preprocessed[index][rows] for index in indices]
    max_length = max(response.shape[1] for response in selected)
    responses = np.array([pad_or_trim(response, max_length) for response in selected])
    return responses, _measure_conditions(tuple(sources[index] for index in indices), rows)


def _measure_conditions(sources: tuple[MeasuredSource, ...], rows: list[int]) -> dict[str, float]:
    """Return the median `rt60` and `drr`. The raw files are read, since the analysis needs their noise floor."""
    recordings = [(remove_dc_offset(responses[rows]), rate) for responses, rate in read_sources(sources)]
    analyses = [analyse_reverberation(responses, rate) for responses, rate in recordings if responses.any()]
    # An RT60 that could not be fitted is 0, which as a condition would mean a room with no reflections.
    values = {
        "rt60": [analysis.rt60 for analysis in analyses if analysis.rt60],
        "drr": [analysis.drr for analysis in analyses],
    }
    return {key: float(np.median(measured)) for key, measured in values.items() if measured}


@lru_cache(maxsize=2)
def _preprocess_responses(
    sources: tuple[MeasuredSource, ...], rate: int, mtimes_ns: tuple[int, ...]
) -> list[FloatArray]:
    """Return each source's responses [channels, samples] at `rate`, without DC or the tail under the noise floor.

    One gain for the whole room gives a mean energy of 1, and preserves level differences between sources. `mtimes_ns`
    only invalidates the cache.
    """
    preprocessed = []
    for raw, file_rate in read_sources(sources):
        responses = remove_dc_offset(raw)
        end = analyse_reverberation(responses, file_rate).floor_index
        fade = round(FADE_S * file_rate)
        responses = responses[:, : end + fade]
        responses[:, end:] *= np.linspace(1, 0, fade)[: responses.shape[1] - end]
        # The padding holds the resampler's pre-ringing when the direct sound is at sample 0.
        padding = round(DELAY_SAMPLES * file_rate / rate)
        responses = np.pad(responses, ((0, 0), (padding, padding)))
        preprocessed.append(resample_audio(responses, file_rate, rate))
    gain = float(np.mean([np.square(response).sum(axis=1).mean() for response in preprocessed])) ** -0.5
    return [gain * response for response in preprocessed]
