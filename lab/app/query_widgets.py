"""Widgets whose state is stored in the URL's query parameters, so that a link always opens the same view."""

from collections.abc import Mapping

import streamlit as st

from lab import Notebook
from lab.notebook.tables import Row


def select_option(title: str, parameter: str, options: Mapping[str, str], default: str | None = None) -> str:
    """Render a select box bound to the query `parameter`, and return its value. `options` maps values to labels."""
    values = list(options)
    selected = next(value for value in (st.query_params.get(parameter), default, *values) if value and value in options)
    key = f"{parameter}:{selected}:{hash(tuple(values))}"

    def store_selection() -> None:
        st.query_params[parameter] = st.session_state.pop(key)

    st.selectbox(
        title, values, index=values.index(selected), format_func=options.__getitem__, key=key, on_change=store_selection
    )
    st.query_params[parameter] = selected
    return selected


def input_text(title: str, parameter: str) -> str:
    """Render a text input bound to the query `parameter`, and return its value."""
    key = f"typed {parameter}"
    st.session_state.setdefault(key, st.query_params.get(parameter, ""))
    st.query_params[parameter] = value = st.text_input(title, key=key)
    return value


def select_run(notebook: Notebook, title: str, parameter: str, default: str | None = None) -> Row:
    """Render a select box of runs, and return the selected row of `runs`.

    An unknown run in the URL raises `UserError`, since showing another run instead would mislead.
    """
    runs = {run["run"]: run for run in notebook.runs()}
    if parameter in st.query_params:
        st.query_params[parameter] = notebook.resolve_run(st.query_params[parameter])
    labels = {name: f"{name}  {format_start_time(run)}  {run['scenarios'] or ''}" for name, run in runs.items()}
    return runs[select_option(title, parameter, labels, default=default)]


def select_point(points: list[Row], title: str, parameter: str) -> Row:
    """Render a select box of `points`, and return the selected one."""
    labels = {str(point["position"]): ": ".join(filter(None, [point["scenario"], point["label"]])) for point in points}
    return points[int(select_option(title, parameter, labels))]


def format_start_time(run: Row) -> str:
    return f"{run['started']:%Y-%m-%d %H:%M}" if run["started"] else ""


def query_point_rows(notebook: Notebook, table: str, point: Row, **filters: str) -> list[Row]:
    """Return the rows of `table` at `point` whose other columns equal `filters`."""
    key_columns = ("run", "scenario") if table == "metrics" else ("run", "scenario", "point")
    column_values = {key: point[key] for key in key_columns} | filters
    conditions = " AND ".join(f"{key} = ?" for key in column_values)
    return notebook.sql(f"FROM {table} WHERE {conditions} ORDER BY rowid", list(column_values.values()))
