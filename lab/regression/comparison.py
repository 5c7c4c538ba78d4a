"""A run compared with its reference."""

import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from lab.notebook.tables import Row, require_start
from lab.regression.config_diff import list_config_differences
from lab.regression.result_sets import ResultSet, Tables, list_result_sets
from lab.regression.verdict_rows import (
    REGRESSIONS,
    UNCHANGED,
    UNDECIDED,
    build_row,
    find_missing_results,
    find_new_failures,
    sort_rows,
)

SideKey = tuple[str, str, str]
NO_REFERENCE = "the reference has no result to compare it with"
NOT_NOMINAL = "far from an unprocessed signal's, and the reference has no result to compare it with"
NOMINAL_FACTOR = 3
"""Times the smallest change."""


@dataclass(frozen=True)
class Comparison:
    a: str
    b: str
    rows: list[Row]
    """Regressions first."""
    causes: list[Row]
    pairs: list[tuple[ResultSet, ResultSet]] = field(repr=False)
    advice: list[str] = field(default_factory=list)
    """What the user should do about the reference."""

    def get_result_sets(self, row: Row) -> tuple[ResultSet, ResultSet]:
        """Return the reference and the candidate behind a row that has figures."""
        key = row["scenario"], row["point"], row["algorithm"]
        pairs = [(a, b) for a, b in self.pairs if (b.point["scenario"], b.point["point"], b.name) == key]
        return next((pair for pair in pairs if pair[0].scores.get(row["metric"])), pairs[0])

    @property
    def changed(self) -> list[Row]:
        return [row for row in self.rows if row["verdict"] not in UNCHANGED]

    @property
    def regressions(self) -> list[Row]:
        return [row for row in self.rows if row["verdict"] in REGRESSIONS]

    @property
    def undecided(self) -> list[Row]:
        """Figures that may have regressed, and algorithms that were compared with nothing."""
        return [
            row for row in self.rows if row["verdict"] in UNDECIDED or (row["verdict"], row["metric"]) == ("new", None)
        ]

    @property
    def status(self) -> str:
        return "regressed" if self.regressions else "inconclusive" if self.undecided else "passed"


def compare_runs(a: Tables, b: Tables, partial: bool = False, supplements: Sequence[Tables] = ()) -> Comparison:
    """Compare B with the reference A. With `partial`, what B did not set out to run is not missing.

    `supplements` are later runs that stand in for A on the algorithms and metrics that it lacks.
    """
    # These import SciPy, which a run that is compared with nothing does without.
    from lab.regression.item_verdicts import Figure, judge_figures
    from lab.regression.unit_verdicts import judge_times

    for tables in (a, b):
        require_start(tables["runs"][0], tables["points"])
    candidates = list_result_sets(b)
    primary, unmatched = _match_sides(_select_scenarios(list_result_sets(a), b), candidates)
    references = [
        primary,
        *(_match_sides(list_result_sets(tables), candidates, by_name=True)[0] for tables in supplements),
    ]

    rows: list[Row] = []
    pairs: list[tuple[ResultSet, ResultSet]] = []
    figures = []
    for index, candidate in enumerate(candidates):
        available = [matches[index] for matches in references if index in matches]
        if not available:
            rows.append(build_row(candidate, "new", detail=NO_REFERENCE))
            continue
        used = [available[0]]
        rows += find_new_failures(used[0], candidate) + find_missing_results(used[0], candidate, partial)
        for metric in _get_gated_metrics(candidate):
            measured = [side for side in available if _has_values(side, metric)]
            is_first_measurement = (
                not any(side is available[0] for side in measured) and not available[0].point["inputs"]
            )
            if is_first_measurement:  # a format-1 baseline has no guard metrics, so a fault in one must not be adopted
                measured = [side for side in measured if _is_nominal(side, metric)]
            if reference := next(iter(measured), None):
                figures.append(Figure(reference, candidate, metric))
                used += [] if any(reference is side for side in used) else [reference]
            elif is_first_measurement and not _is_nominal(candidate, metric):
                rows.append(build_row(candidate, "maybe worse", metric=metric["name"], detail=NOT_NOMINAL))
            else:
                rows.append(build_row(candidate, "new", metric=metric["name"], detail=NO_REFERENCE))
        if _get_gated_metrics(candidate) and not any(figure.candidate is candidate for figure in figures[-1:]):
            rows.append(build_row(candidate, "new", detail=NO_REFERENCE))
        pairs += [(reference, candidate) for reference in used]

    primary_pairs = [(reference, candidates[index]) for index, reference in primary.items()]
    rows += judge_figures(figures)
    rows += [row for _, row in judge_times(primary_pairs)]
    # A partial run that shares nothing with its reference has tested nothing.
    if not partial or not pairs:
        rows += [build_row(side, "missing", detail="it was not run") for side in unmatched]
    runs = a["runs"][0]["run"], b["runs"][0]["run"]
    return Comparison(
        *runs, sort_rows(rows), list_config_differences(primary_pairs), pairs, _build_advice(runs[0], rows, pairs)
    )


