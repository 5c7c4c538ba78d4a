"""The "Devices" page: the runs that used a device, its failures, and the notes on it."""

import streamlit as st

from lab import Notebook
from lab.app import notes_page, text
from lab.app.query_widgets import select_option


def render_page(notebook: Notebook) -> None:
    names = notebook.sql("SELECT DISTINCT device FROM trials WHERE device IS NOT NULL ORDER BY 1")
    if not names:
        st.info("No run has used a device. Name one under a scenario's `devices`; `port: virtual` needs no hardware.")
        return
    with st.columns([2, 3])[0]:
        device = select_option("Device", "device", {row["device"]: row["device"] for row in names})
    rows = notebook.sql(
        """SELECT run, strftime(started, '%Y-%m-%d %H:%M') AS started, scenario, firmware, count(*) AS trials,
            count(*) FILTER (t.status != 'ok') AS failed, any_value(t.error) AS error
        FROM trials t JOIN runs USING (run) WHERE device = ? GROUP BY ALL ORDER BY started DESC LIMIT 100""",
        [device],
    )
    cells = ([text.Link(row["run"], "run", {"run": row["run"]}), *list(row.values())[1:]] for row in rows)
    text.render_table(list(rows[0]), cells)
    notes_page.render_section(notebook, device=device)
