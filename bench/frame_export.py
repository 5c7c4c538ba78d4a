"""The labelled frames of a stored run's captures, as PNG files."""

import json
import logging
import tempfile
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

from PIL import Image

from bench.interfaces.task import FrameSource, LabelledFrame, WorkerContext
from bench.runner.point import Point
from bench.runner.resume import build_stored_plan
from bench.scenario.seeds import Seeds
from lab.errors import UserError
from lab.formatting import write_csv
from lab.notebook.journal import Record, read_records
from lab.notebook.reader import Reader
from lab.report.export import read_tables, sanitise_file_name
from lab.report.redaction import Redactor

log = logging.getLogger("speechrig")

COLUMNS = ("file", "scenario", "point", "subject", "recording", "label", "time", "synthetic")
MAX_LABEL_CHARACTERS = 60


def export_frames(notebook: Reader, run: str, output_directory: Path) -> int:
    """Write a directory of images for each label, and `frames.csv`. Return the number of images.

    The captures are read again, since the notebook stores few of them.
    """
    redactor = Redactor(read_tables(notebook, run, ("points",)))
    withheld_recordings = set()
    label_directories: dict[str, str] = {}
    rows: list[list[object]] = []
    for point in _list_distinct_points(read_records(notebook.layout, run)[0][0], run):
        point_key = redactor.redact_point_key(point.scenario.name, json.dumps(point.values))
        for frame in _iterate_frames(point, output_directory):
            if frame.pixels is None:
                withheld_recordings.add(frame.recording)
                continue
            # The number separates labels that differ only by case, as S and s do in SAMPA.
            name = f"{len(label_directories) + 1} {quote(frame.label, safe='')[:MAX_LABEL_CHARACTERS]}".rstrip(".")
            directory = Path("frames", label_directories.setdefault(frame.label, name))
            file = directory / f"{len(rows) + 1}-{sanitise_file_name(frame.recording)}.png"
            (output_directory / directory).mkdir(parents=True, exist_ok=True)
            Image.fromarray(frame.pixels).save(output_directory / file, compress_level=1)
            description = frame.subject, frame.recording, frame.label, round(frame.seconds, 4)
            rows.append([file.as_posix(), point.scenario.name, point_key, *description, point.corpus.synthetic])
    with (output_directory / "frames.csv").open("w", encoding="utf-8", newline="") as table:
        write_csv(table, COLUMNS, rows)
    if withheld_recordings:
        log.warning(
            f"Left out the frames of {len(withheld_recordings)} DICOM captures, which may show a patient's name. "
            "To export them, set 'captures.crop' to a region without text and run the scenario again."
        )
    return len(rows)


def _list_distinct_points(start: Record, run: str) -> list[Point]:
    """Return one point for each corpus that has frames. Raises UserError if a corpus has changed."""
    points: dict[str, Point] = {}
    for point, stored in zip(build_stored_plan(start).points, start["points"], strict=True):
        if not isinstance(point.task, FrameSource):
            continue
        if point.corpus.fingerprint != stored["corpus"]:
            raise UserError(f"the corpus of {point.scenario.name} has changed since run {run}")
        points.setdefault(point.scenario.model_dump_json(include=point.task.corpus_keys), point)
    return list(points.values())


def _iterate_frames(point: Point, scratch_parent: Path) -> Iterator[LabelledFrame]:
    """Yield each frame that the point tests, once."""
    assert isinstance(point.task, FrameSource)
    seen = set()
    with tempfile.TemporaryDirectory(dir=scratch_parent) as scratch:
        for trial in point.trials:
            context = WorkerContext(Seeds(point.scenario.seed, trial.name), Path(scratch))
            for frame in point.task.iterate_frames(point.scenario, trial, context):
                if (frame.recording, frame.seconds) not in seen:
                    seen.add((frame.recording, frame.seconds))
                    yield frame
