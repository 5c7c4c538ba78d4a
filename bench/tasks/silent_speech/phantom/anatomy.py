"""The constant properties of a talker. Angles are in radians, forwards from vertical; depths in fan radii."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter

from bench.tasks.silent_speech.phantom.articulation import ARTICULATOR_COUNT, Track
from bench.tasks.silent_speech.phantom.phones import SHAPES
from bench.tasks.silent_speech.phantom.settings import Phantom

TEXTURE_ANGLES = 512
"""Rows of a texture, which span -1.2 to 1.2 radians."""
TEXTURE_SPAN_RADIANS = 2.4
TEXTURE_DEPTHS = 512
"""Columns of a texture, which span 0 to 1.28 radii."""
TEXTURE_MAX_DEPTH = 1.28


@dataclass(frozen=True)
class Anatomy:
    accent: dict[str, Track]
    dome_depth: float
    """The depth of the neutral tongue's top."""
    tilt: float
    gesture_depth: float
    """How far a full gesture moves the surface."""
    grooving: Track
    """[6, 5]: dB by which a full gesture of each articulator brightens each region of the surface."""
    hyoid_angle: float
    jaw_angle: float
    """The angle at which the jaw's shadow begins."""
    gain_db: float
    range_db: float
    """The dynamic range between black and white."""
    pitch_hz: float
    tongue: NDArray[np.float32]
    """[angles, depths, 3]: the real and imaginary parts of the speckle, and the echo power. Moves with the tongue."""
    floor: NDArray[np.float32]
    """The same for the skin and the floor of the mouth, which are fixed relative to the probe."""


def generate_speckle(
    shape: tuple[int, int], grain: tuple[float, float], rng: np.random.Generator
) -> NDArray[np.float32]:
    """Return Gaussian noise of variance 1, blurred with a sigma of `grain` cells."""
    field = gaussian_filter(rng.standard_normal(shape, np.float32), grain, mode="wrap")
    return np.asarray(field / field.std(), np.float32)


@lru_cache(maxsize=4)
def generate_anatomy(settings: Phantom, subject: str) -> Anatomy:
    """Return the anatomy of `subject`, which depends on only its name and `settings.seed`."""
    rng = settings.create_rng("anatomy", subject)
    shape = (TEXTURE_ANGLES, TEXTURE_DEPTHS)
    angle = np.linspace(-TEXTURE_SPAN_RADIANS / 2, TEXTURE_SPAN_RADIANS / 2, TEXTURE_ANGLES)[:, None]
    depth = np.linspace(0, TEXTURE_MAX_DEPTH, TEXTURE_DEPTHS)

    def generate_texture(echo_db: Track) -> NDArray[np.float32]:
        real, imaginary = (generate_speckle(shape, (3.2, 0.9), rng) / np.sqrt(2) for _ in range(2))
        return np.stack([real, imaginary, 10 ** (echo_db / 10)], axis=-1).astype(np.float32)

    def generate_patch(centre: tuple[float, float], width: tuple[float, float]) -> Track:
        angle_offset = angle - centre[0] - rng.normal(0, 0.05)
        depth_offset = depth - centre[1] - rng.normal(0, 0.015)
        return np.asarray(np.exp(-((angle_offset / width[0]) ** 2) - (depth_offset / width[1]) ** 2))

    muscle = 2.6 * generate_speckle(shape, (26, 18), rng) + 2.4 * generate_speckle(shape, (10, 3), rng)
    fat = 7 * generate_patch(centre=(-0.15, 0.38), width=(0.3, 0.1))
    tendon = 17 * generate_patch(centre=(0.42, 0.42), width=(0.11, 0.026))
    layers = 4 * generate_speckle(shape, (45, 2), rng) * np.exp(-((depth / 0.3) ** 4))
    skin = np.interp(depth, (0.14, 0.19, 0.24, 0.4, 1), (13, 9, 0, -7, -11))
    return Anatomy(
        accent={name: rng.normal(0, 0.12, ARTICULATOR_COUNT) for name in SHAPES},
        dome_depth=rng.uniform(0.6, 0.7),
        tilt=rng.normal(0.03, 0.03),
        gesture_depth=rng.uniform(0.062, 0.078),
        grooving=rng.normal(0, 1.3, (ARTICULATOR_COUNT, ARTICULATOR_COUNT - 1)),
        hyoid_angle=rng.uniform(-0.66, -0.52),
        jaw_angle=rng.uniform(0.56, 0.68),
        gain_db=rng.uniform(-3, 3),
        range_db=rng.uniform(28, 36),
        pitch_hz=rng.uniform(100, 230),
        tongue=generate_texture(muscle + fat + tendon - 1),
        floor=generate_texture(skin + layers + 1.5 * generate_speckle(shape, (16, 8), rng)),
    )
