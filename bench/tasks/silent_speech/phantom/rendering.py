"""Render a phantom utterance as a capture."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from bench.tasks.silent_speech.phantom.anatomy import generate_anatomy
from bench.tasks.silent_speech.phantom.articulation import (
    TRACK_RATE_HZ,
    Track,
    generate_smooth_noise,
    synthesise_articulation,
)
from bench.tasks.silent_speech.phantom.fan import convert_scans
from bench.tasks.silent_speech.phantom.scanlines import NOISE_OFFSET_LIMITS, ScanStates, simulate_scans
from bench.tasks.silent_speech.phantom.script import Utterance
from bench.tasks.silent_speech.phantom.settings import Phantom
from bench.tasks.silent_speech.phantom.voice import synthesise_speech
from devices.ultrasound.capture import AudioTrack, Capture, Pixels, Times

_MAX_BLOCK_BYTES = 2**22
_MAX_BLOCK_FRAMES = 64
_SCREEN_RATE_HZ = 60
_SPECKLE_SECONDS = 0.07
# Standard deviations of the pose in `ScanStates`. Syllable clips are recorded with a loosely held probe.
_SESSION_POSE_STD = np.array([0.04, 0.02, 0.012, 1.2])
_HANDHELD_POSE_STD = np.array([0.012, 0.006, 0.0045, 0.45])
_FIXED_POSE_STD = np.array([0.01, 0.005, 0.004, 0.4])
_SALIVA_GAIN_STD_DB = 1.5
# An isolated syllable varies less between takes than one in a sentence.
_SYLLABLE_VARIABILITY = 0.35


def render_utterance(settings: Phantom, utterance: Utterance) -> Capture:
    """Return a capture whose frames and audio are synthesised on demand, deterministically."""
    return _PhantomCapture(settings, utterance)


class _PhantomCapture(Capture):
    def __init__(self, settings: Phantom, utterance: Utterance) -> None:
        self._settings = settings
        self._utterance = utterance
        self.shape = settings.size
        self.times, self._scan_times, self._scan_indices = _generate_times(
            settings, utterance.seconds, self._create_rng("clock")
        )

    def read_frames(self) -> Iterator[Pixels]:
        subject_anatomy = generate_anatomy(self._settings, self._utterance.fields["subject"])
        states = self._generate_scan_states()
        block_frames = min(_MAX_BLOCK_FRAMES, max(1, _MAX_BLOCK_BYTES // (self.shape[0] * self.shape[1])))
        for start in range(0, len(self.times), block_frames):
            yield convert_scans(
                simulate_scans(subject_anatomy, states[self._scan_indices[start : start + block_frames]]), self.shape
            )

    def read_audio(self) -> AudioTrack:
        pitch = generate_anatomy(self._settings, self._utterance.fields["subject"]).pitch_hz
        return synthesise_speech(
            self._utterance.segments, self._generate_articulation(), pitch_hz=pitch, rng=self._create_rng("voice")
        )

    def _create_rng(self, purpose: str) -> np.random.Generator:
        return self._settings.create_rng(purpose, self._utterance.name)

    def _generate_articulation(self) -> Track:
        accent = generate_anatomy(self._settings, self._utterance.fields["subject"]).accent
        variability = _SYLLABLE_VARIABILITY if self._settings.syllables else 1
        return synthesise_articulation(
            self._utterance.segments, accent, variability=variability, rng=self._create_rng("articulation")
        )

    def _generate_scan_states(self) -> ScanStates:
        rng = self._create_rng("probe")
        fields = self._utterance.fields
        articulators = self._generate_articulation()
        session_rng = self._settings.create_rng("session", fields["subject"], fields["session"])
        take_rng = self._settings.create_rng("take", fields["subject"], fields["take"])
        pose_std = _HANDHELD_POSE_STD if self._settings.syllables else _FIXED_POSE_STD
        drift = take_rng.standard_normal(4) + generate_smooth_noise((len(articulators), 4), 3, rng)
        pose = _SESSION_POSE_STD * session_rng.standard_normal(4) + pose_std * drift
        # An opening jaw tips the probe.
        pose[:, 0] += 0.5 * pose_std[0] * articulators[:, 5]
        saliva_gain = _SALIVA_GAIN_STD_DB * generate_smooth_noise((len(articulators), 5), 0.25, rng)

        def sample_at_scans(track: Track) -> Track:
            return np.stack(
                [np.interp(self._scan_times * TRACK_RATE_HZ, np.arange(len(track)), c) for c in track.T], axis=1
            )

        fade, whole = np.modf(self._scan_times / _SPECKLE_SECONDS + rng.random())
        knot = whole.astype(int)
        slow, fresh = (rng.integers(NOISE_OFFSET_LIMITS, size=(count, 2)) for count in (knot[-1] + 2, len(knot)))
        noise_offsets = np.stack([slow[knot], slow[knot + 1], fresh], axis=1)
        return ScanStates(
            articulators=sample_at_scans(articulators),
            pose=sample_at_scans(pose),
            saliva_gain=sample_at_scans(saliva_gain),
            noise_offsets=noise_offsets,
            fade=fade,
        )


def _generate_times(
    settings: Phantom, seconds: float, rng: np.random.Generator
) -> tuple[Times, Times, NDArray[np.int64]]:
    """Return the frame times and the scan times in seconds, and the index of the scan that each frame shows."""
    rate, jitter = (_SCREEN_RATE_HZ / 2, 0.2) if settings.repeats else (settings.frame_rate, 0.04)
    count = int(2 * seconds * rate) + 2
    intervals = np.exp(0.04 * generate_smooth_noise((count, 1), 0.25, rng)[:, 0] + rng.normal(0, jitter, count)) / rate
    scan_times = np.cumsum(intervals) - intervals[0]
    scan_times = scan_times[scan_times < seconds]
    if not settings.repeats:
        return scan_times, scan_times, np.arange(len(scan_times))
    times = np.arange(0, seconds * _SCREEN_RATE_HZ) / _SCREEN_RATE_HZ
    return times, scan_times, np.searchsorted(scan_times, times, side="right") - 1
