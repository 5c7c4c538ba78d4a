"""Running trials again where that can settle a verdict."""

import logging
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace

from bench.corpus.digests import compute_file_digest
from bench.corpus.subjects import Corpus
from bench.runner.plan import Plan
from bench.runner.point import Point
from lab.errors import UserError
from lab.regression.comparison import Comparison
from lab.regression.result_sets import ResultSet

log = logging.getLogger("speechrig")


@dataclass(frozen=True)
class Retest:
    point_index: int
    point: Point
    """With the reference's seed and recordings, and only the trials and the algorithm to run."""


def run_retests(
    plan: Plan,
    comparison: Comparison,
    execute: Callable[[list[Retest]], Comparison],
    max_retests: int,
) -> Comparison:
    """Return the comparison after any retests. `execute` runs one round of them, and compares again.

    The first round gives a reference with another seed or fewer recordings something to pair with. Later rounds
    repeat the algorithms that are `maybe worse`, until the run has a verdict.
    """
    if not max_retests:
        return comparison
    planner = _Planner(plan)
    if retests := list(planner.plan_unpaired_trials(comparison.pairs)):
        log.warning("The reference has another seed or fewer recordings, so its trials are run too, for the verdict.")
        comparison = execute(retests)
    for _ in range(max_retests):
        pairs = {
            (id(pair[0]), id(pair[1])): pair
            for row in comparison.rows
            if row["verdict"] == "maybe worse" and row["retests"] is not None and not row["deterministic"]
            for pair in [comparison.get_result_sets(row)]
        }
        retests = [
            planner.plan_retest(*pair, trial_names={*pair[0].trials, *pair[1].trials}) for pair in pairs.values()
        ]
        if comparison.regressions or not retests:
            break
        names = dict.fromkeys(candidate.name for _, candidate in pairs.values())
        log.warning(f"Retesting {', '.join(names)}, to tell a loss from chance.")
        comparison = execute(retests)
    return comparison


class _Planner:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._points: dict[tuple[int, str], Point] = {}

    def plan_unpaired_trials(self, pairs: Iterable[tuple[ResultSet, ResultSet]]) -> Iterator[Retest]:
        from lab.regression.pairing import find_unpaired_trials

        for reference, candidate in pairs:
            if self._get_point(reference, candidate) is not self._plan.points[candidate.point["position"]]:
                retest = self.plan_retest(reference, candidate, find_unpaired_trials(reference, candidate))
                if retest.point.trials:
                    yield retest

    def plan_retest(self, reference: ResultSet, candidate: ResultSet, trial_names: Collection[str]) -> Retest:
        point = self._get_point(reference, candidate)
        trials = [trial for trial in point.trials if trial.name in trial_names]
        algorithms = [algorithm for algorithm in point.algorithms if algorithm.name == candidate.name]
        return Retest(candidate.point["position"], replace(point, trials=trials, algorithms=algorithms))

    def _get_point(self, reference: ResultSet, candidate: ResultSet) -> Point:
        index = candidate.point["position"]
        key = index, reference.run["run"]
        if key not in self._points:
            self._points[key] = _adopt_reference_draws(self._plan.points[index], reference)
        return self._points[key]


def _adopt_reference_draws(point: Point, reference: ResultSet) -> Point:
    """Return `point` with the reference's seed and recordings, or `point` itself if it has them or cannot."""
    corpus = _drop_added_recordings(point.corpus, reference.point["recordings"])
    is_replay = point.audio_scenario and point.audio_scenario.replay
    if is_replay or (corpus is point.corpus and reference.seed == point.scenario.seed):
        return point
    scenario = point.scenario.model_copy(update={"seed": reference.seed})
    try:
        return replace(point, scenario=scenario, corpus=corpus, trials=point.task.plan_trials(scenario, corpus))
    except UserError:  # today's settings need the added recordings
        return point


def _drop_added_recordings(corpus: Corpus, inventory: dict[str, list[str]] | None) -> Corpus:
    """Return the part of `corpus` that `inventory` lists, or `corpus` itself unless it holds all of that and more."""
    if not inventory:
        return corpus
    expected = {identity for subject, digests in inventory.items() for identity in digests or [subject]}
    identities = {
        recording.path: compute_file_digest(recording.path) if recording.path.exists() else subject
        for subject, recordings in corpus.subjects.items()
        for recording in recordings
    }
    if not expected < set(identities.values()):
        return corpus
    return corpus.drop_recordings({path for path, identity in identities.items() if identity not in expected})
