"""Scoring one algorithm's output inside a worker: the task's metrics, the user's, and the algorithm's own."""

import contextlib
import copy
import hashlib
import pickle
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from bench.corpus.digests import DIGEST_CHARACTERS, compute_digest
from bench.interfaces.algorithm import Algorithm, SelfScoringAlgorithm
from bench.interfaces.results import MetricItem
from bench.interfaces.task import Case
from bench.plugins.loaded_files import record_loaded_files
from bench.runner.jobs import Job
from bench.runner.resolved_metrics import TIME_METRIC, load_metric
from lab.errors import UserError
from lab.notebook.records import Result, Score


def score_output(
    job: Job, case: Case, algorithm: Algorithm, *, output: Any, measurements: Sequence[tuple[str, Any]]
) -> Result:
    """Return the successful result of `output`. Raises UserError if it is of the wrong form."""
    if isinstance(algorithm, SelfScoringAlgorithm):
        scoring = algorithm.score_output(output, job.trial.name, list(case.subjects))
    else:
        scoring = case.score_output(output, job.metrics.measured_names)
    output_digest = _compute_output_digest(output)
    scores = [
        *scoring.scores,
        *_score_user_metrics(job, scoring.items),
        *_score_measurements(job, algorithm, measurements),
    ]
    omitted = {metric.name for metric in job.metrics.omitted}
    scores = [score for score in scores if score.metric not in omitted]
    if case.item:
        scores = [score if score.item else replace(score, item=case.item) for score in scores]
    return Result(
        algorithm.name,
        "ok",
        scores=scores,
        artefacts=list(scoring.artefacts),
        context=case.context or compute_digest(job.scenario.seed, job.trial.name),
        output_digest=output_digest,
    )


def _score_user_metrics(job: Job, lazy_items: Iterable[MetricItem]) -> list[Score]:
    items = list(lazy_items) if job.metrics.user_code else []
    scores = []
    for name, code in job.metrics.user_code.items():
        with record_loaded_files(code.use, job.scratch):
            # A metric that changes its item in place must not change what the next one, or algorithm, is given.
            scores += load_metric(code).score_items(name, map(copy.deepcopy, items), job.trial.name)
    return scores


def _score_measurements(job: Job, algorithm: Algorithm, measurements: Sequence[tuple[str, Any]]) -> list[Score]:
    reserved = {metric.name for metric in (*job.task.load_task().metrics, TIME_METRIC)} | job.metrics.user_code.keys()
    scores = []
    for name, value in measurements:
        if name in reserved or not isinstance(name, str):
            raise UserError(f"{algorithm.name} returned a measurement called {name!r}, which it may not set; rename it")
        try:
            scores.append(Score(name, float(value), job.trial.name))
        except (TypeError, ValueError):
            raise UserError(f"the measurement '{name}' should be a number, got {value!r:.60}") from None
    return scores


def _compute_output_digest(output: Any) -> str | None:
    """Return a digest that is equal for identical outputs, or None for an output that cannot be pickled."""
    digest = hashlib.sha256()
    with contextlib.suppress(Exception):
        digest.update(pickle.dumps(output, 5, buffer_callback=lambda buffer: digest.update(buffer.raw())))
        return digest.hexdigest()[:DIGEST_CHARACTERS]
    return None
