"""Builds the Altair charts of scores, sweeps, changes and history."""

import json
from collections.abc import Iterator
from typing import Any

import altair as alt
import pandas as pd

from lab.formatting import format_algorithm_name, format_metric_heading
from lab.notebook.tables import Row

COLOURS = ["#2563a8", "#d97706"]
MAX_SCATTER_POINTS = 3000


def _build_data_frame(rows: list[Row], *extra_columns: str) -> Any:
    columns = ["value", *extra_columns]
    return pd.DataFrame(
        [[format_algorithm_name(row), *map(row.get, columns)] for row in rows], columns=["algorithm", *columns]
    )


def _build_interval_chart(metric: Row, frame: Any, **channels: Any) -> Any:
    scale = alt.Scale(zero=False, padding=10)
    base = alt.Chart(frame).encode(
        y=alt.Y(
            "algorithm:N",
            sort=list(dict.fromkeys(frame["algorithm"])),
            title=None,
            axis=alt.Axis(labelLimit=260),
        ),
        tooltip=[
            "algorithm:N",
            *(alt.Tooltip(f"{key}:Q", format=".4~g") for key in ("value", "low", "high")),
        ],
        **channels,
    )
    title = format_metric_heading(metric)
    if metric["better"] in ("higher", "lower"):
        title += f"; {metric['better']} is better"
    bars = base.mark_rule(strokeWidth=3).encode(x=alt.X("low:Q", title=title, scale=scale), x2="high:Q")
    return bars + base.mark_circle(size=110, opacity=1).encode(x=alt.X("value:Q", title=title, scale=scale))


def build_score_chart(metric: Row, summary: list[Row], single_scores: list[Row]) -> Any:
    """Return a chart of each algorithm's pooled value and interval, over a subsample of `single_scores`."""
    pooled = _build_interval_chart(metric, _build_data_frame(summary, "low", "high"), color=alt.value(COLOURS[0]))
    subsample = single_scores[:: 1 + len(single_scores) // MAX_SCATTER_POINTS]
    dots = alt.Chart(_build_data_frame(subsample, "trial", "subject")).mark_circle(size=25, color="gray", opacity=0.4)
    dots = dots.encode(
        x="value:Q",
        y=alt.Y("algorithm:N", sort=[format_algorithm_name(row) for row in summary], title=None),
        tooltip=["trial:N", "subject:N", alt.Tooltip("value:Q", format=".4~g")],
    )
    return (dots + pooled).properties(height=70 + 34 * len(summary))


def _build_sweep_chart(metric: Row, key: str, rows: list[Row]) -> Any:
    """Return a chart of each algorithm's value against the swept `key`, whose value is each row's `x`."""
    x_values = [row["x"] for row in rows]
    scale = alt.Scale(
        type="log" if 0 < 20 * min(x_values) < max(x_values) else "linear", zero=False, nice=False, padding=12
    )
    base = alt.Chart(_build_data_frame(rows, "x", "low", "high")).encode(
        x=alt.X("x:Q", title=key, scale=scale, axis=alt.Axis(values=sorted(set(x_values)))),
        color=alt.Color("algorithm:N", title=None, sort=None, legend=alt.Legend(labelLimit=260)),
    )
    y: dict[str, Any] = {"title": format_metric_heading(metric), "scale": alt.Scale(zero=False)}
    band = base.mark_area(opacity=0.15).encode(y=alt.Y("low:Q", **y), y2="high:Q")
    line = base.mark_line(point=True).encode(y=alt.Y("value:Q", **y), tooltip=["algorithm:N", "x:Q", "value:Q"])
    return (band + line).properties(height=300)


def build_sweep_charts(metric: Row, summary: list[Row], point_values: dict[str, Any]) -> Iterator[Any]:
    """Yield a chart for each numeric swept key, through the points that equal `point_values` in all other keys."""
    for key, selected_value in point_values.items():
        rows = []
        for row in summary:
            values = json.loads(row["point"])
            if type(values.get(key)) in (int, float) and values | {key: selected_value} == point_values:
                rows.append(row | {"x": values[key]})
        if len({row["x"] for row in rows}) > 1:
            yield _build_sweep_chart(metric, key, rows)


def build_change_chart(metric: Row, verdicts: list[Row]) -> Any:
    """Return a chart of each verdict's change and its interval, with a rule at zero."""
    rows = [
        row | {"value": row["change"], "algorithm": f"{row['algorithm']} {row['label']}".strip()} for row in verdicts
    ]
    chart = _build_interval_chart(
        metric | {"metric": f"change in {metric['metric']}"}, _build_data_frame(rows, "low", "high")
    )
    zero = alt.Chart(pd.DataFrame({"value": [0]})).mark_rule(color="gray").encode(x="value:Q")
    return (zero + chart).properties(height=90 + 28 * len(rows))


def build_history_chart(series: list[Row]) -> Any:
    """Return a chart of each of the `series` against the start times of its runs."""
    rows = [
        algorithm_series | {"value": value, "run": run, "when": f"{start_time.isoformat()}Z"}
        for algorithm_series in series
        for value, run, start_time in zip(
            algorithm_series["figures"], algorithm_series["runs"], algorithm_series["started"], strict=True
        )
    ]
    chart = alt.Chart(_build_data_frame(rows, "run", "when")).mark_line(point=True)
    return chart.encode(
        x=alt.X("when:T", title="started (UTC)", scale=alt.Scale(type="utc"), axis=alt.Axis(format="%b %d %H:%M")),
        y=alt.Y("value:Q", title=format_metric_heading(series[0]), scale=alt.Scale(zero=False)),
        color=alt.Color("algorithm:N", title=None),
        tooltip=["algorithm:N", "run:N", alt.Tooltip("value:Q", format=".4~g")],
    ).properties(height=380)
