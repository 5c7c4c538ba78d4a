"""The "One run" page: a run's scores at one point, and the artefacts of one of that point's trials."""

import contextlib
import json
from collections import defaultdict

import streamlit as st

from lab import Notebook, UserError
from lab.analysis.reducers import build_sample, compute_statistic
from lab.app import artefact_views, charts, classification_charts, notes_page, text, verdict_views
from lab.app.comparison_cache import get_comparison
from lab.app.query_widgets import query_point_rows, select_option, select_point, select_run
from lab.formatting import format_algorithm_name, format_metric_heading, format_value, format_with_interval
from lab.notebook.tables import Row, require_start

MAX_LISTED_SUBJECTS = 50
MAX_LISTED_VALUES = 8  # a trial with more scores of one metric shows their pooled value


def render_page(notebook: Notebook) -> None:
    left, right = st.columns(2)
    with left:
        run = select_run(notebook, "Run", "run")
    points = notebook.get_rows("points", run["run"])
    require_start(run, points)
    with right:
        point = select_point(points, "Scenario and point", "point")
    _render_status(notebook, run, point)
    if len({other["path_kind"] for other in points if other["scenario"] == point["scenario"]}) > 1:
        _render_path_gap(notebook, run, point)

    metrics = query_point_rows(notebook, "metrics", point)
    summary = query_point_rows(notebook, "summary", point)
    metrics = [metric for metric in metrics if any(row["metric"] == metric["metric"] for row in summary)]
    if summary:
        _render_scores(notebook, point, metrics=metrics, summary=summary)
        _render_summed_counts(notebook, point)
        _render_trial(notebook, point, metrics)
    else:
        st.info("No trial has finished at this point yet.")
    notes_page.render_section(notebook, run=run["run"])
    with st.expander("Settings and provenance"):
        provenance = {key: value for key, value in run.items() if key != "libraries"}
        text.render_table(["of the run", ""], [*provenance.items(), *json.loads(run["libraries"]).items()])
        st.json(
            {"scenario": json.loads(point["settings"]), "algorithms": json.loads(point["algorithms"])},
            expanded=2,
        )


def _render_path_gap(notebook: Notebook, run: Row, point: Row) -> None:
    """Render the verdicts between one scenario's signal paths, such as a simulated room and the real one."""
    with contextlib.suppress(UserError):  # the points may share no algorithm
        comparison = get_comparison(notebook, run["run"], run["run"], between="points")
        st.subheader("The gap between the paths", anchor=False)
        rows = [row for row in comparison.rows if row["scenario"] == point["scenario"] and row["metric"] != "seconds"]
        verdict_views.render_verdicts(comparison, rows, between="points")


def _render_status(notebook: Notebook, run: Row, point: Row) -> None:
    """Render the run's status, the point's data source and warnings, and any failed limits and trials."""
    data_kind = "synthetic data" if point["synthetic"] else "recorded data"
    progress = f"{run['done']} of {run['planned']} results"
    st.text(f"{run['status'].capitalize()}: {progress}. Path: {point['path_kind']}; {data_kind}.")
    for caution in filter(None, [point["caution"], *(point["warnings"] or ())]):
        st.text(caution)
    problems = [
        f"Limit failed: {limit['metric']} of {limit['algorithm']} {limit['message']}"
        for limit in query_point_rows(notebook, "limits", point)
        if not limit["passed"]
    ]
    failures = notebook.execute_query(
        """SELECT algorithm, count(*), error FROM trials WHERE run = ? AND scenario = ? AND point = ? AND status != 'ok'
        GROUP BY ALL ORDER BY 2 DESC, 1 LIMIT 10""",
        [point["run"], point["scenario"], point["point"]],
    )[1]
    problems += [f"{name} failed in {count} of its trials: {error}" for name, count, error in failures]
    if run["status"] == "interrupted":
        problems.append(f"This run was interrupted. To resume it: speechrig run --resume {run['run']}")
    if problems:
        text.render_notice("\n".join(problems))


def _render_scores(notebook: Notebook, point: Row, metrics: list[Row], summary: list[Row]) -> None:
    st.subheader("Scores by algorithm", anchor=False)
    cells: defaultdict[str, dict[str, Row]] = defaultdict(dict)
    for row in summary:
        cells[format_algorithm_name(row)][row["metric"]] = row
    text.render_table(
        ["algorithm", *map(format_metric_heading, metrics), "n", "failed"],
        [
            [
                name,
                *(
                    format_with_interval(rows_by_metric[metric["metric"]], metric["units"])
                    if metric["metric"] in rows_by_metric
                    else ""
                    for metric in metrics
                ),
                *(max(row[count] for row in rows_by_metric.values()) for count in ("n", "failed")),
            ]
            for name, rows_by_metric in cells.items()
        ],
    )
    st.caption("Brackets and bars are 95 % intervals over n independent units. Grey dots are single measurements.")
    left, right = st.columns([1, 4])
    with left:
        name = select_option(
            "Metric", "metric", {metric["metric"]: format_metric_heading(metric) for metric in metrics}
        )
    metric = next(metric for metric in metrics if metric["metric"] == name)
    rows = [row for row in summary if row["metric"] == name]
    single_scores = query_point_rows(notebook, "scores", point, metric=name)
    show_scatter = metric["reducer"] == "mean" and any(row["value"] not in (0, 1) for row in single_scores)
    right.altair_chart(charts.build_score_chart(metric, rows, single_scores if show_scatter else []), width="stretch")
    if metric["reducer"] in ("auc", "eer") and any(row["value"] is not None for row in single_scores):
        left, right = st.columns(2)
        left.altair_chart(classification_charts.build_roc_chart(single_scores), width="stretch")
        right.altair_chart(classification_charts.build_subject_chart(single_scores), width="stretch")
    query = "FROM summary WHERE run = ? AND scenario = ? AND metric = ? ORDER BY rowid"
    scenario_summary = notebook.sql(query, [point["run"], point["scenario"], name])
    for chart in charts.build_sweep_charts(metric, scenario_summary, json.loads(point["point"])):
        st.altair_chart(chart, width="stretch")


