"""The reference microphone's signal, or an estimate of it if that microphone is faulty."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from bench.dsp.arrays import FloatArray, IntArray
from bench.dsp.constants import SPEED_OF_SOUND
from bench.dsp.stft import compute_istft, compute_stft
from bench.tasks.separation.channel_quality import ChannelQuality

MAX_NEIGHBOUR_DISTANCE_M = 0.06
FRAME_SAMPLES = 256
SELF_NOISE_RATIO = 1e-3


@dataclass(frozen=True)
class Reference:
    rows: IntArray
    """The microphones that it is derived from, all of one node."""
    offsets: FloatArray
    """Their positions [rows, 3] relative to the reference microphone, in metres."""
    clipped: bool

    def estimate_signal(self, audio: FloatArray, rate: int) -> FloatArray:
        """Return the reference [1, samples] from `audio` [rows, samples].

        From several microphones, it is the optimal linear estimate in a diffuse field.
        """
        if len(self.rows) == 1:
            return audio
        scale = 2 * np.fft.rfftfreq(FRAME_SAMPLES, 1 / rate)[:, None, None] / SPEED_OF_SOUND
        coherence = np.sinc(scale * cdist(self.offsets, self.offsets)) + SELF_NOISE_RATIO * np.eye(len(self.rows))
        weights = np.linalg.solve(coherence, np.sinc(scale * cdist(self.offsets, np.zeros((1, 3)))))
        return compute_istft(
            weights.swapaxes(1, 2).astype(np.float32) @ compute_stft(audio, FRAME_SAMPLES), audio.shape[1]
        )


def choose_reference(mics: FloatArray, first_node: slice, quality: ChannelQuality) -> Reference:
    """Return the first microphone if it is fault-free, or else a substitute.

    That is its node's fault-free microphones if one is near it, or else the nearest live microphone.
    """
    offsets = mics - mics[0]
    distances = np.linalg.norm(offsets, axis=1)
    fault_free = np.setdiff1d(quality.live, quality.clipping)
    rows = fault_free[fault_free < first_node.stop]
    if 0 in rows or not (distances[rows] < MAX_NEIGHBOUR_DISTANCE_M).any():
        rows = quality.live[[distances[quality.live].argmin()]]
    return Reference(rows, offsets[rows], rows[0] in quality.clipping)
