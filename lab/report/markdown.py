"""A run's summary in Markdown, for a pull request or a chat."""

import re

from lab.regression.comparison import Comparison
from lab.regression.result_sets import Tables
from lab.report import summary_tables


def _escape_markdown(value: str) -> str:
    """Return `value` on one line, with Markdown and HTML syntax escaped."""
    return re.sub(r"([\\`*_\[\]<>|!&#~@$]|:(?=//))", r"\\\1", " ".join(value.split()))


def render_markdown(tables: Tables, comparison: Comparison | None) -> str:
    """Return the Markdown report of redacted `tables` and `comparison`."""
    lines = [f"## {_escape_markdown(summary_tables.format_headline(tables, comparison))}", ""]
    lines += [f"{_escape_markdown(paragraph)}\n" for paragraph in summary_tables.list_notices(tables, comparison)]
    for table in [*summary_tables.build_overview_tables(tables, comparison), summary_tables.build_score_table(tables)]:
        if not table.rows:
            continue
        rows = [
            list(map(_escape_markdown, table.columns)),
            ["---"] * len(table.columns),
            *(map(_escape_markdown, row) for row in table.rows),
        ]
        lines += [f"### {table.title}", "", *(f"| {' | '.join(row)} |" for row in rows), ""]
    return "\n".join(lines)