def _select_scenarios(references: list[ResultSet], b: Tables) -> list[ResultSet]:
    """Drop the reference's other scenarios, if B ran a part of a suite on purpose."""
    if not b["runs"][0]["own_scenarios_only"]:
        return references
    scenarios = {point["scenario"] for point in b["points"]}
    return [side for side in references if side.point["scenario"] in scenarios]


def _match_sides(
    references: list[ResultSet], candidates: list[ResultSet], by_name: bool = False
) -> tuple[dict[int, ResultSet], list[ResultSet]]:
    """Return the reference for each candidate's index that has one, and the references left over.

    Unless `by_name`, a lone scenario may have been renamed, and a lone point may have been set differently.
    """
    runs = references, candidates
    is_renamed = not by_name and all(len({side.point["scenario"] for side in sides}) == 1 for sides in runs)
    is_renamed = is_renamed and references[0].point["task"] == candidates[0].point["task"]

    def get_scenario(side: ResultSet) -> str:
        return "" if is_renamed else str(side.point["scenario"])

    point_counts = [
        Counter(scenario for scenario, _ in {(get_scenario(side), side.point["point"]) for side in sides})
        for sides in runs
    ]

    def get_key(side: ResultSet) -> SideKey:
        scenario = get_scenario(side)
        is_lone_point = not by_name and all(counts[scenario] == 1 for counts in point_counts)
        return scenario, "" if is_lone_point else side.point["point"], side.name

    unmatched = {get_key(side): side for side in references}
    matches = {index: unmatched.pop(key) for index, key in enumerate(map(get_key, candidates)) if key in unmatched}
    return matches, list(unmatched.values())


def _get_gated_metrics(side: ResultSet) -> list[Row]:
    return [metric for metric in side.metrics if metric["better"] != "neither" and _has_values(side, metric)]


def _has_values(side: ResultSet, metric: Row) -> bool:
    """Return whether `side` measured this version of `metric`."""
    is_declared = any((own["name"], own["version"]) == (metric["name"], metric["version"]) for own in side.metrics)
    return is_declared and any(row["value"] is not None for row in side.scores[metric["name"]])


def _is_nominal(side: ResultSet, metric: Row) -> bool:
    """Return whether a metric is near 0 if it should stay unchanged, or perfect if it has no tolerance."""
    mean = statistics.fmean(row["value"] for row in side.scores[metric["name"]] if row["value"] is not None)
    if metric["better"] == "unchanged":
        return bool(abs(mean) <= NOMINAL_FACTOR * metric["smallest_change"])
    return bool(metric["smallest_change"] or metric["better"] != "higher" or mean == metric["most"])


def _build_advice(reference_run: str, rows: list[Row], pairs: list[tuple[ResultSet, ResultSet]]) -> list[str]:
    advice = []
    if any(row["verdict"] == "new" or row["detail"] == NOT_NOMINAL for row in rows):
        advice.append(f"What is marked 'new' was not judged, since run {reference_run} has no result for it.")
    if supplements := sorted({reference.run["run"] for reference, _ in pairs} - {reference_run}):
        advice.append(
            f"What run {reference_run} lacks was compared with its first passing run: {', '.join(supplements)}."
        )
    if any(
        reference.point["inputs"] != candidate.point["inputs"]
        for reference, candidate in pairs
        if reference.point["inputs"]
    ):
        advice.append(
            f"The input files differ from those of run {reference_run}, so only the shared items were judged in full."
        )
    elif any(reference.seed != candidate.seed for reference, candidate in pairs):
        advice.append(f"The seed differs from that of run {reference_run}.")
    if advice:
        advice.append("Once you accept this run, move the baseline: speechrig baseline NAME latest")
    return advice
