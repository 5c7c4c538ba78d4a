"""Evaluating a scenario's limits after the run."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from bench.runner.algorithm_registry import resolve_alias
from bench.runner.point import Point
from bench.runner.resolved_metrics import TIME_METRIC
from bench.scenario.schema import Limit
from lab.analysis.differences import compute_difference, compute_t_interval
from lab.analysis.intervals import compute_estimate
from lab.notebook.tables import Row

NEVER_MEASURED = "was never measured"


@dataclass
class PointRows:
    """One point's rows of three tables."""

    summary: list[Row] = field(default_factory=list)
    trials: list[Row] = field(default_factory=list)
    scores: list[Row] = field(default_factory=list)


def evaluate_limits(points: Sequence[Point], tables: dict[str, list[Row]]) -> list[Row]:
    """Return a verdict for each limit at each point where it applies, in the journal's form."""
    rows_by_point: defaultdict[tuple[str, str], PointRows] = defaultdict(PointRows)
    for table in ("summary", "trials", "scores"):
        for row in tables[table]:
            getattr(rows_by_point[row["scenario"], row["point"]], table).append(row)
    verdicts = []
    for index, (point, stored) in enumerate(zip(points, tables["points"], strict=True)):
        rows = rows_by_point[stored["scenario"], stored["point"]]
        limits = [*point.scenario.limits, *(limit for item in point.algorithms for limit in item.implied_limits)]
        point_verdicts = [_evaluate_limit(limit, point, rows) for limit in limits if is_applicable(limit, point)]
        if not tables["runs"][0]["failed"]:  # failed trials are reported as such
            point_verdicts += _find_unscored_algorithms(point, rows.summary)
        verdicts += [verdict | {"point": index} for verdict in point_verdicts]
    return verdicts


def is_applicable(limit: Limit, point: Point) -> bool:
    """Return whether the limit's `where` selects `point`."""
    return all(
        key in point.swept
        and (point.swept[key] == expected or (isinstance(expected, list) and point.swept[key] in expected))
        for key, expected in limit.where.items()
    )


def get_algorithm_name(name: str, point: Point) -> str:
    """Return the name in the results of the algorithm that a limit calls `name`."""
    use = resolve_alias(point.task, name)
    if use == name or any(algorithm.name == name for algorithm in point.algorithms):
        return name
    return next((algorithm.name for algorithm in point.algorithms if algorithm.code.use == use), name)


def _evaluate_limit(limit: Limit, point: Point, rows: PointRows) -> Row:
    name = get_algorithm_name(limit.algorithm, point)
    figure = _get_figure(rows, name, limit.metric)
    reference_name = limit.relative_to and get_algorithm_name(limit.relative_to, point)
    if reference_name:
        figure = _subtract_figures(point, rows, limit.metric, names=(reference_name, name))
    problem = _describe_violation(limit, figure)
    if problem and reference_name:
        problem = f"minus that of {reference_name} {problem}"
    verdict = {"algorithm": name, "metric": limit.metric, "relative_to": reference_name}
    return verdict | {
        "min": limit.min,
        "max": limit.max,
        "value": figure.get("value"),
        "passed": not problem,
        "message": problem,
    }


def _get_figure(rows: PointRows, algorithm: str, metric: str) -> Row:
    """Return `value`, `low`, `high` and `failed` as in `summary`, or an empty row if nothing was measured."""
    if metric != TIME_METRIC.name:
        return next((row for row in rows.summary if (row["algorithm"], row["metric"]) == (algorithm, metric)), {})
    failed_count = sum(trial["status"] != "ok" for trial in rows.trials if trial["algorithm"] == algorithm)
    return compute_estimate(_list_scores(rows, algorithm, metric), TIME_METRIC.to_record()).to_record() | {
        "failed": failed_count
    }


def _list_scores(rows: PointRows, algorithm: str, metric: str) -> list[Row]:
    if metric != TIME_METRIC.name:
        return [score for score in rows.scores if (score["algorithm"], score["metric"]) == (algorithm, metric)]
    trials = (trial for trial in rows.trials if trial["algorithm"] == algorithm and trial["status"] == "ok")
    return [{"unit": trial["trial"], "value": trial["seconds"], "weight": 1, "truth": None} for trial in trials]


def _subtract_figures(point: Point, rows: PointRows, metric: str, names: tuple[str, str]) -> Row:
    """Return the second algorithm's figure minus the first's, with the interval of that paired difference."""

    reference_scores, scores = (_list_scores(rows, name, metric) for name in names)
    reducer = next((item.reducer for item in point.metrics.listed if item.name == metric), TIME_METRIC.reducer)
    change = compute_difference(reference_scores, scores, reducer, may_pair=True)
    if change is None:
        return {}
    value = change.b - change.a
    failed_count = max(_get_figure(rows, name, metric)["failed"] for name in names)
    low, high = compute_t_interval(value, change.standard_error, change.degrees_of_freedom) or (None, None)
    return {"value": value, "low": low, "high": high, "failed": failed_count}


def _describe_violation(limit: Limit, figure: Row) -> str | None:
    if figure.get("value") is None:
        return NEVER_MEASURED
    if figure["failed"]:
        return f"could not be measured in {figure['failed']} of the trials"
    low = high = figure["value"]
    verb = "is"
    if limit.on == "interval":
        low, high = figure["low"], figure["high"]
        verb = "has an interval that reaches"
        if low is None:
            return "has no interval: that takes at least two independent trials"
    if limit.min is not None and low < limit.min:
        return f"{verb} {low:.4g}, under the minimum of {limit.min:g}"
    if limit.max is not None and high > limit.max:
        return f"{verb} {high:.4g}, over the maximum of {limit.max:g}"
    return None


def _find_unscored_algorithms(point: Point, summary: Sequence[Row]) -> list[Row]:
    """Return a failed limit for each algorithm that was not tested, since none of the point's metrics applies to it.

    A built-in algorithm may go without a score beside another's, as a control or a baseline does.
    """
    listed = [metric.name for metric in point.metrics.listed]
    scored = {row["algorithm"] for row in summary if row["value"] is not None and row["metric"] in listed}
    message = f"{NEVER_MEASURED}, nor was any other of the scenario's 'metrics', so the algorithm was not tested"
    return [
        {"algorithm": algorithm.name, "metric": listed[0], "passed": False, "message": message}
        | dict.fromkeys(("relative_to", "min", "max", "value"))
        for algorithm in point.algorithms
        if algorithm.name not in scored and not (scored and algorithm.is_built_in)
    ]
