"""DICOM cine loops. Only geometry and timing are retained, because the header also identifies the patient."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import numpy as np
import pydicom
from numpy.typing import NDArray
from pydicom.pixels.decoders.base import get_decoder
from pydicom.pixels.processing import apply_color_lut
from pydicom.pixels.utils import iter_pixels
from pydicom.uid import JPEGExtended12Bit

from devices.ultrasound.capture import Capture, CaptureError, Pixels, Times
from devices.ultrasound.limits import build_uniform_times, check_file, check_size, compute_frames_per_block

_LUMA_WEIGHTS = np.array([0.299, 0.587, 0.114], np.float32)


class DicomCapture(Capture):
    clinical = True

    def __init__(self, path: Path, frame_rate: float | None) -> None:
        check_file(path)
        self._path = path
        with _redact_dicom_errors(path, "its header"):
            header = pydicom.dcmread(path, stop_before_pixels=True)
            if "Rows" not in header:
                raise CaptureError(f"{path} is DICOM, but contains no images")
            frame_count = int(header.get("NumberOfFrames") or 1)
            check_size(path, frame_count, (header.Rows, header.Columns))
            _check_transfer_syntax(path, header)
            self._region = rows, columns = _find_tissue_region(header)
            self.shape = (rows.stop - rows.start, columns.stop - columns.start)
            times = _read_frame_times(path, header, frame_count)
        self.times = build_uniform_times(path, frame_count, frame_rate) if times is None else times

    def read_frames(self) -> Iterator[Pixels]:
        with _redact_dicom_errors(self._path, "its header"):
            header = pydicom.dcmread(self._path, stop_before_pixels=True)
            # pydicom reads a path one frame at a time, but cannot seek to frames in a deflated file.
            deflated = header.file_meta.TransferSyntaxUID.is_deflated
            images = iter_pixels(pydicom.dcmread(self._path) if deflated else self._path)
        frames_per_block = compute_frames_per_block(self.shape)
        for start in range(0, len(self.times), frames_per_block):
            frame_count = min(frames_per_block, len(self.times) - start)
            with _redact_dicom_errors(self._path, "its images"):
                block = [_convert_to_grey(image[self._region], header) for image in islice(images, frame_count)]
            if len(block) < frame_count:
                raise CaptureError(
                    f"{self._path} is truncated: it has {start + len(block)} of {len(self.times)} frames"
                )
            yield np.stack(block)


@contextmanager
def _redact_dicom_errors(path: Path, part: str) -> Iterator[None]:
    """Replace pydicom's errors, of any type, by CaptureError, and suppress its warnings: both quote the header."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except CaptureError:
        raise
    except PermissionError as error:
        raise CaptureError(f"cannot read {path}: {error.strerror}") from None
    except Exception:
        raise CaptureError(f"{path} is corrupted, or is not DICOM: {part} cannot be read") from None


def _check_transfer_syntax(path: Path, header: pydicom.Dataset) -> None:
    syntax = header.file_meta.TransferSyntaxUID
    try:
        decoder = get_decoder(syntax)
    except NotImplementedError:
        name = syntax.name if syntax.keyword else "a proprietary format"
        advice = "export it uncompressed, or as a video file"
        raise CaptureError(f"{path} is stored as {name}, which cannot be read; {advice}") from None
    # Pillow is listed as a decoder of 12-bit JPEG, but fails on it.
    needs_12_bit_decoder = (
        syntax == JPEGExtended12Bit and header.BitsStored > 8 and decoder.available_plugins == ("pillow",)
    )
    if needs_12_bit_decoder or not decoder.is_available:
        raise CaptureError(f"{path} is compressed as {syntax.name}; install pylibjpeg[all] to read that")


def _find_tissue_region(header: pydicom.Dataset) -> tuple[slice, slice]:
    """Return the rows and columns of the largest 2D tissue region, or of the whole image if there is none."""
    boxes = []
    for region in header.get("SequenceOfUltrasoundRegions") or []:
        if (region.get("RegionSpatialFormat"), region.get("RegionDataType")) != (1, 1):
            continue
        left, right = region.RegionLocationMinX0, region.RegionLocationMaxX1
        top, bottom = region.RegionLocationMinY0, region.RegionLocationMaxY1
        # A region that extends past the image belongs to another image size, so all of its sides are invalid.
        if 0 <= left < right <= header.Columns and 0 <= top < bottom <= header.Rows:
            boxes.append((top, min(bottom + 1, header.Rows), left, min(right + 1, header.Columns)))
    full_image = (0, header.Rows, 0, header.Columns)
    top, bottom, left, right = max(boxes, key=lambda box: (box[1] - box[0]) * (box[3] - box[2]), default=full_image)
    return slice(top, bottom), slice(left, right)


def _read_frame_times(path: Path, header: pydicom.Dataset, frame_count: int) -> Times | None:
    """Return the frame times [frames] in seconds from the header, or None if it has none."""
    time_vector_ms, frame_time_ms = header.get("FrameTimeVector"), header.get("FrameTime")
    if time_vector_ms and not (frame_time_ms and header.get("FrameIncrementPointer") == pydicom.tag.Tag("FrameTime")):
        intervals_ms = np.array(time_vector_ms, np.float64, ndmin=1)
        if len(intervals_ms) != frame_count:
            raise CaptureError(
                f"{path} has {frame_count} frames, but {len(intervals_ms)} entries in its FrameTimeVector"
            )
        return np.asarray((np.cumsum(intervals_ms) - intervals_ms[0]) / 1000)
    return np.arange(frame_count) * float(frame_time_ms) / 1000 if frame_time_ms else None


def _convert_to_grey(image: NDArray[np.generic], header: pydicom.Dataset) -> Pixels:
    """Convert `image` to 8-bit grey [rows, columns]. pydicom has already converted YBR to RGB."""
    bits = header.BitsStored
    if header.PhotometricInterpretation == "PALETTE COLOR":
        image = apply_color_lut(image, header)[..., :3]
        bits = header.RedPaletteColorLookupTableDescriptor[2]
    values = image.astype(np.float32)
    grey = (values @ _LUMA_WEIGHTS if values.ndim == 3 else values) * (255 / (2**bits - 1))
    if header.PhotometricInterpretation == "MONOCHROME1":
        grey = 255 - grey
    return np.asarray(np.rint(grey).clip(0, 255), np.uint8)
