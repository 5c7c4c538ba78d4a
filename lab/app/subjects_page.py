"""The "Subjects" page: a subject's scores in recent runs, and the notes on that subject."""

import streamlit as st

from lab import Notebook
from lab.analysis.reducers import build_sample, compute_statistic
from lab.app import notes_page, text
from lab.app.query_widgets import select_option
from lab.formatting import format_algorithm_name, format_value
from lab.notebook.tables import Row

MAX_RECENT_RUNS = 20

# Each scenario's first metric that is defined for one subject alone, which AUC and EER are not.
_SCORES_QUERY = """
    WITH selected AS (
        SELECT run, scenario, metric, units, reducer, started
        FROM (SELECT DISTINCT run, scenario, metric FROM scores WHERE subject = $1)
        JOIN metrics USING (run, scenario, metric) JOIN runs USING (run) WHERE reducer IN ('mean', 'ratio')
        QUALIFY dense_rank() OVER (ORDER BY started DESC) <= $2
            AND position = min(position) OVER (PARTITION BY run, scenario))
    SELECT run, started, scenario, algorithm, metric, oracle, synthetic, units, reducer,
        list(struct_pack(unit, value, weight, truth)) FILTER (value IS NOT NULL) AS scores
    FROM selected JOIN scores USING (run, scenario, metric) WHERE subject = $1
    GROUP BY ALL ORDER BY started DESC, scenario, algorithm LIMIT 300"""


def render_page(notebook: Notebook) -> None:
    names = notebook.sql("SELECT DISTINCT subject FROM scores WHERE subject IS NOT NULL ORDER BY 1")
    if not names:
        st.info("No run has scored a subject yet.")
        return
    with st.columns([2, 3])[0]:
        subject = select_option("Subject", "subject", {row["subject"]: row["subject"] for row in names})
    rows = notebook.sql(_SCORES_QUERY, [subject, MAX_RECENT_RUNS])
    text.render_table(["run", "scenario", "algorithm", "metric", "over all points", "scores"], map(_build_cells, rows))
    notes_page.render_section(notebook, subject=subject)


def _build_cells(row: Row) -> list[object]:
    scores = row["scores"] or []
    value = compute_statistic(build_sample(scores), row["reducer"]) if scores else None
    return [
        text.Link(row["run"], "run", {"run": row["run"]}),
        f"{row['scenario']} (synthetic)" if row["synthetic"] else row["scenario"],
        format_algorithm_name(row),
        row["metric"],
        f"{format_value(value, row['units'])} {row['units']}",
        len(scores),
    ]
