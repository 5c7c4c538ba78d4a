"""Prints a run's summary on the terminal."""

import json
import statistics
from collections import Counter, defaultdict

from rich.console import Console

from bench.cli.output import build_plain_table, replace_control_characters
from lab.formatting import format_algorithm_name, format_metric_heading, format_value, format_with_interval
from lab.notebook.tables import Row

MAX_PRINTED_ERRORS = 10


def print_run(console: Console, tables: dict[str, list[Row]]) -> None:
    """Print a run's summary from its rows of `runs`, `points`, `metrics`, `summary`, `trials` and `limits`."""
    by_point: defaultdict[tuple[str, str, str], list[Row]] = defaultdict(list)
    for table in ("summary", "trials", "limits"):
        for row in tables[table]:
            by_point[table, row["scenario"], row["point"]].append(row)

    def print_line(text: str, style: str = "") -> None:
        console.print(replace_control_characters(text), style=style, soft_wrap=True)

    for point in tables["points"]:
        summary, trials, limits = (
            by_point[table, point["scenario"], point["point"]] for table in ("summary", "trials", "limits")
        )
        if not trials:
            continue
        print_line(": ".join(filter(None, [point["scenario"], point["label"]])), "bold")
        print_line(_format_conditions(point, trials), "dim")
        if point["caution"]:
            print_line(point["caution"], "dim")
        metrics = [metric for metric in tables["metrics"] if metric["scenario"] == point["scenario"]]
        _print_scores(console, summary=summary, trials=trials, metrics=metrics)
        for limit in limits:
            if not limit["passed"]:
                print_line(f"Limit failed: {limit['metric']} of {limit['algorithm']} {limit['message']}", "red")
        if limits and not all(limit["passed"] for limit in limits):
            console.print()

    errors: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for row in tables["trials"]:
        if row["status"] != "ok":
            errors[row["status"], row["error"]][row["algorithm"]] += 1
    for (status, error), failure_counts in sorted(errors.items(), key=lambda item: -item[1].total())[
        :MAX_PRINTED_ERRORS
    ]:
        print_line(
            f"{status} in {_format_count(failure_counts.total(), 'result')} of {', '.join(failure_counts)}: {error}",
            "red",
        )
    if len(errors) > MAX_PRINTED_ERRORS:
        print_line(f"The 'trials' table has {len(errors) - MAX_PRINTED_ERRORS} more errors.", "red")
    run = tables["runs"][0]
    limits = tables["limits"]
    if run.get("error"):
        print_line(f"Run {run['run']} did not start: {run['error']}", "bold red")
        return
    limits_met = f", {sum(limit['passed'] for limit in limits)} of {len(limits)} limits met" if limits else ""
    counts = f"{run.get('done') or 0} of {run.get('planned') or 0} results, {run.get('failed') or 0} failed{limits_met}"
    if cached_count := sum(bool(row["cached"]) for row in tables["trials"]):
        counts += f", {cached_count} from the cache"
    print_line(f"Run {run['run']}: {run['status']} ({counts}). Brackets are 95 % intervals.", "bold")


def _format_count(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def _format_conditions(point: Row, trials: list[Row]) -> str:
    """Return one line with a point's trial count, signal path, devices and mean measured conditions."""
    conditions_by_trial = {row["trial"]: row["conditions"] or {} for row in trials}
    measurements = defaultdict(list)
    for conditions in conditions_by_trial.values():
        decoded = json.loads(conditions) if isinstance(conditions, str) else conditions
        for name, value in decoded.items():
            measurements[name].append(value)
    parts = [_format_count(len(conditions_by_trial), "trial"), f"{point['path_kind']} path"]
    parts += dict.fromkeys(
        f"{row['algorithm']} on {row['device']}" + (f" ({row['firmware']})" if row["firmware"] else "")
        for row in trials
        if row["device"]
    )
    if point["synthetic"]:
        parts.append("synthetic data")
    means = [
        f"{name} {statistics.fmean(values):.{3 if max(values) < 1000 else 9}g}" for name, values in measurements.items()
    ]
    return ", ".join(parts) + (f"; measured {', '.join(means)}" if means else "")


def _print_scores(console: Console, summary: list[Row], trials: list[Row], metrics: list[Row]) -> None:
    """Print a row for each algorithm and a column for each metric, split into tables that fit the terminal."""
    names = {row["algorithm"]: format_algorithm_name(row) for row in trials}
    columns: dict[str, dict[str, str]] = {}
    for metric in metrics:
        metric_rows = [row for row in summary if row["metric"] == metric["metric"]]
        if metric_rows:
            columns[format_metric_heading(metric)] = {
                row["algorithm"]: format_with_interval(row, metric["units"]) for row in metric_rows
            }
    timed_rows = [row for row in trials if row["status"] == "ok" and row["seconds"] is not None]
    times = {name: [row["seconds"] for row in timed_rows if row["algorithm"] == name] for name in names}
    columns["seconds"] = {
        name: format_value(statistics.fmean(seconds), "s") for name, seconds in times.items() if seconds
    }
    if any(row["failed"] for row in summary):
        columns["failed"] = {
            name: str(max((row["failed"] for row in summary if row["algorithm"] == name), default=0)) for name in names
        }

    name_width = max(map(len, ["algorithm", *names.values()]))
    groups: list[list[str]] = []
    used_width = console.width
    for title, cells in columns.items():
        width = 3 + max(map(len, [title, *cells.values()]))
        if used_width + width > console.width:
            groups.append([])
            used_width = name_width
        groups[-1].append(title)
        used_width += width
    for group in groups:
        algorithms = [name for name in names if any(name in columns[title] for title in group)]
        rows = [[names[name], *(columns[title].get(name, "") for title in group)] for name in algorithms]
        console.print(build_plain_table(["algorithm", *group], rows, [False, *[True] * len(group)]))
        console.print()
