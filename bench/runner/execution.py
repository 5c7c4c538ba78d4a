"""Executing a plan: dispatching its jobs, journalling their results, and deciding the status."""

import contextlib
import itertools
import time
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

import duckdb

from bench.plugins.loaded_files import is_code_file
from bench.runner import cache
from bench.runner.artefact_retention import ArtefactRetention
from bench.runner.device_manager import AttachedDevices
from bench.runner.jobs import Executor, Job, Prepared
from bench.runner.limits import evaluate_limits
from bench.runner.outcome import Outcome, load_outcome
from bench.runner.plan import Plan
from bench.runner.point import Point
from bench.runner.retests import Retest, run_retests
from bench.runner.task_registry import TaskHandle
from lab.notebook import snapshot
from lab.notebook.journal import Record
from lab.notebook.layout import NotebookLayout
from lab.notebook.records import Result
from lab.notebook.tables import Row
from lab.notebook.writer import RunWriter
from lab.regression.comparison import Comparison

FIRST_PUBLISH_DELAY_S = 2
PUBLISH_INTERVAL_S = 10  # or longer where publishing would take over 2 % of the time

Progress = Callable[[int, int], None]
"""Called with the number of results so far, and their expected total."""


def try_publish(layout: NotebookLayout, wait: float, ready: dict[str, list[Row]] | None = None) -> None:
    """Update `lab.duckdb`. A failure stops no run, since any reader publishes what is missing from the journal."""
    with contextlib.suppress(OSError, duckdb.Error):
        snapshot.publish_database(layout, wait, prebuilt_tables=ready)


