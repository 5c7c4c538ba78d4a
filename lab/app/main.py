"""The script that Streamlit runs for each page view."""

from collections.abc import Callable

import streamlit as st

from lab import Notebook, UserError
from lab.app import (
    compare_page,
    devices_page,
    notes_page,
    overview_page,
    run_page,
    runs_page,
    sql_page,
    subjects_page,
    text,
    trends_page,
)

PAGES = {
    "morning": ("Last night", overview_page.render_page),
    "runs": ("Runs", runs_page.render_page),
    "run": ("One run", run_page.render_page),
    "compare": ("Compare", compare_page.render_page),
    "trends": ("Trends", trends_page.render_page),
    "devices": ("Devices", devices_page.render_page),
    "subjects": ("Subjects", subjects_page.render_page),
    "notes": ("Notes", notes_page.render_page),
    "sql": ("SQL", sql_page.render_page),
}


def _bind_notebook(page: Callable[[Notebook], None]) -> Callable[[], None]:
    """Return a function that opens the notebook and calls `page`, showing a user error as a notice."""

    def render_page() -> None:
        try:
            with Notebook() as notebook:
                if notebook.sql("FROM runs LIMIT 1"):
                    page(notebook)
                else:
                    st.info("There are no runs yet. Start one with `speechrig run PATH`, then reload this page.")
        except (UserError, OSError) as error:
            text.render_notice(str(error))

    return render_page


st.set_page_config(page_title="speechrig lab", layout="wide")
st.html(text.STYLE)
pages = [
    st.Page(_bind_notebook(render_page), title=title, url_path=path, default=path == "morning")
    for path, (title, render_page) in PAGES.items()
]
st.navigation(pages, position="top").run()
