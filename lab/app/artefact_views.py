"""Renders each kind of artefact."""

import gzip
import itertools
import json
from collections import Counter, defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import altair as alt
import numpy as np
import pandas as pd
import streamlit as st

from lab import Notebook
from lab.app import frame_viewer, spectrogram, text
from lab.app.charts import COLOURS
from lab.notebook.tables import Row

DEFAULT_COLUMN_COUNT = 3
CHART_SIZE_PIXELS = 280
MAX_TRANSCRIPT_LINES = 400  # shown from each end of a serial transcript
FULL_WIDTH_KINDS = ("frames", "table", "text", "transcript")
MAX_ANNOTATED_ROWS = 25  # in a heat map with more rows, the counts do not fit in the cells


def render_artefacts(notebook: Notebook, artefacts: list[Row], column_count: int = DEFAULT_COLUMN_COUNT) -> None:
    """Render `artefacts` in a grid, followed by the full-width ones.

    If they need more than one grid row, those with files start a new row.
    """
    narrow = [artefact for artefact in artefacts if not _is_wide(artefact)]
    with_file = [artefact for artefact in narrow if artefact["file"]]
    without_file = [artefact for artefact in narrow if not artefact["file"]]
    groups = [with_file + without_file] if len(narrow) <= column_count else [without_file, with_file]
    for group in groups:
        for start in range(0, len(group), column_count):
            row = group[start : start + column_count]
            columns = st.columns(max(len(row), 2 if row[0]["kind"] == "counts" else column_count))
            for column, artefact in zip(columns, row, strict=False):
                with column:
                    _render_artefact(notebook, artefact)
    for artefact in filter(_is_wide, artefacts):
        _render_artefact(notebook, artefact)


def _is_wide(artefact: Row) -> bool:
    is_large = artefact["kind"] == "counts" and len(json.loads(artefact["data"])["rows"]) > MAX_ANNOTATED_ROWS
    return is_large or artefact["kind"] in FULL_WIDTH_KINDS


def _render_artefact(notebook: Notebook, artefact: Row) -> None:
    text.render_label(artefact["name"])
    # Two artefacts on a page may share a file, and their widgets still need unique keys.
    key = repr([artefact[part] for part in ("run", "scenario", "point", "trial", "algorithm", "name", "file")])
    if artefact["file"] and not notebook.get_artefact_path(artefact).is_file():
        st.caption("Its file is missing from the notebook.")
    elif artefact["kind"] == "audio":
        st.altair_chart(spectrogram.build_chart(str(notebook.get_artefact_path(artefact))), width="stretch")
        st.audio(notebook.get_artefact_path(artefact), format="audio/wav")
    elif artefact["kind"] == "image":
        st.image(notebook.get_artefact_path(artefact), width="stretch")
    elif artefact["kind"] == "table":
        rows = pd.read_csv(
            notebook.get_artefact_path(artefact), converters={0: str}, keep_default_na=False, na_values=["", "nan"]
        )
        st.dataframe(rows, hide_index=True, height=280)
    elif artefact["kind"] == "model":
        st.text(f"To score new recordings: speechrig score {artefact['run']} FILE...")
    elif artefact["kind"] == "capture":
        st.text(f"To replay it through other algorithms: speechrig run PATH --set replay={artefact['run']}")
    elif artefact["kind"] == "frames":
        frame_viewer.render_frames(notebook.get_artefact_path(artefact), key)
    elif artefact["kind"] == "transcript":
        _render_transcript(notebook.get_artefact_path(artefact), key)
    elif artefact["kind"] in _RENDERERS:
        _RENDERERS[artefact["kind"]](json.loads(artefact["data"]))
    else:
        st.caption("The lab cannot draw this kind. `speechrig export` writes it out.")


def _render_transcript(path: Path, key: str) -> None:
    compressed = path.read_bytes()
    lines = gzip.decompress(compressed).decode().splitlines()
    show_raw = st.toggle("Raw bytes too", key=f"raw {key}")
    lines = [line[:200] for line in lines if show_raw or " # " in line]
    if len(lines) > 2 * MAX_TRANSCRIPT_LINES:
        lines[MAX_TRANSCRIPT_LINES:-MAX_TRANSCRIPT_LINES] = [
            f"... {len(lines) - 2 * MAX_TRANSCRIPT_LINES} more lines ..."
        ]
    st.code("\n".join(lines), language=None, height=260)
    st.download_button("Download the whole transcript", compressed, "transcript.txt.gz", key=f"get {key}")


