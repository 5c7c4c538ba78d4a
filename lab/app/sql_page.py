"""The "SQL" page: read-only queries with no file access."""

import streamlit as st

from lab import Notebook
from lab.app import text
from lab.notebook.tables import COLUMNS

MAX_ROWS = 500
QUERY_TIMEOUT_S = 20


def render_page(notebook: Notebook) -> None:
    with st.form("query", border=False):
        query = st.text_area("Query", st.query_params.get("q", "SELECT run, started, status FROM runs"), height=140)
        st.form_submit_button("Run the query")
    st.query_params["q"] = query
    with st.expander("The tables"):
        text.render_table(
            ["table", "columns"], [[name, " ".join(columns.split())] for name, columns in COLUMNS.items()]
        )
    columns, rows = notebook.execute_query(query, max_rows=MAX_ROWS + 1, timeout_s=QUERY_TIMEOUT_S)
    text.render_table(
        columns, ([None if value is None else str(value)[:300] for value in row] for row in rows[:MAX_ROWS])
    )
    if len(rows) > MAX_ROWS:
        st.caption(f"The first {MAX_ROWS} rows. `speechrig sql` gives them all.")
