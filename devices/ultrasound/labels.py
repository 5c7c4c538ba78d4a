"""Phone labels: TextGrid, HTK and ESPS."""

import math
import re
from pathlib import Path, PureWindowsPath

from devices.ultrasound.capture import CaptureError, Segment
from devices.ultrasound.sidecar_files import find_sidecar_file
from devices.ultrasound.text import read_text
from devices.ultrasound.textgrid import read_tier

SUFFIXES = (".TextGrid", ".lab", ".phoneswithQ", ".words")
"""In order of preference."""

_TOLERANCE_S = 1e-5
_NUMBER = re.compile(r"-?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]+)?")
_TIME = re.compile(r"[0-9]+[.,;][0-9]|[0-9]{5}|0$")
_CONTEXT = re.compile(r"[^-]+-([^+]+)\+.+")
_STATE = re.compile(r"(.+)\[([0-9]{1,3})\]")


def read_labels(path: Path, tier: str | None = None) -> list[Segment] | list[str]:
    """Return the file's segments, sorted and without overlaps, or only the labels if it has no times."""
    suffix = path.suffix.lower()
    if suffix == ".textgrid":
        return _build_segments(path, read_tier(path, tier))
    if suffix == ".mlf":
        raise CaptureError(f"{path} is a master label file; expected the labels of a single recording")
    if suffix not in (".lab", ".rec", ".phoneswithq", ".words"):
        raise CaptureError(
            f"{path} has an unsupported suffix for a label file; expected .TextGrid, .lab, .phoneswithQ or .words"
        )
    lines = list(enumerate(read_text(path).split("\n"), 1))
    header = next((line_number for line_number, line in lines if line.strip() == "#"), None)
    timed = header is not None and any(_NUMBER.match(line.strip()) for _, line in lines[header : header + 2])
    labels = _parse_esps(path, lines[header:]) if timed else _parse_htk(path, lines)
    if not labels:
        raise CaptureError(f"{path} contains no labels")
    return labels


def read_mlf(path: Path) -> dict[str, list[Segment] | list[str]]:
    """Return the labels of each recording in an HTK master label file, by stem."""
    lines = (
        (line_number, line.strip()) for line_number, line in enumerate(read_text(path).split("\n"), 1) if line.strip()
    )
    if next(lines, (0, ""))[1] != "#!MLF!#":
        raise CaptureError(f"{path} does not start with #!MLF!#")
    recordings: dict[str, list[Segment] | list[str]] = {}
    for line_number, line in lines:
        if line == "#!MLF!#":
            continue
        if not re.fullmatch(r'"[^"]+"', line):
            raise CaptureError(f"{path}:{line_number}: expected the name of a recording, in double quotes")
        if (stem := PureWindowsPath(line[1:-1]).stem) in recordings:
            raise CaptureError(f"{path}:{line_number}: duplicate recording name {stem!r}")
        rows = []
        for row in lines:
            if row[1] == ".":
                break
            rows.append(row)
        else:
            raise CaptureError(f"{path} is truncated: expected a line with '.' after the labels of {stem!r}")
        recordings[stem] = _parse_htk(path, rows)
    return recordings


def find_label_file(capture_path: Path) -> Path | None:
    """Return the label file with the capture's stem, in the order of SUFFIXES, or None."""
    return find_sidecar_file(capture_path, (track + suffix for suffix in SUFFIXES for track in ("", "_Track0")))


def _parse_htk(path: Path, lines: list[tuple[int, str]]) -> list[Segment] | list[str]:
    rows = [(line_number, line.split()) for line_number, line in lines if line.strip()]
    # The lines after '///' are a recogniser's alternative hypotheses.
    rows = rows[: next((index for index, (_, row) in enumerate(rows) if row == ["///"]), None)]
    timed = [len(row) > 1 and all(map(_NUMBER.fullmatch, row[:2])) for _, row in rows]
    if not any(timed):
        if len(rows) > 1 and all(_TIME.match(row[0]) for _, row in rows):
            advice = "with spaces between them and a point in decimals"
            raise CaptureError(f"{path}:{rows[0][0]}: expected a start, an end and a label, {advice}")
        return [_extract_centre_phone(name) for _, row in rows for name in row]
    for (line_number, row), has_times in zip(rows, timed, strict=True):
        if not has_times or len(row) < 3:
            raise CaptureError(f"{path}:{line_number}: expected a start, an end and a label")
    # HTK times are in units of 100 ns. A file that would end within 1 ms is in seconds, with free-text labels.
    if max(float(row[1]) for _, row in rows) < 1e4:
        return _build_segments(path, [(float(row[0]), float(row[1]), " ".join(row[2:])) for _, row in rows])
    segments: list[tuple[float, float, str]] = []
    model, state = "", math.inf
    for _, (start, end, name, *_) in rows:
        match = _STATE.fullmatch(name)
        start_s = segments.pop()[0] if match and match[1] == model and int(match[2]) > state else float(start) / 1e7
        model, state = (match[1], int(match[2])) if match else (name, math.inf)
        segments.append((start_s, float(end) / 1e7, _extract_centre_phone(model)))
    return _build_segments(path, segments)


def _extract_centre_phone(model: str) -> str:
    """Return the centre phone of a triphone or a full-context label."""
    match = _CONTEXT.fullmatch(model)
    return match[1] if match else model


def _parse_esps(path: Path, lines: list[tuple[int, str]]) -> list[Segment]:
    segments = []
    start = 0.0
    for line_number, line in lines:
        if row := line.split(maxsplit=2):
            if len(row) < 2 or not _NUMBER.fullmatch(row[0]):
                raise CaptureError(f"{path}:{line_number}: expected an end time, a number and a label")
            segments.append((start, float(row[0]), "".join(row[2:]).strip()))
            start = float(row[0])
    return _build_segments(path, segments)


def _build_segments(path: Path, rows: list[tuple[float, float, str]]) -> list[Segment]:
    """Return `rows` as segments, dropping those of zero length and closing gaps and overlaps due to rounding."""
    segments: list[Segment] = []
    for start, end, label in rows:
        previous_end = segments[-1].end if segments else -math.inf
        if not math.isfinite(end - start) or end < start - _TOLERANCE_S:
            raise CaptureError(f"{path}: {label[:40]!r} has an invalid interval, from {start:g} s to {end:g} s")
        if start < previous_end - _TOLERANCE_S:
            raise CaptureError(
                f"{path}: {label[:40]!r} starts at {start:g} s, before the last label ends at {previous_end:g} s"
            )
        if end - start > 2 * _TOLERANCE_S:
            segments.append(
                Segment(
                    previous_end if start - previous_end < 3 * _TOLERANCE_S and previous_end < end else start + 0.0,
                    end,
                    label,
                )
            )
    return segments
