"""Each figure over the runs, and the runs at which it stepped."""

from dataclasses import dataclass

import numpy as np

from lab.analysis.change_points import Step, find_steps
from lab.notebook.reader import Reader
from lab.notebook.tables import Row

MAX_RUNS = 365  # of a scenario


@dataclass(frozen=True)
class Trend:
    series: Row
    """The figure's keys and declaration, and the lists `runs`, `started` and `figures`, oldest first."""
    steps: list[Step]

    def classify_step(self, step: Step) -> str:
        if self.series["better"] == "unchanged":
            return "worse"
        return "better" if (step.after > step.before) == (self.series["better"] == "higher") else "worse"

    def list_step_rows(self) -> list[Row]:
        """Return a row for each step, oldest first."""
        location = {key: self.series[key] for key in ("scenario", "label", "algorithm", "metric", "units")}
        flags = {key: self.series[key] for key in ("oracle", "synthetic")}
        runs = self.series["runs"]
        started = self.series["started"]
        return [
            location
            | {"verdict": self.classify_step(step), "before": step.before, "after": step.after}
            | {"first_run": runs[step.index], "started": started[step.index], "run_before": runs[step.index - 1]}
            | flags
            for step in self.steps
        ]


def find_trends(
    notebook: Reader, scenario: str | None = None, metric: str | None = None, last: int = MAX_RUNS
) -> list[Trend]:
    """Return the trends over finished runs, skipping any value that left out failed trials."""
    series_rows = notebook.sql(
        """WITH recent AS (
            SELECT run, scenario, started FROM (SELECT DISTINCT run, scenario FROM points) JOIN runs USING (run)
            WHERE finished IS NOT NULL AND coalesce(scenario = $1, true)
            QUALIFY row_number() OVER (PARTITION BY scenario ORDER BY started DESC) <= $3)
        SELECT scenario, point, algorithm, metric, arg_max(label, started) AS label, any_value(units) AS units,
            arg_max(better, started) AS better, arg_max(smallest_change, started) AS smallest_change,
            arg_max(coalesce(relative_change, 0), started) AS relative_change,
            bool_and(reducer = 'mean' AND least = 0 AND most = 1) AS is_fraction,
            bool_or(oracle) AS oracle, bool_or(synthetic) AS synthetic, list(run ORDER BY started) AS runs,
            list(started ORDER BY started) AS started, list(value ORDER BY started) AS figures
        FROM summary JOIN recent USING (run, scenario) JOIN metrics USING (run, scenario, metric)
        WHERE value IS NOT NULL AND failed = 0 AND better != 'neither' AND coalesce(metric = $2, true)
        GROUP BY scenario, point, algorithm, metric ORDER BY scenario, point, algorithm, metric""",
        [scenario, metric, last],
    )
    item_counts = _count_items(notebook, [series for series in series_rows if series["is_fraction"]])
    return [_build_trend(series, item_counts.get(_get_key(series))) for series in series_rows]


def _get_key(row: Row) -> tuple[str, ...]:
    return row["scenario"], row["point"], row["algorithm"], row["metric"]


def _count_items(notebook: Reader, fractions: list[Row]) -> dict[tuple[str, ...], float]:
    """Return the number of items behind the latest value of each series in `fractions`."""
    latest_runs = {_get_key(series): series["runs"][-1] for series in fractions}
    if not latest_runs:
        return {}
    rows = notebook.sql(
        """SELECT run, scenario, point, algorithm, metric, sum(weight) AS item_count FROM scores
        WHERE run IN (SELECT unnest($1)) GROUP BY ALL""",
        [sorted(set(latest_runs.values()))],
    )
    return {_get_key(row): row["item_count"] for row in rows if latest_runs.get(_get_key(row)) == row["run"]}


def _build_trend(series: Row, item_count: float | None) -> Trend:
    values = np.array(series["figures"])
    resolution = 0.0
    # With a `smallest_change` of 0, the metric declares that a single count matters.
    if item_count and series["smallest_change"]:
        counts = values * item_count
        if np.allclose(counts, counts.round(), rtol=0, atol=1e-6):
            resolution = 1 / item_count
    steps = find_steps(
        values, series["smallest_change"], relative_change=series["relative_change"], resolution=resolution
    )
    return Trend(series, steps)
