"""A directory of image files, one for each frame."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from devices.ultrasound.capture import Capture, CaptureError, Pixels
from devices.ultrasound.limits import (
    build_uniform_times,
    check_file,
    check_size,
    compute_frames_per_block,
    translate_read_errors,
)

SUFFIXES = frozenset({".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".pgm"})


class ImageCapture(Capture):
    def __init__(self, directory: Path, frame_rate: float | None) -> None:
        with translate_read_errors(directory, "a directory"):
            image_paths = [
                path for path in directory.iterdir() if path.suffix.lower() in SUFFIXES and path.name[0] != "."
            ]
        if not image_paths:
            raise CaptureError(f"{directory} contains no images ({', '.join(sorted(SUFFIXES))})")
        self._paths = sorted(image_paths, key=_get_natural_sort_key)
        with _open_image(self._paths[0]) as image:
            # Pillow reports a TIFF's size with its orientation applied. EXIF orientations 5 to 8 swap the axes.
            is_transposed = image.format != "TIFF" and Image.Image.getexif(image).get(0x0112) in (5, 6, 7, 8)
            self.shape = image.size if is_transposed else (image.height, image.width)
        check_size(directory, len(image_paths), self.shape)
        self.times = build_uniform_times(directory, len(image_paths), frame_rate)

    def read_frames(self) -> Iterator[Pixels]:
        frames_per_block = compute_frames_per_block(self.shape)
        for start in range(0, len(self._paths), frames_per_block):
            yield np.stack([self._read_image(path) for path in self._paths[start : start + frames_per_block]])

    def _read_image(self, path: Path) -> Pixels:
        with _open_image(path) as image:
            ImageOps.exif_transpose(image, in_place=True)
            if image.size[::-1] != self.shape:
                raise CaptureError(
                    f"{path} is {image.width} x {image.height}, but {self._paths[0].name} is "
                    f"{self.shape[1]} x {self.shape[0]}"
                )
            # Pillow would clip 16 bits to 8, not scale them.
            if image.mode.startswith("I"):
                return np.asarray(np.asarray(image) >> 8, np.uint8)
            return np.asarray(image.convert("L"))


@contextmanager
def _open_image(path: Path) -> Iterator[Image.Image]:
    check_file(path)
    with (
        translate_read_errors(path, "an image", ValueError, SyntaxError, Image.DecompressionBombError),
        path.open("rb") as file,  # with a path, Pillow memory-maps the file and misreads a rotated TIFF
        Image.open(file, formats=["PNG", "JPEG", "BMP", "TIFF", "PPM"]) as image,
    ):
        check_size(path, 1, (image.height, image.width))
        yield image


def _get_natural_sort_key(path: Path) -> tuple[list[int | str], str]:
    """Return a sort key that orders img2 before img10."""
    parts = re.split(r"(\d+)", path.stem.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], path.name