def render_counts(tables: list[dict[str, Any]]) -> None:
    """Render the sum of the count `tables` as a heat map, shaded by each cell's fraction of its row's total."""
    values_by_labels = defaultdict(list)
    for data in tables:
        values_by_labels[tuple(data["rows"]), tuple(data["columns"])].append(data["values"])
    cells: Counter[tuple[str, str]] = Counter()
    for (names, columns), values in values_by_labels.items():
        cells.update(dict(zip(itertools.product(names, columns), np.sum(values, axis=0).flat, strict=True)))
    frame = pd.DataFrame([(*cell, count) for cell, count in cells.items()], columns=["row", "column", "count"])
    frame["fraction"] = frame["count"] / frame.groupby("row")["count"].transform("sum")
    base = alt.Chart(frame).encode(
        x=alt.X("column:N", sort=None, title=None, axis=alt.Axis(orient="top", labelAngle=-45, labelOverlap=False)),
        y=alt.Y("row:N", sort=None, title=None, axis=alt.Axis(labelOverlap=False)),
    )
    fill_colour = alt.Color("fraction:Q", scale=alt.Scale(domain=[0, 1], range=["#f3f6fa", COLOURS[0]]), legend=None)
    text_colour = alt.condition("datum.fraction > 0.5", alt.value("white"), alt.value("black"))
    count_labels = base.transform_filter("datum.count > 0").mark_text().encode(text="count:Q", color=text_colour)
    chart = base.mark_rect().encode(color=fill_colour, tooltip=["row:N", "column:N", "count:Q"])
    row_count = frame["row"].nunique()
    if row_count <= MAX_ANNOTATED_ROWS:
        st.altair_chart((chart + count_labels).properties(height=90 + 24 * row_count), width="stretch")
    else:
        st.altair_chart(chart.properties(height=90 + 14 * row_count), width="stretch")


def _render_curve(data: dict[str, Any]) -> None:
    line = alt.Chart(pd.DataFrame({"x": data["x"], "y": data["y"]})).mark_line(color=COLOURS[0])
    axes = line.encode(x=alt.X("x:Q", title=data["x_label"]), y=alt.Y("y:Q", title=data["y_label"]))
    if data["spans"]:
        spans = alt.Chart(pd.DataFrame(data["spans"], columns=["x", "end"])).mark_rect(color=COLOURS[1], opacity=0.15)
        axes = spans.encode(x=alt.X("x:Q", title=data["x_label"]), x2="end:Q") + axes
    st.altair_chart(axes.properties(height=CHART_SIZE_PIXELS), width="stretch")


def _render_matrix(data: dict[str, Any]) -> None:
    rows = zip(data["rows"], data["values"], strict=True)
    text.render_table(
        ["", *data["columns"]],
        [[name, *(value if value is None else f"{value:g}" for value in row)] for name, row in rows],
    )


def _render_floor_plan(data: dict[str, Any]) -> None:
    """Render a room's floor plan, with the same scale on both axes."""
    walls = pd.DataFrame([*data["outline"], data["outline"][0]], columns=["x", "y"]).reset_index()
    markers = pd.DataFrame([marker | dict(zip("xyz", marker["at"], strict=True)) for marker in data["marks"]])
    markers = markers.drop(columns="at")
    spans = {axis: [walls[axis].min(), walls[axis].max()] for axis in "xy"}
    width, height = (high - low for low, high in spans.values())
    pixels_per_metre = CHART_SIZE_PIXELS / max(width, height)
    axes: dict[str, Any] = {
        axis: channel(f"{axis}:Q", title="metres", scale=alt.Scale(domain=spans[axis], nice=False, zero=False))
        for axis, channel in (("x", alt.X), ("y", alt.Y))
    }
    roles = alt.Scale(domain=["microphone", "node", "talker", "noise"], range=[COLOURS[0], *COLOURS, "gray"])
    base = alt.Chart(markers).encode(
        **axes, color=alt.Color("role:N", scale=roles, legend=None), tooltip=["role:N", "x:Q", "y:Q", "z:Q"]
    )
    layers = alt.layer(
        alt.Chart(walls).mark_line(color="gray", strokeWidth=2).encode(**axes, order="index:Q"),
        base.transform_filter("datum.role != 'node'")
        .mark_circle(opacity=1)
        .encode(size=alt.condition("datum.role == 'microphone'", alt.value(14), alt.value(110))),
        base.mark_text(dy=-13).encode(text="label:N"),
    )
    sized = layers.properties(
        width=round(width * pixels_per_metre), height=round(height * pixels_per_metre), autosize="pad"
    )
    st.altair_chart(sized, width="content")


def _render_text(data: dict[str, Any]) -> None:
    st.code(data["text"], language=None, wrap_lines=True, height=260 if data["text"].count("\n") > 12 else "content")


_RENDERERS: dict[str, Callable[[dict[str, Any]], None]] = {
    "counts": lambda data: render_counts([data]),
    "curve": _render_curve,
    "matrix": _render_matrix,
    "plan": _render_floor_plan,
    "text": _render_text,
}