def _render_summed_counts(notebook: Notebook, point: Row) -> None:
    """Render each algorithm's count tables, such as confusion matrices, summed over the point's trials."""
    groups = notebook.sql(
        """SELECT algorithm, oracle, name, list(data ORDER BY rowid) AS tables FROM artefacts
        WHERE run = ? AND scenario = ? AND point = ? AND kind = 'counts' GROUP BY ALL ORDER BY min(rowid)""",
        [point["run"], point["scenario"], point["point"]],
    )
    if groups:
        st.subheader("Over all trials", anchor=False)
    is_large = any(len(json.loads(group["tables"][0])["rows"]) > artefact_views.MAX_ANNOTATED_ROWS for group in groups)
    column_count = 1 if is_large else 2
    for start in range(0, len(groups), column_count):
        for column, group in zip(st.columns(column_count), groups[start:], strict=False):
            with column:
                text.render_label(f"{format_algorithm_name(group)}: {group['name']}")
                artefact_views.render_counts([json.loads(table) for table in group["tables"]])


def _render_trial(notebook: Notebook, point: Row, metrics: list[Row]) -> None:
    st.subheader("One trial", anchor=False)
    trials = notebook.sql(
        """SELECT trial, any_value(kept) AS kept, bool_or(kind = 'table') AS has_table
        FROM trials LEFT JOIN artefacts USING (run, scenario, point, trial)
        WHERE run = ? AND scenario = ? AND point = ? GROUP BY trial
        ORDER BY has_table IS TRUE DESC, kept NULLS LAST, trial""",
        [point["run"], point["scenario"], point["point"]],
    )
    retention_reasons = {row["trial"]: None if row["has_table"] else row["kept"] for row in trials}
    labels = {
        name: f"{name} ({reason}, with its files)" if reason else name for name, reason in retention_reasons.items()
    }
    with st.columns([2, 3])[0]:
        trial = select_option("Trial", "trial", labels)
    results = query_point_rows(notebook, "trials", point, trial=trial)
    artefacts = query_point_rows(notebook, "artefacts", point, trial=trial)
    scores = query_point_rows(notebook, "scores", point, trial=trial)
    conditions = json.loads(results[0]["conditions"] or "null") or {}
    names = list(dict.fromkeys(score["subject"] for score in scores if score["subject"]))
    subjects = ", ".join(names) if len(names) <= MAX_LISTED_SUBJECTS else f"{len(names):,}"
    measurements = [f"measured {name} {value:.3g}" for name, value in conditions.items()]
    st.text("; ".join([f"Subjects: {subjects or 'none scored'}", *measurements]))
    if sources := query_point_rows(notebook, "sources", point, trial=trial):
        with st.expander("Source recordings"):
            st.dataframe(sources, column_order=["subject", "talker", "file", "transcript"], hide_index=True)
    if not any(row["file"] for row in artefacts):
        st.caption("This trial's audio and images were not kept. `speechrig run --keep-audio all` keeps every trial's.")
    artefact_views.render_artefacts(notebook, [row for row in artefacts if row["algorithm"] is None])

    for result in results:
        with st.container(border=True):
            result_scores = [score for score in scores if score["algorithm"] == result["algorithm"]]
            text.render_label(format_algorithm_name(result))
            if result["device"]:
                st.text(f"On {result['device']}, firmware {result['firmware'] or 'unknown'}")
            if result["error"]:
                text.render_notice(f"{result['status']}: {result['error']}")
            else:
                st.text("  |  ".join(filter(None, (_format_trial_scores(metric, result_scores) for metric in metrics))))
            artefact_views.render_artefacts(
                notebook, [row for row in artefacts if row["algorithm"] == result["algorithm"]]
            )


def _format_trial_scores(metric: Row, scores: list[Row]) -> str:
    """Return one result's scores of `metric` as text: listed if they are few and averaged, and otherwise pooled."""
    metric_scores = [score for score in scores if score["metric"] == metric["metric"]]
    if not metric_scores:
        return ""
    values = [score["value"] for score in metric_scores]
    measured = [score for score in metric_scores if score["value"] is not None]
    if measured and (len(values) > MAX_LISTED_VALUES or metric["reducer"] != "mean"):
        values = [compute_statistic(build_sample(measured), metric["reducer"])]
    formatted = " / ".join(format_value(value, metric["units"]) for value in values[:MAX_LISTED_VALUES])
    return f"{format_metric_heading(metric)}: {formatted}"
