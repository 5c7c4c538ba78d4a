"""The "Last night" page: runs in progress, and each suite's regressions against its reference run."""

from datetime import timedelta

import streamlit as st

from lab import Notebook
from lab.app import text, verdict_views
from lab.app.comparison_cache import get_comparison
from lab.app.query_widgets import format_start_time
from lab.notebook.journal import is_live, read_result_statuses
from lab.notebook.layout import NotebookLayout
from lab.notebook.tables import Row
from lab.regression.references import find_default_reference
from lab.report import summary_tables

MAX_SUITES = 5


def render_page(notebook: Notebook) -> None:
    runs = notebook.runs()
    if running := [run for run in runs if run["status"] == "running" and is_live(notebook.layout, run["run"])]:
        _render_progress(notebook.layout, running[::-1])
    finished_runs = [run for run in runs if run["status"] != "running" and run["started"]]
    latest_by_suite: dict[str, Row] = {}
    for run in finished_runs:
        if run["started"] > finished_runs[0]["started"] - timedelta(days=1):
            latest_by_suite.setdefault(run["scenarios"], run)
    for run in list(latest_by_suite.values())[:MAX_SUITES]:
        with st.container(border=True):
            _render_suite(notebook, run)


@st.fragment(run_every=3)
def _render_progress(layout: NotebookLayout, running: list[Row]) -> None:
    """Render progress bars from the journals, since opening the notebook would publish a snapshot on every refresh."""
    if not all(is_live(layout, run["run"]) for run in running):
        st.rerun()
    for run in running:
        result_statuses = read_result_statuses(layout, run["run"])
        failed_count = len(result_statuses) - result_statuses.count(b"ok")
        st.text(
            f"Running: {run['scenarios']}, {len(result_statuses)} of {run['planned']} results, {failed_count} failed"
        )
        st.progress(min(1.0, len(result_statuses) / max(run["planned"], 1)))


def _render_suite(notebook: Notebook, run: Row) -> None:
    text.render_label(f"{run['scenarios']}: {run['status']}")
    text.render_line(
        text.Link(run["run"], "run", {"run": run["run"]}), f"started {format_start_time(run)} UTC on {run['host']}"
    )
    if run["error"]:
        text.render_notice(f"The run did not start: {run['error']}")
        return
    if reference := find_default_reference(notebook, run):
        comparison = get_comparison(notebook, reference, run["run"], partial=run["partial"])
        link = text.Link(f"Against {reference}", "compare", {"a": reference, "b": run["run"]})
        text.render_line(link, summary_tables.format_verdict_counts(comparison))
        for advice in summary_tables.list_advice(comparison):
            st.text(advice)
        if changed := comparison.changed:
            verdict_views.render_verdicts(comparison, changed)
        if comparison.causes:
            with st.expander("What differs", expanded=bool(comparison.regressions)):
                verdict_views.render_summary_table(summary_tables.build_difference_table(comparison))
    else:
        st.caption("These scenarios have no earlier run. Run them again, and what changed will show here.")
    tables = {table: notebook.get_rows(table, run["run"]) for table in ("points", "limits")}
    tables["trials"] = notebook.sql("FROM trials WHERE run = ? AND status != 'ok' ORDER BY rowid", [run["run"]])
    if (problems := summary_tables.build_problem_table(tables)).rows:
        verdict_views.render_summary_table(problems)
