"""Whether two runs gave the very same scores."""

import math
from collections import defaultdict
from itertools import zip_longest

from lab.notebook.tables import Row
from lab.regression.result_sets import Tables

TOLERANCE = 1e-9
SCORE_KEY = ("scenario", "point", "trial", "algorithm", "subject", "metric")
TIME_UNITS = ("s", "ms", "us")


def count_differing_scores(a: Tables, b: Tables) -> int:
    """Return how many scores differ, or are in one run only, over the metrics that both runs declare."""
    declared = [{(metric["scenario"], metric["metric"]) for metric in tables["metrics"]} for tables in (a, b)]
    shared = declared[0] & declared[1]
    times = {metric["metric"] for metric in b["metrics"] if metric["units"] in TIME_UNITS}
    on_devices = {(trial["scenario"], trial["algorithm"]) for trial in b["trials"] if trial["device"]}

    def is_reproducible(score: Row) -> bool:
        """A time that was measured on a device never repeats."""
        is_clocked = score["metric"] in times and (score["scenario"], score["algorithm"]) in on_devices
        return (score["scenario"], score["metric"]) in shared and not is_clocked and score["value"] is not None

    values: defaultdict[tuple[object, ...], tuple[list[float], list[float]]] = defaultdict(lambda: ([], []))
    for side, tables in enumerate((a, b)):
        for score in filter(is_reproducible, tables["scores"]):
            values[tuple(score[name] for name in SCORE_KEY)][side].append(score["value"])
    pairs = (pair for sides in values.values() for pair in zip_longest(*sides, fillvalue=math.nan))
    return sum(not math.isclose(*pair, rel_tol=TOLERANCE, abs_tol=TOLERANCE) for pair in pairs)
