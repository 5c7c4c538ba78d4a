"""Renders verdicts as tables, with each row linked to its details."""

import streamlit as st

from lab.app import text
from lab.notebook.tables import Row
from lab.regression.comparison import Comparison
from lab.report import summary_tables

MAX_ROWS = 300


def get_query_parameters(row: Row) -> dict[str, str]:
    """Return the query parameters that select the verdict `row` on the "Compare" page."""
    return {key: row[key] or "" for key in ("scenario", "point", "algorithm", "metric")}


def render_verdicts(comparison: Comparison, rows: list[Row], **parameters: str) -> None:
    """Render the verdict `rows`. Each links to the "Compare" page, with the extra query `parameters`."""
    verdicts = summary_tables.build_verdict_table(rows[:MAX_ROWS])
    runs = {"a": comparison.a, "b": comparison.b, **parameters}
    links = (text.Link(row["verdict"], "compare", runs | get_query_parameters(row)) for row in rows)
    text.render_table(verdicts.columns, [[link, *cells[1:]] for link, cells in zip(links, verdicts.rows, strict=False)])
    _render_truncation_notice(len(rows))


def render_summary_table(summary_table: summary_tables.TextTable) -> None:
    text.render_table(summary_table.columns, summary_table.rows[:MAX_ROWS])
    _render_truncation_notice(len(summary_table.rows))


def _render_truncation_notice(row_count: int) -> None:
    if row_count > MAX_ROWS:
        st.caption(f"The first {MAX_ROWS} of {row_count:,} rows. `speechrig compare --all` gives them all.")
