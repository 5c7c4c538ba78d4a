"""A run's report as one HTML file, with inline SVG plots and no script."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from html import escape

from lab.formatting import format_algorithm_name, format_metric_heading, format_value
from lab.notebook.tables import Row
from lab.regression.comparison import Comparison
from lab.regression.result_sets import Tables
from lab.report import summary_tables

STYLE = """body { font: 15px/1.45 system-ui, sans-serif; margin: 2rem auto; max-width: 75rem; padding: 0 1rem }
table { border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums }
th, td { padding: 0.25rem 1.2rem 0.25rem 0; text-align: left; border-bottom: 1px solid #ddd }
svg { font-size: 12px; margin: 0 1rem 1rem 0 } summary { margin: 1rem 0; cursor: pointer }"""
LABEL_WIDTH_PX = 190
AXIS_WIDTH_PX = 290
ROW_HEIGHT_PX = 20


def _render_table(table: summary_tables.TextTable) -> str:
    def render_row(cells: Iterable[str], tag: str) -> str:
        return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"

    return f"<table>{render_row(table.columns, 'th')}{''.join(render_row(row, 'td') for row in table.rows)}</table>"


def _render_plot(title: str, units: str, rows: Sequence[Row], reference_values: dict[str, float]) -> str:
    """Return an SVG with a dot and an interval for each algorithm, and a ring at its value in the reference run."""
    values = [
        *(row[key] for row in rows for key in ("value", "low", "high") if row[key] is not None),
        *reference_values.values(),
    ]
    minimum = min(values)
    span = max(values) - minimum or 1

    def scale_x(value: float) -> float:
        return round(LABEL_WIDTH_PX + AXIS_WIDTH_PX * (value - minimum) / span, 1)

    elements = [f'<text y="13" font-weight="600">{escape(title)}</text>']
    for y, row in zip(itertools.count(ROW_HEIGHT_PX + 12, ROW_HEIGHT_PX), rows):
        elements.append(f'<text y="{y + 4}">{escape(format_algorithm_name(row)[:30])}</text>')
        if row["low"] is not None:
            elements.append(
                f'<path d="M{scale_x(row["low"])} {y}H{scale_x(row["high"])}" stroke="#2563a8" stroke-width="2"/>'
            )
        elements.append(f'<circle cx="{scale_x(row["value"])}" cy="{y}" r="4" fill="#2563a8"/>')
        if row["algorithm"] in reference_values:
            reference_x = scale_x(reference_values[row["algorithm"]])
            elements.append(f'<circle cx="{reference_x}" cy="{y}" r="6" fill="none" stroke="#d97706"/>')
    axis_y = ROW_HEIGHT_PX * len(rows) + ROW_HEIGHT_PX + 6
    elements.append(f'<path d="M{LABEL_WIDTH_PX} {axis_y}h{AXIS_WIDTH_PX}" stroke="#999"/>')
    for tick in (minimum, minimum + span / 2, minimum + span):
        elements.append(
            f'<text x="{scale_x(tick)}" y="{axis_y + 14}" text-anchor="middle">{format_value(tick, units)}</text>'
        )
    width = LABEL_WIDTH_PX + AXIS_WIDTH_PX + 40
    return f'<svg width="{width}" height="{axis_y + 20}" role="img">{"".join(elements)}</svg>'


def _group_by_plot(rows: list[Row], column: str) -> defaultdict[tuple[str, str, str], list[Row]]:
    plots = defaultdict(list)
    for row in rows:
        if row[column] is not None:
            plots[row["scenario"], row["point"], row["metric"]].append(row)
    return plots


def render_html(tables: Tables, comparison: Comparison | None) -> str:
    """Return the HTML report of redacted `tables` and `comparison`."""
    title = escape(summary_tables.format_headline(tables, comparison))
    paragraphs = summary_tables.list_notices(tables, comparison)
    parts = [f"<h1>{title}</h1>", *(f"<p>{escape(paragraph)}</p>" for paragraph in paragraphs)]
    parts += [
        f"<h2>{table.title}</h2>{_render_table(table)}"
        for table in summary_tables.build_overview_tables(tables, comparison)
    ]
    if tables["points"]:
        legend = "Bars are 95 % intervals. Rings are the other run." if comparison else "Bars are 95 % intervals."
        parts.append(f"<h2>Scores</h2><p>{legend}</p>")
    summary = _group_by_plot(tables["summary"], "value")
    verdict_rows = _group_by_plot(comparison.rows if comparison else [], "a")
    for point in tables["points"]:
        parts.append(f"<h3>{escape(summary_tables.format_location(point))}</h3>")
        for metric in (metric for metric in tables["metrics"] if metric["scenario"] == point["scenario"]):
            if rows := summary[key := (point["scenario"], point["point"], metric["metric"])]:
                reference_values = {row["algorithm"]: row["a"] for row in verdict_rows[key]}
                parts.append(
                    _render_plot(
                        format_metric_heading(metric),
                        units=metric["units"],
                        rows=rows,
                        reference_values=reference_values,
                    )
                )
    details = [summary_tables.build_score_table(tables)]
    if comparison:
        details.append(summary_tables.build_verdict_table(comparison.rows, "Every verdict"))
    for table in (table for table in details if table.rows):
        parts.append(f"<details><summary>{table.title}, as a table</summary>{_render_table(table)}</details>")
    policy = "<meta http-equiv='Content-Security-Policy' content=\"default-src 'none'; style-src 'unsafe-inline'\">"
    head = f'<meta charset="utf-8">{policy}<title>{title}</title><style>{STYLE}</style>'
    return f'<!doctype html>\n<html lang="en"><head>{head}</head><body>\n' + "\n".join(parts) + "\n</body></html>\n"
