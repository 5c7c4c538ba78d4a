"""A plot of the energy decay of measured responses, down to their noise floor."""

import io
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from bench.acoustics.reverberation import Reverberation
from bench.dsp.arrays import FloatArray

ENVELOPE_POINTS = 800
RANGE_DB = 90


def plot_decays(measured: Sequence[tuple[FloatArray, int, Reverberation]]) -> bytes:
    """Return a PNG of each source's energy envelope and Schroeder curve.

    Each item of `measured` is one source's responses [mics, samples], their sample rate and their analysis.
    """
    duration_s = max(min(responses.shape[1], 2 * analysis.floor_index) / rate for responses, rate, analysis in measured)
    figure = Figure(figsize=(9, 5.3), layout="constrained")  # pyplot would need a backend and keep global state
    axes = figure.subplots()
    for responses, rate, analysis in measured:
        step = max(1, round(duration_s * rate / ENVELOPE_POINTS))
        starts = np.arange(0, responses.shape[1], step)
        energy = np.add.reduceat(np.square(responses).sum(axis=0), starts) + 1e-30
        axes.plot(starts / rate, 10 * np.log10(energy / energy.max()), color="darkgray", linewidth=0.8, zorder=2)
        axes.plot(np.arange(analysis.floor_index) / rate, analysis.curve, color="royalblue", zorder=3)
    axes.set(xlim=(0, duration_s), ylim=(-RANGE_DB, 0), xlabel="Time (s)", ylabel="Level (dB)")
    axes.grid(color="gainsboro")
    axes.legend(["Energy", "Schroeder curve, with the noise floor subtracted"], loc="upper right")
    file = io.BytesIO()
    figure.savefig(file, format="png")
    return file.getvalue()
