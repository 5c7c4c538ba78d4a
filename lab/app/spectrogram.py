"""Builds spectrogram charts. All use one colour scale, so that any two can be compared visually."""

import base64
import io
from functools import lru_cache
from typing import Any

import altair as alt
import numpy as np
import pandas as pd
import soundfile
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image, ImageOps

MIN_LEVEL_DBFS, MAX_LEVEL_DBFS = -85, -25  # the power in one bin at each end of the colour scale
MAX_WIDTH_PIXELS = 900


@lru_cache(maxsize=256)
def _compute_image(path: str) -> tuple[str, float, float]:
    """Return a WAV file's spectrogram as a JPEG data URL, its duration in seconds, and its Nyquist frequency in kHz.

    The file's name is its content hash, so a cache entry is never stale.
    """
    signal, rate = soundfile.read(path, dtype="float32")
    window = np.hanning(round(0.032 * rate))  # importing scipy.signal would double the page's load time
    frames = sliding_window_view(np.pad(signal, len(window) // 2 + 1), len(window))
    hop = max(len(window) // 4, len(frames) // (8 * MAX_WIDTH_PIXELS))
    power = np.abs(np.fft.rfft(frames[::hop] * window).T / window.sum()) ** 2 * 2
    intensity = np.clip((10 * np.log10(power[::-1] + 1e-20) - MIN_LEVEL_DBFS) / (MAX_LEVEL_DBFS - MIN_LEVEL_DBFS), 0, 1)
    grey = Image.fromarray((255 * intensity).astype(np.uint8))
    grey = grey.resize((min(grey.width, MAX_WIDTH_PIXELS), grey.height))
    jpeg = io.BytesIO()
    ImageOps.colorize(grey, black="#08051e", mid="#c2406e", white="#fff6b0").save(jpeg, "JPEG", quality=85)
    return (
        f"data:image/jpeg;base64,{base64.b64encode(jpeg.getvalue()).decode()}",
        len(signal) / rate,
        rate / 2000,
    )


def build_chart(path: str) -> Any:
    """Return the spectrogram of the audio file at `path`, with time and frequency axes."""
    url, seconds, nyquist_khz = _compute_image(path)
    frame = pd.DataFrame([{"url": url, "zero": 0, "seconds": seconds, "top": nyquist_khz}])
    image = alt.Chart(frame).mark_image(aspect=False, aria=False)
    return image.encode(
        x=alt.X("zero:Q", title="seconds", scale=alt.Scale(domain=[0, seconds], nice=False)),
        x2="seconds:Q",
        y=alt.Y("zero:Q", title="kHz", scale=alt.Scale(domain=[0, nyquist_khz], nice=False)),
        y2="top:Q",
        url="url:N",
        tooltip=alt.value(None),
    ).properties(height=220)
