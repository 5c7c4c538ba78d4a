"""Simulate the echoes along each beam, for a tongue posture and a probe pose."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy.special import expit

from bench.tasks.silent_speech.phantom.anatomy import (
    TEXTURE_ANGLES,
    TEXTURE_DEPTHS,
    TEXTURE_MAX_DEPTH,
    TEXTURE_SPAN_RADIANS,
    Anatomy,
    generate_speckle,
)
from bench.tasks.silent_speech.phantom.articulation import Track
from bench.tasks.silent_speech.phantom.fan import ANGLES, BEAM_COUNT, DEPTHS, SAMPLE_COUNT
from devices.ultrasound.capture import Pixels

Float32Array = NDArray[np.float32]

NOISE_OFFSET_LIMITS = (1024, 512)
"""A scan's noise is cut from one large field, starting below this row and column."""

_ARTICULATOR_ANGLES = (-0.55, -0.25, 0.05, 0.33, 0.6)
_ARTICULATOR_WIDTH = 0.24
_PROFILE_STEPS = 1024
_SURFACE_DISTANCES = np.arange(-_PROFILE_STEPS, _PROFILE_STEPS) / _PROFILE_STEPS
# By distance beyond the surface: the specular echo with its reverberation, and the fraction left for tissue.
_SPECULAR_PROFILE = (
    np.exp(-((_SURFACE_DISTANCES / 0.011) ** 2))
    + 0.06 * expit(_SURFACE_DISTANCES / 0.004) * np.exp(-abs(_SURFACE_DISTANCES) / 0.14)
).astype("f")
_TISSUE_PROFILE = np.interp(_SURFACE_DISTANCES, (-0.2, -0.06, 0, 0.05), (1, 0.5, 0.5, 0.35)).astype(np.float32)
_DEPTHS = DEPTHS.astype(np.float32)
_SHADOW_WEIGHT = expit((DEPTHS - 0.3) / 0.035).astype(np.float32)
_DYNAMIC_FRACTION = np.interp(DEPTHS, (0.15, 0.3, 0.6, 1), (0.08, 0.15, 0.3, 0.45)).astype(np.float32)
_NOISE_POWER = np.interp(DEPTHS, (0.15, 1), (0.02, 0.06)).astype(np.float32)


@dataclass(frozen=True)
class ScanStates:
    """The state of the articulators, the probe and the speckle at each scan."""

    articulators: Track
    """[scans, 6], as in a `Shape`."""
    pose: Track
    """[scans, 4]: the probe's pitch in radians, its slide forwards and push upwards in radii, its gain in dB."""
    saliva_gain: Track
    """[scans, 5]: decibels by which saliva brightens each region of the surface."""
    noise_offsets: NDArray[np.int64]
    """[scans, 3, 2]: offsets of the two fields between which the slow speckle fades, and the fresh noise."""
    fade: Track
    """[scans], from 0 to 1."""

    def __getitem__(self, scans: NDArray[np.int64]) -> "ScanStates":
        return ScanStates(*(track[scans] for track in vars(self).values()))


def simulate_scans(subject: Anatomy, states: ScanStates) -> Pixels:
    """Return the brightness [scans, beams, samples]."""
    pitch, slide, push, gain = states.pose.T[:, :, None]
    root, back, _, blade, tip, opening = states.articulators.T[:, :, None]
    angle = ANGLES + pitch + slide * np.cos(ANGLES) / subject.dome_depth
    depth_offset = push * np.cos(ANGLES) + slide * np.sin(ANGLES)
    influence = np.exp(-(((angle[:, :, None] - _ARTICULATOR_ANGLES) / _ARTICULATOR_WIDTH) ** 2)) / 1.2
    neutral = subject.dome_depth + subject.tilt * angle - 0.2 * angle**2 + 0.07 * angle**3
    surface = (
        neutral + subject.gesture_depth * (influence * states.articulators[:, None, :5]).sum(axis=2) - depth_offset
    )

    slope = np.gradient(surface, ANGLES, axis=1) / surface
    taper = expit((0.6 + 0.07 * tip - angle) / 0.03) * expit((angle + 0.55) / 0.06)
    saliva_gain = states.saliva_gain + (states.articulators[:, :, None] * subject.grooving).sum(axis=1)
    specular_gain = 36 * taper * 10 ** ((influence * saliva_gain[:, None]).sum(axis=2) / 10) / (1 + 3 * slope**2) ** 3
    hyoid = 1 - 0.93 * np.exp(-(((angle - subject.hyoid_angle + 0.03 * root - 0.02 * back) / 0.12) ** 4))
    transmission = hyoid * (0.02 + 0.98 * expit((subject.jaw_angle - 0.035 * opening - angle) / 0.03))
    tissue_angle = angle + 0.03 * (root - blade) * np.cos(angle)

    power = np.empty((len(surface), BEAM_COUNT, SAMPLE_COUNT), np.float32)
    beams = np.stack(
        [surface, subject.dome_depth / surface, depth_offset + 0.008 * opening, specular_gain, transmission], axis=-1
    ).astype(np.float32)
    rows = ((np.stack([tissue_angle, angle], axis=-1) / TEXTURE_SPAN_RADIANS + 0.5) * TEXTURE_ANGLES).astype(np.int64)
    _compute_echo_power(
        beams,
        rows.clip(0, TEXTURE_ANGLES - 1),
        states.noise_offsets,
        states.fade,
        subject.tongue,
        subject.floor,
        _generate_noise_field(),
        power,
    )

    brightness = np.log(power, out=power)
    brightness *= np.float32(255 * 10 / np.log(10) / subject.range_db)
    brightness += (80 + 255 * (gain[:, :, None] + subject.gain_db) / subject.range_db).astype(np.float32)
    return np.clip(brightness, 20, 255, out=brightness).astype(np.uint8)


