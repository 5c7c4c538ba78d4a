"""The "Runs" page: every run, newest first, with filters."""

from collections import defaultdict

import streamlit as st

from lab import Notebook
from lab.app import text
from lab.app.query_widgets import format_start_time, input_text, select_option
from lab.notebook.tables import Row

MAX_DISPLAYED_RUNS = 200


def render_page(notebook: Notebook) -> None:
    runs = notebook.runs()
    labels_by_run = defaultdict(list)
    for name, run in notebook.get_baselines().items():
        labels_by_run[run].append(f"baseline {name}")
    for note in notebook.notes():
        labels_by_run[note["run"]] += [f"#{tag}" for tag in note["tags"]] or ["note"]
    left, right = st.columns([3, 1])
    with left:
        search_terms = input_text("Scenario, host, commit, baseline or tag", "find").casefold().split()
    with right:
        status = select_option(
            "Status", "status", {name: name for name in ("any", *sorted({run["status"] for run in runs}))}
        )

    def matches_filters(run: Row) -> bool:
        searched = (
            f"{run['run']} {run['scenarios']} {run['host']} {run['git_commit']} {labels_by_run[run['run']]}".casefold()
        )
        return status in ("any", run["status"]) and all(term in searched for term in search_terms)

    rows = [
        [
            text.Link(run["run"], "run", {"run": run["run"]}),
            format_start_time(run),
            run["status"],
            run["scenarios"],
            f"{run['done'] or 0} of {run['planned'] or 0}",
            run["failed"] or "",
            "synthetic" if run["synthetic"] else "",
            run["host"],
            ", ".join(dict.fromkeys(labels_by_run[run["run"]])),
        ]
        for run in runs
        if matches_filters(run)
    ]
    columns = ["run", "started (UTC)", "status", "scenarios", "results", "failed", "data", "host", ""]
    text.render_table(columns, rows[:MAX_DISPLAYED_RUNS])
    if not 0 < len(rows) <= MAX_DISPLAYED_RUNS:
        st.caption(
            f"{len(rows)} runs match, and at most {MAX_DISPLAYED_RUNS} are shown. Change the filters to see others."
        )
