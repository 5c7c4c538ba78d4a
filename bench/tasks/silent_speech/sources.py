"""The origin, labels and view of a clip: everything that a worker needs to decode it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench.corpus.digests import compute_digest, compute_file_digest
from bench.tasks.silent_speech.phantom.script import Utterance
from bench.tasks.silent_speech.phantom.settings import Phantom
from devices.ultrasound.capture import Capture, CaptureError, Segment
from devices.ultrasound.formats import open_capture
from devices.ultrasound.view import View
from lab.errors import UserError

Annotation = str | tuple[str, ...] | tuple[Segment, ...]
"""A clip's one label, its phones, or its phones with their times."""


@dataclass(frozen=True)
class ClipSource:
    name: str
    subject: str
    session: str
    frame_count: int
    annotation: Annotation
    view: View
    origin: Path | Utterance
    phantom: Phantom | None = None
    audio: Path | None = None
    frame_rate: float | None = None
    may_show_patient_name: bool = False

    def open(self) -> Capture:
        if isinstance(self.origin, Path):
            return open_capture(self.origin, self.audio, self.frame_rate)
        from bench.tasks.silent_speech.phantom.rendering import render_utterance

        assert self.phantom
        return render_utterance(self.phantom, self.origin)

    def compute_digest(self) -> str:
        """Return a digest of the capture and its labels. A phantom capture is identified by its name."""
        origin = compute_file_digest(self.origin) if isinstance(self.origin, Path) else self.origin.name
        return compute_digest(origin, self.labels)

    @property
    def labels(self) -> list[str]:
        if isinstance(self.annotation, str):
            return [self.annotation]
        return [item.label if isinstance(item, Segment) else item for item in self.annotation]


@contextmanager
def convert_capture_errors(prefix: str = "") -> Iterator[None]:
    """Re-raise a `CaptureError` as a `UserError` whose message starts with `prefix`."""
    try:
        yield
    except CaptureError as error:
        raise UserError(f"{prefix}{error}") from None
