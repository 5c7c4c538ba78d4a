"""One algorithm at one point of one run: the thing that is compared with another."""

from collections import defaultdict
from dataclasses import dataclass, field

from lab.notebook.tables import Row

Tables = dict[str, list[Row]]
"""A run's rows, as `build_tables` gives them."""


@dataclass
class ResultSet:
    run: Row
    point: Row
    algorithm: Row
    trials: dict[str, Row] = field(default_factory=dict)
    scores: defaultdict[str, list[Row]] = field(default_factory=lambda: defaultdict(list))
    """By metric, guard metrics included."""
    retest_scores: defaultdict[str, list[Row]] = field(default_factory=lambda: defaultdict(list))
    """By metric, in the order of the attempts."""
    failed_retests: list[Row] = field(default_factory=list)

    @property
    def name(self) -> str:
        return str(self.algorithm["name"])

    @property
    def metrics(self) -> list[Row]:
        """The declarations of the point's metrics, then of its guard metrics."""
        return [*self.point["metrics"], *self.point["guards"]]

    @property
    def seed(self) -> int | None:
        seed: int | None = self.point["settings"].get("seed")
        return seed

    @property
    def inputs(self) -> tuple[object, ...]:
        """Where two result sets agree on these, units of one name are the same scene, person or sentence."""
        return self.point["task"], self.seed, self.point["corpus"]


def list_result_sets(tables: Tables) -> list[ResultSet]:
    """Return a result set for each algorithm at each point of a run."""
    result_sets = {
        (point["scenario"], point["point"], algorithm["name"]): ResultSet(tables["runs"][0], point, algorithm)
        for point in tables["points"]
        for algorithm in point["algorithms"]
    }
    for row in tables["trials"]:
        result_sets[row["scenario"], row["point"], row["algorithm"]].trials[row["trial"]] = row
    for row in tables["scores"]:
        result_sets[row["scenario"], row["point"], row["algorithm"]].scores[row["metric"]].append(row)
    for row in tables.get("evidence", ()):
        result_set = result_sets[row["scenario"], row["point"], row["algorithm"]]
        if row["status"] != "ok":
            result_set.failed_retests.append(row)
        else:
            (result_set.retest_scores if row["attempt"] else result_set.scores)[row["metric"]].append(row)
    return list(result_sets.values())
