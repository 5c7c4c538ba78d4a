"""The "Compare" page: verdicts between two runs or within one, and the trials behind the selected verdict."""

import json
import math
from collections import defaultdict

import streamlit as st

from lab import Notebook
from lab.analysis.reducers import build_sample, compute_statistic
from lab.app import artefact_views, charts, notes_page, text, verdict_views
from lab.app.comparison_cache import get_comparison
from lab.app.query_widgets import query_point_rows, select_option, select_run
from lab.formatting import format_value
from lab.notebook.tables import Row
from lab.regression.comparison import Comparison
from lab.regression.references import find_default_reference
from lab.regression.result_sets import ResultSet
from lab.regression.verdict_rows import UNCHANGED
from lab.report import summary_tables

MODES = {"runs": "Two runs", "algorithms": "The algorithms of run B", "points": "The points of run B"}
MAX_LISTED_TRIALS = 10
MAX_PLOTTED_CHANGES = 40  # regressions are plotted first


def render_page(notebook: Notebook) -> None:
    columns = st.columns([2, 2, 1])
    with columns[2]:
        between = select_option("Compare", "between", MODES)
    with columns[1]:
        run_b = select_run(notebook, "Run B", "b")
    if between == "runs":
        with columns[0]:
            run_a = select_run(notebook, "Run A", "a", default=find_default_reference(notebook, run_b))
        comparison = get_comparison(notebook, run_a["run"], run_b["run"])
    else:
        comparison = get_comparison(notebook, run_b["run"], run_b["run"], between=between)
    st.subheader(summary_tables.format_verdict_counts(comparison).capitalize(), anchor=False)
    for advice in summary_tables.list_advice(comparison):
        st.text(advice)
    changed = comparison.changed
    if changed:
        verdict_views.render_verdicts(comparison, changed, between=between)
    with st.expander("Unchanged", expanded=not changed):
        unchanged = [row for row in comparison.rows if row["verdict"] in UNCHANGED]
        verdict_views.render_verdicts(comparison, unchanged, between=between)
    st.caption("Brackets are 95 % intervals of the change. A verdict allows for the number of comparisons.")
    if comparison.causes:
        st.subheader("What differs", anchor=False)
        verdict_views.render_summary_table(summary_tables.build_difference_table(comparison))
    measured = [row for row in comparison.rows if row["change"] is not None and row["metric"] != "seconds"]
    if measured:
        requested = {key: st.query_params.get(key) for key in verdict_views.get_query_parameters(measured[0])}
        row = next((row for row in measured if verdict_views.get_query_parameters(row) == requested), measured[0])
        st.query_params.update(verdict_views.get_query_parameters(row))
        metric_rows = [other for other in measured if other["metric"] == row["metric"]]
        _render_details(notebook, comparison, row=row, metric_rows=metric_rows)


def _render_details(notebook: Notebook, comparison: Comparison, row: Row, metric_rows: list[Row]) -> None:
    """Render the charts of the verdict `row`, and the audio of both sides for one of its trials."""
    side_a, side_b = comparison.get_result_sets(row)
    metric = next(candidate for candidate in side_b.metrics if candidate["name"] == row["metric"]) | {
        "metric": row["metric"]
    }
    st.subheader("In detail", anchor=False)
    text.render_label(f"{row['metric']} of {row['algorithm']}, {summary_tables.format_location(row)}")
    left, right = st.columns(2)
    plotted = [other for other in metric_rows if other["scenario"] == row["scenario"]][:MAX_PLOTTED_CHANGES]
    if row not in plotted:
        plotted.append(row)
    left.altair_chart(charts.build_change_chart(metric, plotted), width="stretch")
    with right:
        _render_sweeps(notebook, side_a, side_b, metric=metric)
    changes = _compute_trial_changes(side_a, side_b, metric)
    if not changes:
        st.caption("This metric has no per-trial values that both sides share.")
        notes_page.render_section(notebook, run=comparison.b)
        return
    audio_trials = [_list_trials_with_audio(notebook, side) for side in (side_a, side_b)]
    shared_audio_trials = [name for name in changes if name in audio_trials[0] and name in audio_trials[1]]
    listed = list(dict.fromkeys([*list(changes)[:MAX_LISTED_TRIALS], *shared_audio_trials[:MAX_LISTED_TRIALS]]))
    labels = {name: f"{name}: {format_value(changes[name], metric['units'])}" for name in listed}
    labels |= {name: f"{labels[name]}, with audio" for name in listed if name in shared_audio_trials}
    with st.columns([2, 3])[0]:
        trial = select_option(
            "Trials, the most worsened first", "trial", labels, default=next(iter(shared_audio_trials), None)
        )
    for column, name, side in zip(st.columns(2), "AB", (side_a, side_b), strict=True):
        with column, st.container(border=True, key=f"side-{name}"):
            link_parameters = {"run": side.run["run"], "point": str(side.point["position"]), "trial": trial}
            text.render_line(text.Link(f"{name}: {side.name} in {side.run['run']}", "run", link_parameters))
            artefacts = query_point_rows(notebook, "artefacts", side.point, trial=trial, algorithm=side.name)
            if audio_artefacts := [artefact for artefact in artefacts if artefact["kind"] == "audio"]:
                artefact_views.render_artefacts(notebook, audio_artefacts, column_count=2)
            else:
                st.caption("No audio was kept here. `speechrig run --keep-audio all` keeps every trial's.")
    notes_page.render_section(notebook, run=comparison.b, scenario=row["scenario"], point=row["point"], trial=trial)


def _render_sweeps(notebook: Notebook, side_a: ResultSet, side_b: ResultSet, metric: Row) -> None:
    query = "FROM summary WHERE run = ? AND scenario = ? AND algorithm = ? AND metric = ? ORDER BY rowid"
    rows = [
        row | {"algorithm": f"{name}: {side.name}"}
        for name, side in (("A", side_a), ("B", side_b))
        for row in notebook.sql(query, [side.run["run"], side.point["scenario"], side.name, metric["name"]])
    ]
    for chart in charts.build_sweep_charts(metric, rows, json.loads(side_b.point["point"])):
        st.altair_chart(chart, width="stretch")


def _compute_trial_changes(side_a: ResultSet, side_b: ResultSet, metric: Row) -> dict[str, float]:
    """Return B - A for each trial that both sides have, ordered from the largest regression."""
    side_values = []
    for side in (side_a, side_b):
        groups = defaultdict(list)
        for score in side.scores[metric["name"]]:
            if score["value"] is not None:
                groups[score["trial"]].append(score)
        side_values.append(
            {name: compute_statistic(build_sample(rows), metric["reducer"]) for name, rows in groups.items()}
        )
    changes = {name: value - side_values[0].get(name, math.nan) for name, value in side_values[1].items()}
    finite = [(name, change) for name, change in changes.items() if math.isfinite(change)]
    if metric["better"] == "unchanged":
        return dict(sorted(finite, key=lambda item: -abs(item[1])))
    return dict(sorted(finite, key=lambda item: item[1], reverse=metric["better"] == "lower"))


def _list_trials_with_audio(notebook: Notebook, side: ResultSet) -> set[str]:
    return {
        row["trial"] for row in query_point_rows(notebook, "artefacts", side.point, algorithm=side.name, kind="audio")
    }
