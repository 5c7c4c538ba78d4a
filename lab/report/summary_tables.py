"""A run's results and verdicts as tables of text, shared by the terminal, the reports and the app."""

from collections import Counter
from dataclasses import dataclass

from lab.formatting import format_algorithm_name, format_value, format_with_interval
from lab.notebook.tables import Row
from lab.regression.comparison import Comparison
from lab.regression.result_sets import Tables
from lab.regression.verdict_rows import ORDER

MAX_LISTED_ERRORS = 50
INCONCLUSIVE = "This is not a pass: what is marked 'maybe worse', 'too few' or 'new' could not be judged."


@dataclass(frozen=True)
class TextTable:
    title: str
    columns: list[str]
    rows: list[list[str]]


def format_location(row: Row) -> str:
    """Return the scenario and the point label of `row`."""
    location = ": ".join(filter(None, [row["scenario"], row.get("label")]))
    return f"{location} (synthetic)" if row.get("synthetic") else location


def format_verdict_counts(comparison: Comparison) -> str:
    """Return the count of each verdict, such as "1 worse, 3 same"."""
    counts = Counter(row["verdict"] for row in comparison.rows)
    return ", ".join(f"{counts[verdict]} {verdict}" for verdict in ORDER if counts[verdict]) or "nothing to compare"


def format_change(row: Row) -> str:
    """Return a verdict row's signed change, with its interval and units."""
    if row["change"] is None:
        return ""
    text = format_with_interval(row | {"value": row["change"]}, row["units"])
    sign = "+" if row["change"] > 0 else ""
    return f"{sign}{text} {row['units']}".strip()


def format_detail(row: Row) -> str:
    """Return a verdict row's `detail`, or else its sample size and whether it is paired."""
    if row["detail"]:
        return str(row["detail"])
    pairing = "paired" if row["paired"] else "unpaired"
    return f"{row['n']} {pairing}" if row["n"] else ""


def build_verdict_table(rows: list[Row], title: str = "Changes") -> TextTable:
    def format_row(row: Row) -> list[str]:
        values = ["" if row[side] is None else format_value(row[side], row["units"]) for side in "ab"]
        name = format_algorithm_name(row) + (f" against {row['against']}" if row["against"] else "")
        return [
            row["verdict"],
            format_location(row),
            name,
            row["metric"] or "",
            *values,
            format_change(row),
            format_detail(row),
        ]

    return TextTable(
        title, ["verdict", "where", "algorithm", "metric", "A", "B", "B - A", "n"], list(map(format_row, rows))
    )


def build_difference_table(comparison: Comparison) -> TextTable:
    """Return the table of the settings, code and environment that differ between the two runs."""
    rows = [
        [cause["scenario"], cause["what"], *("" if cause[side] is None else str(cause[side]) for side in "ab")]
        for cause in comparison.causes
    ]
    return TextTable("What differs", ["scenario", "what", "A", "B"], rows)


def build_problem_table(tables: Tables) -> TextTable:
    """Return the table of failed limits and of the most frequent trial errors."""
    points = {(point["scenario"], point["point"]): point for point in tables["points"]}
    rows = [
        [
            format_location(points[row["scenario"], row["point"]]),
            row["algorithm"],
            f"limit: {row['metric']} {row['message']}",
        ]
        for row in tables["limits"]
        if not row["passed"]
    ]
    failures: Counter[tuple[str, str, str]] = Counter()
    for row in (row for row in tables["trials"] if row["status"] != "ok"):
        point = points[row["scenario"], row["point"]]
        failures[format_location(point), row["algorithm"], f"{row['status']}: {row['error']}"] += 1
    rows += [
        [location, name, f"{count} x {error}"]
        for (location, name, error), count in failures.most_common(MAX_LISTED_ERRORS)
    ]
    return TextTable("Problems", ["where", "algorithm", "what"], rows)


def build_score_table(tables: Tables) -> TextTable:
    units = {(metric["scenario"], metric["metric"]): metric["units"] for metric in tables["metrics"]}
    rows = []
    for row in tables["summary"]:
        metric_units = units[row["scenario"], row["metric"]]
        value = f"{format_with_interval(row, metric_units)} {metric_units}".strip()
        rows.append([format_location(row), format_algorithm_name(row), row["metric"], value, str(row["n"])])
    return TextTable("Scores", ["where", "algorithm", "metric", "value [95 % interval]", "n"], rows)


def format_headline(tables: Tables, comparison: Comparison | None) -> str:
    run = tables["runs"][0]
    against = f" Against {comparison.a}: {format_verdict_counts(comparison)}." if comparison else ""
    return f"Run {run['run']}: {run['status']}, {run.get('done') or 0} of {run.get('planned') or 0} results.{against}"


def build_overview_tables(tables: Tables, comparison: Comparison | None) -> list[TextTable]:
    """Return the non-empty tables of changed verdicts, problems and differences."""
    overview_tables = [build_problem_table(tables)]
    if comparison:
        overview_tables = [
            build_verdict_table(comparison.changed),
            *overview_tables,
            build_difference_table(comparison),
        ]
    return [table for table in overview_tables if table.rows]


def list_advice(comparison: Comparison | None) -> list[str]:
    """Return what the user should know about the verdict, and do about the reference."""
    if comparison is None:
        return []
    is_undecided = comparison.a != comparison.b and comparison.status == "inconclusive"
    return [INCONCLUSIVE, *comparison.advice] if is_undecided else comparison.advice


def list_notices(tables: Tables, comparison: Comparison | None) -> list[str]:
    """Return the paragraphs that open a report: the run's error, advice on the verdict, and warnings."""
    notices = [tables["runs"][0].get("error"), *list_advice(comparison), *list_warnings(tables)]
    return [notice for notice in notices if notice]


def list_warnings(tables: Tables) -> list[str]:
    """Return the distinct cautions and data warnings of the run's points."""
    messages = []
    for point in tables["points"]:
        warnings = point.get("warnings") or []
        messages += [f"{point['scenario']}: {text}" for text in (point.get("caution"), *warnings) if text]
    return list(dict.fromkeys(messages))
