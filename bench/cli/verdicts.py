"""Prints a comparison on the terminal."""

from rich.console import Console

from bench.cli.output import build_plain_table, replace_control_characters
from lab.regression.comparison import Comparison
from lab.report import summary_tables
from lab.report.redaction import redact_causes


def print_comparison(console: Console, comparison: Comparison, include_unchanged: bool = False) -> None:
    """Print the verdicts, the differences between the runs' settings, the totals and any advice."""
    rows = comparison.rows if include_unchanged else comparison.changed
    for table in (
        summary_tables.build_verdict_table(rows),
        summary_tables.build_difference_table(redact_causes(comparison)),
    ):
        if table.rows:
            console.print(table.title, style="bold")
            console.print(build_plain_table(table.columns, table.rows, [False] * len(table.columns)), crop=False)
            console.print()
    title = f"Within {comparison.a}" if comparison.a == comparison.b else f"{comparison.b} against {comparison.a}"
    style = "bold red" if comparison.regressions else "bold"
    console.print(
        replace_control_characters(f"{title}: {summary_tables.format_verdict_counts(comparison)}."),
        style=style,
        soft_wrap=True,
    )
    for advice in summary_tables.list_advice(comparison):
        console.print(advice, style="yellow", soft_wrap=True)
