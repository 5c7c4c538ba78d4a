"""Detection of digital silence, which an editor's padding or a recorder's mute leaves on all channels at once."""

import numpy as np

from bench.dsp.arrays import FloatArray

MAX_SILENCE_RATIO = 1e-5  # relative to the peak; not 0, since resampling leaves a residue
MIN_SILENCE_SECONDS = 0.05


def find_active_segments(audio: FloatArray, rate: int) -> list[slice]:
    """Return the sample ranges of `audio` [channels, samples] that lie between its digital silences."""
    threshold = MAX_SILENCE_RATIO * max(float(audio.max()), -float(audio.min()))
    is_silent = np.ones(audio.shape[1], bool)
    for signal in audio:
        is_silent[is_silent] = np.abs(signal[is_silent]) <= threshold
    runs = np.flatnonzero(np.diff(is_silent, prepend=False, append=False)).reshape(-1, 2)
    silences = runs[runs[:, 1] - runs[:, 0] >= MIN_SILENCE_SECONDS * rate]
    edges = np.r_[0, silences.ravel(), len(is_silent)].reshape(-1, 2).tolist()
    return [slice(start, stop) for start, stop in edges if start < stop]