class Execution:
    def __init__(
        self, plan: Plan, writer: RunWriter, executor: Executor, boards: AttachedDevices, progress: Progress
    ) -> None:
        self._plan = plan
        self._writer = writer
        self._executor = executor
        self._boards = boards
        self._progress = progress
        self._done_count = 0
        self._total_count = 0
        self._attempt = 0
        self._code_digests: dict[str, str] = {}
        self._firmware: dict[tuple[int, str], str] = {}

    def run(self, earlier: list[Record], options: dict[str, Any], keys: dict[cache.Work, str]) -> Outcome:
        """Do whatever has no result among the `earlier` records, and end the run. `options` are the journal's."""
        self._attempt = max((record["attempt"] for record in earlier if record["kind"] == "retest"), default=0)
        cached = cache.copy_cached_results(self._writer, keys, earlier) if options["cache"] and keys else []
        self._run_trials([record for record in (*earlier, *cached) if record["kind"] == "result"], options, keys)
        self._outcome = load_outcome(self._writer.layout, self._writer.run)
        limit_verdicts = evaluate_limits(self._plan.points, self._outcome.tables)
        if self._outcome.tables["runs"][0]["failed"]:
            status = "error"
        elif not all(verdict["passed"] for verdict in limit_verdicts):
            status = "failed"
        elif self._outcome.comparison:
            status = run_retests(self._plan, self._outcome.comparison, self._execute_retests, options["retests"]).status
        else:
            status = "inconclusive" if options["reference_is_missing"] else "passed"
        self._writer.write_end(status, limit_verdicts, self._outcome.tables)
        return self._outcome

    def _run_trials(self, results: list[Record], options: dict[str, Any], keys: dict[cache.Work, str]) -> None:
        points = self._plan.points
        retentions = [
            ArtefactRetention(self._writer, index, point, options["keep_audio"]) for index, point in enumerate(points)
        ]
        finished = {(result["point"], result["trial"], result["algorithm"]) for result in results}
        for record in results:
            if record["status"] == "ok" and record["firmware"]:
                self._firmware[record["point"], record["algorithm"]] = record["firmware"]
            retentions[record["point"]].add_result(
                record["trial"], [(s["metric"], s["value"]) for s in record["scores"]]
            )
        self._done_count = self._total_count = len(finished)
        with_files = options["keep_audio"] != "none"
        jobs = [
            job for index, point in enumerate(points) for job in self._build_jobs(index, point, finished, with_files)
        ]
        publish_time = time.monotonic() + FIRST_PUBLISH_DELAY_S
        for job, message in self._executor.run(self._schedule_jobs(jobs)):
            if isinstance(message, Prepared):
                self._writer.write_trial(job.point, job.trial.name, message.conditions, message.artefacts)
                continue
            result = self._reject_other_build(job, message)
            key = keys.get((job.point, job.trial.name, result.algorithm))
            self._writer.write_result(job.point, job.trial.name, replace(result, key=key))
            retentions[job.point].add_result(job.trial.name, [(score.metric, score.value) for score in result.scores])
            self._count_result()
            if (start_time := time.monotonic()) > publish_time:
                try_publish(self._writer.layout, wait=0)
                publish_time = time.monotonic() + max(PUBLISH_INTERVAL_S, 50 * (time.monotonic() - start_time))

    def _execute_retests(self, retests: list[Retest]) -> Comparison:
        self._attempt += 1
        # Algorithms that share their trials hear one rendering, or one playback, of each.
        merged: dict[tuple[int, tuple[int, ...]], Point] = {}
        for retest in retests:
            key = retest.point_index, tuple(map(id, retest.point.trials))
            others = merged[key].algorithms if key in merged else []
            added = [algorithm for algorithm in retest.point.algorithms if algorithm not in others]
            merged[key] = replace(retest.point, algorithms=[*others, *added])
        jobs = [job for (index, _), point in merged.items() for job in self._build_jobs(index, point, (), False)]
        for job, message in self._executor.run(self._schedule_jobs(jobs)):
            if isinstance(message, Result):
                result = self._reject_other_build(job, message)
                self._writer.write_retest(
                    job.point, job.trial.name, result, attempt=self._attempt, seed=job.scenario.seed
                )
                self._count_result()
        self._outcome = load_outcome(self._writer.layout, self._writer.run)
        assert self._outcome.comparison
        return self._outcome.comparison

    def _build_jobs(self, index: int, point: Point, finished: Collection[cache.Work], with_files: bool) -> list[Job]:
        """Return a job for each trial and device of `point` that has algorithms left to run."""
        devices = dict.fromkeys(algorithm.device for algorithm in point.algorithms)
        jobs = []
        for trial, device in itertools.product(point.trials, devices):
            on_device = (algorithm for algorithm in point.algorithms if algorithm.device == device)
            if algorithms := tuple(
                algorithm for algorithm in on_device if (index, trial.name, algorithm.name) not in finished
            ):
                job = Job(
                    task=TaskHandle(point.task_code),
                    point=index,
                    scenario=point.scenario,
                    trial=trial,
                    algorithms=algorithms,
                    metrics=point.metrics,
                    frontend=point.frontend,
                    with_files=with_files,
                    scratch=self._writer.scratch,
                    board=self._boards.get_address(index, device),
                    hardware=self._boards.get_job_hardware(index, point, trial),
                )
                jobs.append(job)
        return jobs

    def _schedule_jobs(self, jobs: list[Job]) -> list[Job]:
        """Add `jobs` to the progress total. Boards are slow, so their jobs come first and the host's fill in."""
        self._total_count += sum(len(job.algorithms) for job in jobs)
        self._progress(self._done_count, self._total_count)
        return sorted(jobs, key=lambda job: not job.exclusive_resources)

    def _count_result(self) -> None:
        self._done_count += 1
        self._progress(self._done_count, self._total_count)

    def _reject_other_build(self, job: Job, result: Result) -> Result:
        """Return an error in place of a result from another library, program or firmware than the earlier ones."""
        if result.status == "ok" and result.firmware:
            expected = self._firmware.setdefault((job.point, result.algorithm), result.firmware)
            if result.firmware != expected:
                return Result(
                    result.algorithm, "error", f"the firmware has changed from {expected} since the run began"
                )
        for path, digest in result.loaded_files.items():
            if self._code_digests.setdefault(path, digest) != digest and is_code_file(path):
                return Result(result.algorithm, "error", f"{path} has changed since the run began")
        return result
