"""Opens a capture of any format."""

from collections.abc import Iterator
from pathlib import Path

from devices.ultrasound import aaa
from devices.ultrasound.audio_file import read_audio_file
from devices.ultrasound.capture import AudioTrack, Capture, CaptureError, Pixels
from devices.ultrasound.limits import check_file, check_times, translate_read_errors
from devices.ultrasound.sidecar_files import find_sidecar_file

_DICOM_SUFFIXES = frozenset({".dcm", ".dicom"})
_VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".wmv", ".mpg", ".mpeg", ".ts", ".mts", ".flv"}
)
SUFFIXES = frozenset({".ult"}) | _DICOM_SUFFIXES | _VIDEO_SUFFIXES


def open_capture(path: Path, audio: Path | None = None, frame_rate: float | None = None) -> Capture:
    """Open the capture at `path`: an AAA export, a video, a DICOM file or a directory of images.

    The file `audio`, or else a WAV file with the same stem, replaces the capture's embedded audio. `frame_rate`, in
    frames per second, is used if the capture has no timestamps. Raises CaptureError.
    """
    if not path.is_dir():
        check_file(path)
        if path.name.lower().endswith(tuple(ending.lower() for ending in aaa.SIDECAR_ENDINGS)):
            path = aaa.find_ult_file(path)
    capture = _open_by_format(path, frame_rate)
    check_times(path, capture.times)
    if audio is not None:
        check_file(audio)
    audio = audio or find_sidecar_file(path, (".wav", "_Track0.wav"))
    return _ExternalAudioCapture(capture, audio) if audio else capture


def _open_by_format(path: Path, frame_rate: float | None) -> Capture:
    from devices.ultrasound import images

    suffix = path.suffix.lower()
    if path.is_dir():
        return images.ImageCapture(path, frame_rate)
    if suffix in images.SUFFIXES:
        raise CaptureError(f"{path} is a single image; pass the directory that contains the frames")
    if suffix == ".ult":
        return aaa.AaaCapture(path)
    if suffix in _DICOM_SUFFIXES or _is_dicom(path):
        from devices.ultrasound.dicom import DicomCapture

        return DicomCapture(path, frame_rate)
    from devices.ultrasound.video import VideoCapture

    return VideoCapture(path)


def _is_dicom(path: Path) -> bool:
    """Return whether the file has the DICOM magic number. Scanners often write files without a suffix."""
    with translate_read_errors(path, "a capture"), path.open("rb") as file:
        return file.read(132)[128:] == b"DICM"


class _ExternalAudioCapture(Capture):
    def __init__(self, capture: Capture, audio: Path) -> None:
        self._capture = capture
        self._audio_path = audio
        self.times = capture.times
        self.shape = capture.shape
        self.prompt = capture.prompt
        self.clinical = capture.clinical

    def read_frames(self) -> Iterator[Pixels]:
        return self._capture.read_frames()

    def read_audio(self) -> AudioTrack:
        return read_audio_file(self._audio_path)
