"""The "Notes" page, and the notes section of other pages."""

import re

import streamlit as st

from lab import Notebook
from lab.app import text
from lab.app.basic_auth import parse_credentials
from lab.app.query_widgets import input_text
from lab.notebook.notes import write_note
from lab.notebook.tables import Row

MAX_DISPLAYED_NOTES = 30


def render_page(notebook: Notebook) -> None:
    matches = notebook.notes(input_text("Search the notes", "find"))
    _render_notes(notebook, matches)
    if not matches:
        st.info("No note matches. Write one below, or on the page of a run, a trial, a device or a subject.")
    _render_form(notebook, "new")


def render_section(notebook: Notebook, **target: str) -> None:
    """Render the notes on `target` (a run, subject or device), and a form to add one."""
    st.subheader("Notes", anchor=False)
    notes = notebook.notes(run=target.get("run"), subject=target.get("subject"), device=target.get("device"))
    _render_notes(notebook, notes)
    _render_form(notebook, "new", None, **target)


def _render_notes(notebook: Notebook, notes: list[Row]) -> None:
    versions = notebook.notes(history=True) if notes else []
    for note in notes[:MAX_DISPLAYED_NOTES]:
        with st.container(border=True):
            pages = {"run": "run", "subject": "subjects", "device": "devices"}
            links = [text.Link(note[key], page, {key: note[key]}) for key, page in pages.items() if note[key]]
            tags = (f"#{tag}" for tag in note["tags"])
            text.render_line(f"{note['written']:%Y-%m-%d %H:%M}", note["author"], *links, note["trial"], *tags)
            text.render_markdown(note["text"])
            with st.expander("Edit, and earlier versions"):
                _render_form(notebook, note["id"], note, replaces=note["note"])
                for version in versions:
                    if version["note"] == note["note"] and not version["current"]:
                        text.render_line(f"{version['written']:%Y-%m-%d %H:%M}", version["author"], version["text"])
    if len(notes) > MAX_DISPLAYED_NOTES:
        st.caption(f"And {len(notes) - MAX_DISPLAYED_NOTES} older ones, which a search on the Notes page finds.")


def _render_form(notebook: Notebook, key: str, existing: Row | None = None, **target: str) -> None:
    """Render a form that adds a note on `target`, or edits `existing`."""
    with st.form(f"note {key}", clear_on_submit=True, border=False):
        title = "A note on this trial" if "trial" in target else "A note"
        if existing:
            title = "Text; leave it empty to withdraw the note"
        body = st.text_area(title, existing["text"] if existing else "", placeholder="Markdown")
        tags = st.text_input("Tags", " ".join(existing["tags"]) if existing else "")
        if st.form_submit_button("Save the change" if existing else "Save the note"):
            author = parse_credentials(st.context.headers.get("Authorization", ""))[0] or None
            write_note(
                notebook.layout, body, re.split(r"[\s,]+", tags) if body or not existing else [], author, **target
            )
            st.rerun()
