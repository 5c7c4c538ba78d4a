"""Verdicts with independent units as the evidence: for the algorithms or points of one run, and for times."""

from collections.abc import Callable, Sequence

from lab.analysis.differences import Difference, compute_difference
from lab.analysis.verdicts import classify_differences
from lab.notebook.tables import Row
from lab.regression.result_sets import ResultSet
from lab.regression.verdict_rows import build_row

TIME_VERDICTS = {"worse": "slower", "better": "faster"}
TIME_METRIC = {
    "name": "seconds",
    "units": "s",
    "better": "lower",
    "smallest_change": 0.02,
    "relative_change": 0.3,
    "least": 0,
    "most": None,
}
"""It never fails a run, since a busy machine changes times by that much."""

SidePair = tuple[ResultSet, ResultSet]
Differences = list[tuple[Row, Difference | None]]


def judge_scores(pairs: Sequence[SidePair]) -> list[tuple[int, Row]]:
    """Return a row for each metric of each pair, with the pair's index."""
    return _judge_differences(pairs, _compute_score_differences)


def judge_times(pairs: Sequence[SidePair]) -> list[tuple[int, Row]]:
    """Return a row for each pair whose time changed, with the pair's index."""
    rows = _judge_differences(pairs, _compute_time_differences)
    return [(n, row | {"verdict": TIME_VERDICTS[row["verdict"]]}) for n, row in rows if row["verdict"] in TIME_VERDICTS]


def _judge_differences(
    pairs: Sequence[SidePair], compute: Callable[[ResultSet, ResultSet], Differences]
) -> list[tuple[int, Row]]:
    figures = [(n, metric, change) for n, pair in enumerate(pairs) for metric, change in compute(*pair) if change]
    verdicts = classify_differences([change for _, _, change in figures], [metric for _, metric, _ in figures])
    rows = []
    for (index, metric, change), verdict in zip(figures, verdicts, strict=True):
        first, second = pairs[index]
        row = build_row(
            second,
            verdict.verdict,
            metric=metric["name"],
            units=metric["units"],
            a=change.a,
            b=change.b,
            change=change.b - change.a,
            low=verdict.low,
            high=verdict.high,
            n=change.unit_count,
            paired=change.paired,
            oracle=first.algorithm["oracle"] or second.algorithm["oracle"],
        )
        rows.append((index, row))
    return rows


def _compute_score_differences(first: ResultSet, second: ResultSet) -> Differences:
    may_pair = first.inputs == second.inputs
    return [
        (
            metric,
            compute_difference(
                first.scores[metric["name"]], second.scores[metric["name"]], metric["reducer"], may_pair
            ),
        )
        for metric in second.point["metrics"]
        if metric["better"] != "neither"
    ]


def _compute_time_differences(first: ResultSet, second: ResultSet) -> Differences:
    if first.run["host"] != second.run["host"]:
        return []
    return [
        (TIME_METRIC, compute_difference(_get_times(first), _get_times(second), "mean", first.inputs == second.inputs))
    ]


def _get_times(side: ResultSet) -> list[Row]:
    return [
        {"unit": name, "value": trial["seconds"], "weight": 1, "truth": None}
        for name, trial in side.trials.items()
        if trial["status"] == "ok" and not trial["cached"] and trial["seconds"] is not None
    ]
