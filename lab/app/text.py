"""Renders user-supplied text, such as names and errors, as escaped HTML. Streamlit would parse it as Markdown."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from urllib.parse import urlencode

import streamlit as st
from markdown_it import MarkdownIt

STYLE = """<style>
.rig-table { overflow-x: auto }
.rig-table table { border-collapse: collapse; font-size: 0.875rem; font-variant-numeric: tabular-nums }
.rig-table th, .rig-table td { padding: 0.3rem 1.2rem 0.3rem 0; text-align: left; border-bottom: 1px solid #8883 }
.rig-notice { padding: 0.7rem 1rem; border-left: 4px solid #d97706; background: #d977061a; white-space: pre-wrap }
.rig-line { margin: 0 }
.rig-label { font-weight: 600; margin: 0 }
[data-testid=stMainBlockContainer] { padding-top: 4.5rem }
</style>"""


@dataclass(frozen=True)
class Link:
    """A link to the app's `page`, with these query `parameters`."""

    label: str
    page: str
    parameters: dict[str, str]


def _format_cell(value: object) -> str:
    if isinstance(value, Link):
        return f'<a href="{value.page}?{escape(urlencode(value.parameters))}">{escape(value.label)}</a>'
    return "" if value is None else escape(str(value))


def render_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Render an HTML table. A cell may be a `Link`; None is an empty cell."""
    head = "".join(f"<th>{escape(column)}</th>" for column in columns)
    body = "".join(f"<tr>{''.join(f'<td>{_format_cell(value)}</td>' for value in row)}</tr>" for row in rows)
    st.html(f'<div class="rig-table"><table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table></div>')


def render_line(*parts: object) -> None:
    """Render the non-empty `parts` on one line, separated by dots. A part may be a `Link`."""
    st.html(f"<p class='rig-line'>{' &middot; '.join(_format_cell(part) for part in parts if part)}</p>")


def render_markdown(source: str) -> None:
    """Render Markdown, leaving HTML, images and labelled links as literal text."""
    st.html(MarkdownIt("js-default").disable(["image", "link", "reference"]).render(source))


def render_notice(message: str) -> None:
    st.html(f'<div class="rig-notice" role="status">{escape(message)}</div>')


def render_label(name: str) -> None:
    st.html(f'<p class="rig-label">{escape(name)}</p>')
