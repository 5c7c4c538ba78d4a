"""A viewer for a frame sequence, with its waveform and labels."""

import io
import json
import zipfile
from pathlib import Path
from typing import Any

import altair as alt
import numpy as np
import pandas as pd
import soundfile
import streamlit as st

from lab.app.charts import COLOURS

WAVEFORM_COLUMNS = 700


@st.fragment
def render_frames(path: Path, key: str) -> None:
    """Render the frames archive at `path` with a slider. `key` makes the slider's widget key unique."""
    with zipfile.ZipFile(path) as archive:
        index = json.loads(archive.read("index.json"))
        wav = archive.read("audio.wav") if "audio.wav" in archive.namelist() else None
        times = index["times"]
        labels = pd.DataFrame(index["labels"], columns=["start", "end", "label"])
        left, right = st.columns([1, 2])
        frame_index = right.slider("Frame", 0, max(1, len(times) - 1), len(times) // 2, key=f"frame {key}")
        frame_index = min(frame_index, len(times) - 1)
        left.image(archive.read(f"{frame_index}.jpg"), width="stretch")
    cursor_seconds = times[frame_index]
    current_labels = labels.label[(labels.start <= cursor_seconds) & (cursor_seconds < labels.end)]
    left.text(f"{cursor_seconds:.3f} s  {' '.join(current_labels)}")
    timeline = _build_timeline_chart(
        wav, labels=labels, cursor_seconds=cursor_seconds, time_range=[min(0, times[0]), times[-1]]
    )
    right.altair_chart(timeline, width="stretch")
    if wav:
        right.audio(wav, format="audio/wav")


def _build_timeline_chart(wav: bytes | None, labels: Any, cursor_seconds: float, time_range: list[float]) -> Any:
    def encode_time(field: str) -> Any:
        return alt.X(f"{field}:Q", title="seconds", scale=alt.Scale(domain=time_range, nice=False))

    spans = alt.Chart(labels.assign(middle=(labels.start + labels.end) / 2))
    layers = [
        spans.mark_rect(fill="#8882", stroke="#8886", clip=True).encode(
            x=encode_time("start"), x2="end:Q", tooltip="label:N"
        ),
        spans.mark_text(baseline="top", color="gray", clip=True).encode(
            x=encode_time("middle"), y=alt.value(2), text="label:N"
        ),
    ]
    if wav:
        signal, rate = soundfile.read(io.BytesIO(wav))
        starts = np.unique(np.linspace(0, len(signal), WAVEFORM_COLUMNS, endpoint=False).astype(int))
        low = np.minimum.reduceat(signal, starts)
        high = np.maximum.reduceat(signal, starts)
        envelope = alt.Chart(pd.DataFrame({"time": starts / rate, "low": low, "high": high}))
        y = alt.Y("low:Q", axis=None, scale=alt.Scale(padding=18))
        layers.append(envelope.mark_area(color=COLOURS[0], clip=True).encode(x=encode_time("time"), y=y, y2="high:Q"))
    cursor = (
        alt.Chart(pd.DataFrame({"now": [cursor_seconds]}))
        .mark_rule(color=COLOURS[1], strokeWidth=2)
        .encode(x=encode_time("now"))
    )
    return alt.layer(*layers, cursor).properties(height=200)