@cache
def _generate_noise_field() -> Float32Array:
    rng = np.random.default_rng(0)
    shape = (NOISE_OFFSET_LIMITS[0] + BEAM_COUNT, NOISE_OFFSET_LIMITS[1] + SAMPLE_COUNT)
    return np.stack([generate_speckle(shape, (0.6, 0.5), rng) for _ in range(2)], axis=-1) * np.float32(0.5**0.5)


@njit(cache=True, fastmath=True)
def _compute_echo_power(
    beams: Float32Array,
    rows: NDArray[np.int64],
    noise_offsets: NDArray[np.int64],
    fade: Track,
    tongue: Float32Array,
    floor: Float32Array,
    noise: Float32Array,
    power: Float32Array,
) -> None:
    """Fill `power` [scans, beams, samples] with the coherent sum of tongue, mouth floor and dynamic scatterers."""
    one = np.float32(1)
    cells = np.float32(TEXTURE_DEPTHS / TEXTURE_MAX_DEPTH)
    last = TEXTURE_DEPTHS - 1
    steps = np.float32(_PROFILE_STEPS)
    moving_power, static_power, moving_re, moving_im, static_re, static_im = np.empty((6, SAMPLE_COUNT), np.float32)
    for n in range(len(beams)):
        old, new = np.float32(np.cos(fade[n] * np.pi / 2)), np.float32(np.sin(fade[n] * np.pi / 2))
        for b in range(BEAM_COUNT):
            surface, compression, depth_offset, specular_gain, transmission = beams[n, b]
            moving, static = tongue[rows[n, b, 0]], floor[rows[n, b, 1]]
            # The table look-ups have their own loop, so that the arithmetic below is vectorised.
            for s in range(SAMPLE_COUNT):
                depth = _DEPTHS[s]
                profile_index = np.uint32(min(max((depth - surface + one) * steps, one), steps + steps - one))
                i = np.uint32(min(max(int(depth * compression * cells), 0), last))
                j = np.uint32(min(max(int((depth + depth_offset) * cells), 0), last))
                moving_power[s] = moving[i, 2] * (
                    _TISSUE_PROFILE[profile_index] * _SHADOW_WEIGHT[s]
                    + specular_gain * _SPECULAR_PROFILE[profile_index]
                )
                moving_re[s], moving_im[s] = moving[i, 0], moving[i, 1]
                static_re[s], static_im[s], static_power[s] = static[j, 0], static[j, 1], static[j, 2]
            before = noise[noise_offsets[n, 0, 0] + b, noise_offsets[n, 0, 1] :]
            after = noise[noise_offsets[n, 1, 0] + b, noise_offsets[n, 1, 1] :]
            fresh = noise[noise_offsets[n, 2, 0] + b, noise_offsets[n, 2, 1] :]
            out = power[n, b]
            for s in range(SAMPLE_COUNT):
                sample_transmission = one - _SHADOW_WEIGHT[s] * (one - transmission)
                static_gain = sample_transmission * (one - _DYNAMIC_FRACTION[s])
                total = sample_transmission * (moving_power[s] + static_power[s])
                u, v = np.sqrt(static_gain * moving_power[s]), np.sqrt(static_gain * static_power[s])
                w = np.sqrt(total * _DYNAMIC_FRACTION[s])
                noise_gain = np.sqrt(_NOISE_POWER[s] + total * np.float32(0.03))
                re = u * moving_re[s] + v * static_re[s] + w * (old * before[s, 0] + new * after[s, 0])
                im = u * moving_im[s] + v * static_im[s] + w * (old * before[s, 1] + new * after[s, 1])
                re, im = re + noise_gain * fresh[s, 0], im + noise_gain * fresh[s, 1]
                # Scanners smooth the deepest nulls of the speckle away.
                out[s] = re * re + im * im + np.float32(0.2) * total + np.float32(0.08)
