"""Renders the lab's pages without a browser."""

from streamlit.testing.v1 import AppTest

PAGES = {
    "morning": "overview_page",
    **{path: f"{path}_page" for path in ("runs", "run", "compare", "trends", "devices", "subjects", "notes", "sql")},
}
SCRIPT = """
from lab import Notebook
from lab.app import {module}

with Notebook({directory!r}) as notebook:
    {module}.render_page(notebook)
"""


def open_page(page, notebook_directory, **query_parameters):
    """Render the page with URL path `page`, assert that it raised nothing, and return its `AppTest`."""
    app = AppTest.from_string(SCRIPT.format(module=PAGES[page], directory=str(notebook_directory)))
    app.query_params.update(query_parameters)
    app.run(timeout=300)
    assert not app.exception, app.exception
    return app


def get_page_text(app):
    return "\n".join(
        [
            *(element.value for element in (*app.text, *app.subheader, *app.caption)),
            *(element.proto.body for element in app.get("html")),
        ]
    )
