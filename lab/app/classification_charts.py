"""Builds charts of scores that have a true class: ROC curves, and each subject's mean score."""

from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from lab.app.charts import COLOURS
from lab.formatting import format_algorithm_name
from lab.notebook.tables import Row

MAX_ROC_POINTS = 200
MAX_SUBJECT_POINTS = 4000


def _build_data_frame(scores: list[Row]) -> Any:
    rows = [
        (format_algorithm_name(row), row["subject"], row["value"], row["truth"])
        for row in scores
        if row["value"] is not None
    ]
    return pd.DataFrame(rows, columns=["algorithm", "subject", "score", "truth"])


def build_roc_chart(scores: list[Row]) -> Any:
    """Return a chart of each algorithm's ROC curve. An algorithm whose scores lack either class has no curve."""
    from sklearn.metrics import roc_curve  # slow to import, and only classification runs need it

    rows = []
    for algorithm, group in (
        _build_data_frame(scores).dropna(subset=["score", "truth"]).groupby("algorithm", sort=False)
    ):
        if group["truth"].nunique() < 2:
            continue
        fpr, tpr, _ = roc_curve(group["truth"], group["score"], drop_intermediate=False)
        indices = np.unique(np.linspace(0, len(fpr) - 1, MAX_ROC_POINTS).astype(int))
        rows += [(algorithm, index, fpr[index], tpr[index]) for index in indices]
    chart = alt.Chart(pd.DataFrame(rows, columns=["algorithm", "index", "fpr", "tpr"])).mark_line()
    return chart.encode(
        x=alt.X("fpr:Q", title="false positive rate"),
        y=alt.Y("tpr:Q", title="true positive rate"),
        order="index:Q",
        color=alt.Color("algorithm:N", title=None, sort=None, scale=alt.Scale(scheme="tableau20")),
        tooltip="algorithm:N",
    ).properties(height=340)


def build_subject_chart(scores: list[Row]) -> Any:
    """Return a strip plot of each subject's mean score, by algorithm and true class."""
    means = _build_data_frame(scores).groupby(["algorithm", "subject", "truth"], sort=False).mean().reset_index()
    means["class"] = np.where(means["truth"] == 1, "positive", "negative")
    chart = alt.Chart(means.iloc[:: 1 + len(means) // MAX_SUBJECT_POINTS]).mark_circle(size=35, opacity=0.7)
    return chart.encode(
        x=alt.X("score:Q", title="each subject's mean score", scale=alt.Scale(zero=False)),
        y=alt.Y("algorithm:N", sort=None, title=None),
        yOffset="class:N",
        color=alt.Color("class:N", title=None, scale=alt.Scale(domain=["negative", "positive"], range=COLOURS)),
        tooltip=["subject:N", "class:N", alt.Tooltip("score:Q", format=".3f")],
    ).properties(height=max(340, 36 * means["algorithm"].nunique()))
