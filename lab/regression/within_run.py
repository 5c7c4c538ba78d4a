"""The algorithms or the points of one run, compared with each other."""

from collections import defaultdict

from lab.errors import UserError, format_suggestion
from lab.regression.comparison import Comparison
from lab.regression.config_diff import list_config_differences
from lab.regression.result_sets import ResultSet, Tables, list_result_sets
from lab.regression.unit_verdicts import judge_scores, judge_times
from lab.regression.verdict_rows import find_new_failures, sort_rows


def compare_within(tables: Tables, between: str) -> Comparison:
    """`between` is `algorithms`, `points`, or some of their names with commas. Each is compared with the first."""
    sides = list_result_sets(tables)
    names, by_algorithm = _parse_names(sides, between)
    groups: defaultdict[tuple[str, str], dict[str, ResultSet]] = defaultdict(dict)
    for side in sides:
        shared, name = (side.point["point"], side.name) if by_algorithm else (side.name, side.point["label"])
        groups[side.point["scenario"], shared][name] = side
    pairs: list[tuple[ResultSet, ResultSet]] = []
    reference_names: list[str] = []
    for group in groups.values():
        first, *others = names or group
        for name in others:
            if first in group and name in group:
                pairs.append((group[first], group[name]))
                reference_names.append(first)
    if not pairs:
        raise UserError(f"the run has no two {'algorithms' if by_algorithm else 'points'} to set side by side")
    failures = [(index, row) for index, pair in enumerate(pairs) for row in find_new_failures(*pair)]
    indexed_rows = [*judge_scores(pairs), *judge_times(pairs), *failures]
    rows = [row | {"against": reference_names[index]} for index, row in indexed_rows]
    run = tables["runs"][0]["run"]
    return Comparison(run, run, sort_rows(rows), [] if by_algorithm else list_config_differences(pairs), pairs)


def _parse_names(sides: list[ResultSet], between: str) -> tuple[list[str], bool]:
    """Return the names in `between`, none for all, and whether they are of algorithms and not of points."""
    if between in ("algorithms", "points"):
        return [], between == "algorithms"
    algorithms = {side.name for side in sides}
    labels = {side.point["label"] for side in sides}
    names = [name.strip() for name in between.split(",")]
    if "recommended" not in algorithms:
        matches = (side.name for side in sides if side.algorithm.get("use") == side.point.get("recommended", ""))
        recommended = next(matches, "recommended")
        names = [recommended if name == "recommended" else name for name in names]
    by_algorithm = names[0] in algorithms
    for name in names:
        if name not in (algorithms if by_algorithm else labels):
            choices = {"algorithms", "points", *algorithms, *labels} - {""}
            raise UserError(f"the run has no algorithm or point '{name}'; {format_suggestion(name, choices)}")
    return names, by_algorithm
