"""Builders for each kind of artefact. The lab displays an artefact by its kind, without knowing its task."""

import gzip
import io
import json
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lab.formatting import write_csv
from lab.notebook.records import Artefact


def _to_json_numbers(values: ArrayLike) -> Any:
    """Return nested lists rounded to 6 decimals, with None for non-finite values."""
    array = np.asarray(values, float)
    return np.where(np.isfinite(array), array.round(6).astype(object), np.array(None)).tolist()


def retain_always(artefact: Artefact) -> Artefact:
    """Return a copy whose file is retained for every trial."""
    return replace(artefact, always_retained=True)


def build_audio(name: str, wav: bytes, subjects: Iterable[str]) -> Artefact:
    """Return an artefact that holds the WAV file `wav`."""
    return Artefact("audio", name, content=wav, suffix=".wav", subjects=tuple(subjects))


def _encode_image(pixels: ArrayLike, image_format: str) -> bytes:
    from PIL import Image

    file = io.BytesIO()
    Image.fromarray(np.asarray(pixels, np.uint8)).save(file, image_format, quality=85)
    return file.getvalue()


def build_image_grid(name: str, stack: ArrayLike, subjects: Iterable[str], column_count: int = 4) -> Artefact:
    """Return a PNG that tiles `stack` [images, rows, columns], each scaled from black (minimum) to white (maximum)."""
    values = np.asarray(stack, float)
    values = values - values.min(axis=(1, 2), keepdims=True)
    values = 255 * values / np.maximum(values.max(axis=(1, 2), keepdims=True), 1e-300)
    column_count = min(column_count, len(values))
    tiles = np.pad(values, ((0, -len(values) % column_count), (1, 1), (1, 1)), constant_values=255)
    grid = np.block([list(row) for row in tiles.reshape(-1, column_count, *tiles.shape[1:])])
    return Artefact("image", name, content=_encode_image(grid, "PNG"), suffix=".png", subjects=tuple(subjects))


def build_frame_sequence(
    name: str,
    pixels: Iterable[ArrayLike],
    times: ArrayLike,
    wav: bytes | None,
    labels: Sequence[tuple[float, float, str]],
    subjects: Iterable[str],
) -> Artefact:
    """Return a zip file of the frames `pixels`, their audio, and `labels` as (start, end, text).

    `times` [frames] and the labels are in seconds on the audio's clock.
    """
    parts = {f"{number}.jpg": _encode_image(frame, "JPEG") for number, frame in enumerate(pixels)}
    parts["index.json"] = json.dumps({"times": _to_json_numbers(times), "labels": labels}).encode()
    if wav:
        parts["audio.wav"] = wav
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for part, content in parts.items():
            archive.writestr(zipfile.ZipInfo(part), content)
    return Artefact("frames", name, content=file.getvalue(), suffix=".zip", subjects=tuple(subjects))


def build_curve(
    name: str,
    x_label: str,
    x: ArrayLike,
    y_label: str,
    y: ArrayLike,
    spans: ArrayLike = (),
    subjects: Iterable[str] = (),
) -> Artefact:
    """Return a line plot of `y` [points] against `x` [points]. `spans` [n, 2] are ranges of x to shade."""
    axes = {"x_label": x_label, "x": _to_json_numbers(x), "y_label": y_label, "y": _to_json_numbers(y)}
    return Artefact("curve", name, axes | {"spans": _to_json_numbers(spans)}, subjects=tuple(subjects))


def build_table(name: str, columns: Sequence[str], rows: Iterable[Sequence[Any]], subjects: Iterable[str]) -> Artefact:
    """Return a CSV file, which is retained for every trial."""
    file = io.StringIO()
    write_csv(file, columns, rows)
    return Artefact(
        "table", name, content=file.getvalue().encode(), suffix=".csv", subjects=tuple(subjects), always_retained=True
    )


def build_model(name: str, arrays: Mapping[str, Any], rate: int, subjects: Iterable[str]) -> Artefact:
    """Return a model trained on `subjects`. It is stored as plain arrays, so that loading it cannot run code."""
    file = io.BytesIO()
    np.savez_compressed(file, allow_pickle=False, **arrays)
    return Artefact(
        "model",
        name,
        {"rate": rate},
        content=file.getvalue(),
        suffix=".npz",
        subjects=tuple(subjects),
        always_retained=True,
    )


def build_matrix(name: str, rows: Sequence[str], columns: Sequence[str], values: ArrayLike) -> Artefact:
    """Return `values` [rows, columns] with their labels."""
    return Artefact("matrix", name, {"rows": list(rows), "columns": list(columns), "values": _to_json_numbers(values)})


def build_floor_plan(name: str, outline: ArrayLike, markers: Iterable[tuple[str, str, ArrayLike]]) -> Artefact:
    """Return a floor plan with the corners `outline` [n, 2], and `markers` as (role, label, position)."""
    marker_records = [
        {"role": role, "label": label, "at": _to_json_numbers(position)} for role, label, position in markers
    ]
    return Artefact("plan", name, {"outline": _to_json_numbers(outline), "marks": marker_records})


def build_count_matrix(name: str, rows: Sequence[str], columns: Sequence[str], values: ArrayLike) -> Artefact:
    """Return a matrix that can be summed over trials, such as a confusion matrix."""
    return Artefact("counts", name, build_matrix(name, rows=rows, columns=columns, values=values).data)


def build_transcript(name: str, lines: str, subjects: Iterable[str]) -> Artefact:
    """Return a device's gzipped transcript, which is retained for every trial."""
    compressed = gzip.compress(lines.encode(), compresslevel=1, mtime=0)
    return Artefact(
        "transcript", name, content=compressed, suffix=".gz", subjects=tuple(subjects), always_retained=True
    )


def build_text(name: str, body: str, subjects: Iterable[str] = ()) -> Artefact:
    """Return plain text, which is stored in the journal."""
    return Artefact("text", name, {"text": body}, subjects=tuple(subjects))
