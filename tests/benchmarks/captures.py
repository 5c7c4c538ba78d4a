"""Frames of 480 x 640, cropped to 600 columns and resized to 128 x 160, and the scan conversion of AAA's echoes."""

import numpy as np
from PIL import Image
from scipy.ndimage import map_coordinates

from devices.ultrasound.resize import resize_frames
from devices.ultrasound.scan_conversion import FanGeometry, scan_convert
from tests.benchmarks.timing import compute_speedup, time_fastest


def run_benchmarks():
    rng = np.random.default_rng(0)
    images = rng.integers(0, 256, (100, 480, 640), np.uint8)[:, :, :600]
    our_seconds, resized = time_fastest(lambda: resize_frames(images, (128, 160)), 7)
    baseline_seconds, expected = time_fastest(
        lambda: [np.asarray(Image.fromarray(image).resize((160, 128), Image.Resampling.BICUBIC)) for image in images], 7
    )
    assert np.abs(resized.astype(int) - expected).max() <= 1
    yield compute_speedup(
        "bicubic resizing of 100 frames against Pillow", our_seconds, baseline_seconds, min_speedup=2.5
    )

    fan = FanGeometry(63, 256, 32, 0.038)
    echoes = rng.integers(0, 256, (100, fan.line_count, fan.depth), np.uint8)
    coordinates = np.array(fan.locate_pixels()[:2])
    our_seconds, _ = time_fastest(lambda: scan_convert(echoes, fan), 7)
    baseline_seconds, _ = time_fastest(lambda: [map_coordinates(frame, coordinates, order=1) for frame in echoes], 3)
    yield compute_speedup(
        "scan conversion of 100 frames against SciPy's map_coordinates", our_seconds, baseline_seconds, min_speedup=0
    )
