"""The rows of a comparison: their verdicts, their keys, and those that need no statistics."""

from lab.notebook.tables import Row
from lab.regression.result_sets import ResultSet

REGRESSIONS = ("worse", "failing", "missing")
UNDECIDED = ("maybe worse", "too few")
UNCHANGED = ("same", "identical")
ORDER = (*REGRESSIONS, *UNDECIDED, "differs", "better", "slower", "faster", "new", *UNCHANGED)
OPTIONAL_KEYS = (
    "metric",
    "units",
    "a",
    "b",
    "change",
    "low",
    "high",
    "n",
    "paired",
    "retests",
    "deterministic",
    "detail",
)


def build_row(side: ResultSet, verdict: str, **values: object) -> Row:
    """Return a row about `side`. Any of OPTIONAL_KEYS that `values` lacks is None."""
    row = {key: side.point[key] for key in ("scenario", "point", "label")}
    row |= {"algorithm": side.name, "against": None, "verdict": verdict}
    row |= dict.fromkeys(OPTIONAL_KEYS)
    row |= {"oracle": side.algorithm["oracle"], "synthetic": side.point["synthetic"]}
    return row | values


def sort_rows(rows: list[Row]) -> list[Row]:
    """Return `rows` with regressions first."""
    return sorted(rows, key=lambda row: ORDER.index(row["verdict"]))


def format_count(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def find_new_failures(reference: ResultSet, candidate: ResultSet) -> list[Row]:
    """Return a `failing` row if trials, or their retests, fail that did not fail in the reference."""
    failures = [trial for trial in candidate.trials.values() if trial["status"] != "ok"]
    failures += candidate.failed_retests
    failures = [row for row in failures if reference.trials.get(row["trial"], {"status": "ok"})["status"] == "ok"]
    if not failures:
        return []
    first = failures[0]
    example = first["status"] if candidate.point.get("private") else f"{first['trial']}: {first['error']}"
    when = " when retested" if first.get("attempt") else ""
    count = len({row["trial"] for row in failures})
    return [build_row(candidate, "failing", n=count, detail=f"{count} of its trials now fail{when}, such as {example}")]


def find_missing_results(reference: ResultSet, candidate: ResultSet, partial: bool) -> list[Row]:
    """Return a `missing` row for the trials that the candidate lacks, and one for each metric that it lost."""
    from lab.regression.pairing import find_unpaired_trials

    rows = []
    absent = [name for name in reference.trials if name not in candidate.trials]
    if absent:
        # A trial that was only renamed still pairs by content.
        renamed = {row["trial"] for scores in reference.scores.values() for row in scores}
        renamed -= find_unpaired_trials(reference, candidate)
        absent = [name for name in absent if name not in renamed]
    if absent and (not partial or len(candidate.trials) < candidate.point["trials"]):
        detail = f"no result for {len(absent)} of its trials, such as {absent[0]}"
        rows.append(build_row(candidate, "missing", n=len(absent), detail=detail))

    declared = {metric["name"] for metric in candidate.metrics}
    optional = {metric["name"] for metric in reference.point["guards"]}
    optional |= {metric["name"] for metric in reference.point["metrics"] if metric.get("added_by_migration")}
    optional |= {metric["name"] for metric in reference.point["metrics"] if metric.get("undeclared")}
    for metric in list(reference.scores):
        if metric not in declared and (partial or metric in optional):
            continue
        measured_before = _get_measured_trials(reference, metric)
        measured_now = _get_measured_trials(candidate, metric)
        lost = [name for name in measured_before - measured_now if candidate.trials.get(name, {}).get("status") == "ok"]
        # With other inputs, a metric may fail on other trials, so only losing it altogether counts.
        if lost and (reference.inputs == candidate.inputs or not measured_now):
            detail = f"not measured in {format_count(len(lost), 'trial')}"
            rows.append(build_row(candidate, "missing", metric=metric, n=len(lost), detail=detail))
    return rows


def _get_measured_trials(side: ResultSet, metric: str) -> set[str]:
    return {row["trial"] for row in side.scores[metric] if row["value"] is not None}
