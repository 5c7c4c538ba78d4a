"""The "Trends" page: a metric over the runs of a scenario, with its step changes."""

import streamlit as st

from lab import Notebook
from lab.app import charts, text
from lab.app.query_widgets import select_option
from lab.formatting import format_algorithm_name, format_value
from lab.regression.trends import find_trends


def render_page(notebook: Notebook) -> None:
    names = notebook.sql(
        """SELECT scenario, list(metric ORDER BY position) AS metrics FROM (
            SELECT scenario, metric, min(position) AS position
            FROM metrics SEMI JOIN summary USING (run, scenario, metric)
            WHERE better != 'neither' GROUP BY ALL) GROUP BY scenario ORDER BY scenario"""
    )
    metrics = {row["scenario"]: row["metrics"] for row in names}
    if not metrics:
        st.info("No run has any scores yet.")
        return
    columns = st.columns(3)
    with columns[0]:
        scenario = select_option("Scenario", "scenario", {name: name for name in metrics})
    with columns[1]:
        metric = select_option("Metric", "metric", {name: name for name in metrics[scenario]})
    metric_trends = find_trends(notebook, scenario, metric)
    if not metric_trends:
        st.info("No finished run has this metric without failed trials. Finish one, and it will show here.")
        return
    with columns[2]:
        point = select_option(
            "Point",
            "point",
            {trend.series["point"]: trend.series["label"] or "the only one" for trend in metric_trends},
        )
    metric_trends = [trend for trend in metric_trends if trend.series["point"] == point]
    st.altair_chart(charts.build_history_chart([trend.series for trend in metric_trends]), width="stretch")
    rows = [
        [
            text.Link(step["verdict"], "compare", {"a": step["run_before"], "b": step["first_run"]}),
            format_algorithm_name(step),
            *(format_value(step[level], step["units"]) for level in ("before", "after")),
            text.Link(step["first_run"], "run", {"run": step["first_run"]}),
            f"{step['started']:%Y-%m-%d %H:%M}",
        ]
        for trend in metric_trends
        for step in reversed(trend.list_step_rows())
    ]
    if rows:
        text.render_table(["step", "algorithm", "from", "to", "first run", "started (UTC)"], rows)
    else:
        st.caption("No significant step change so far. Detection needs a few runs to estimate the variance.")
    if any(trend.series["synthetic"] for trend in metric_trends):
        st.caption("Synthetic data.")
