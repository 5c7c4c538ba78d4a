"""A run from start to end: its notebook, its devices and its workers."""

import contextlib
import errno
import logging
from dataclasses import replace

from bench.runner import cache, device_manager, execution, pool, provenance, references, resume
from bench.runner.input_digest import InputIndex
from bench.runner.inventory import build_inventories
from bench.runner.jobs import Executor
from bench.runner.options import RunOptions
from bench.runner.outcome import Outcome, load_outcome
from bench.runner.plan import Plan
from lab.errors import UserError
from lab.notebook import notes
from lab.notebook.erasure.admission import reject_erased_subjects
from lab.notebook.erasure.start_redaction import redact_erased_names
from lab.notebook.journal import Record, read_records
from lab.notebook.layout import NotebookLayout
from lab.notebook.reader import Reader
from lab.notebook.writer import RunWriter

log = logging.getLogger("speechrig")


class Interrupted(KeyboardInterrupt):
    def __init__(self, run: str) -> None:
        super().__init__(f"run {run} was interrupted")
        self.run = run


def start_run(
    plan: Plan, layout: NotebookLayout, run: str, options: RunOptions, progress: execution.Progress
) -> Outcome:
    """Execute `plan` as the new run `run`."""
    layout.create_directories()
    inputs = InputIndex()
    inventories, inventory_indices = build_inventories(plan.points)
    points: list[Record] = [
        point.to_record() | {"inventory": index, "inputs": inputs.compute_content_digest(point.scenario, point.trials)}
        for point, index in zip(plan.points, inventory_indices, strict=True)
    ]
    new_baseline = _find_new_baseline(layout, options.baseline, points)
    reference = references.Reference()
    if name := options.against or (None if new_baseline else options.baseline):
        reference = references.resolve_reference(layout, name, points, options.own_scenarios_only)
    reject_erased_subjects(layout, points, inventories)
    stored_options = {
        "keep_audio": options.keep_audio or "some",
        "against": reference.run,
        "supplements": reference.supplements,
        "partial": options.partial,
        "own_scenarios_only": reference.own_scenarios_only,
        "reference_is_missing": reference.is_missing,
        "retests": options.retests,
        "cache": options.cache,
    }
    with _RunScope(layout, run) as scope:
        # The journal is made only once the boards have answered.
        attached, executor = _open_resources(scope, plan, options)
        for point, record in zip(plan.points, points, strict=True):
            if point.audio_scenario:
                record["settings"]["replay"] = point.audio_scenario.replay  # attaching resolved it to a run id
        environment = provenance.collect_provenance(point.file for point in plan.points)
        reject_erased_subjects(layout, points, inventories)  # an erasure may have run while the boards were flashed
        writer = scope.enter_context(contextlib.closing(RunWriter(layout, run)))
        start: Record = {"kind": "start", "provenance": environment, "points": points, "inventories": inventories}
        [start] = redact_erased_names(layout, [start])
        writer.write_start(start["provenance"], stored_options, start["points"], start["inventories"])
        keys = cache.compute_cache_keys(plan, inputs, environment, options.keep_audio or "some")
        scope.outcome = execution.Execution(plan, writer, executor, attached, progress).run([], stored_options, keys)
    return _claim_baseline(layout, new_baseline, scope.outcome)


def resume_run(
    plan: Plan | None, layout: NotebookLayout, name: str, options: RunOptions, progress: execution.Progress
) -> Outcome:
    """Finish the run that `name` means. A `plan`, if there is one, must be the plan that it began with."""
    with Reader(layout.root) as reader:
        run = reader.resolve_run(name)
    with _RunScope(layout, run) as scope:
        writer = scope.enter_context(contextlib.closing(RunWriter(layout, run)))
        earlier = read_records(layout, run)[0]
        start = resume.get_start_record(run, earlier)
        new_baseline = _find_new_baseline(layout, options.baseline, start["points"])
        if options.baseline and not new_baseline:
            _require_same_reference(layout, run, start, options.baseline)
        if any(record["kind"] == "end" for record in earlier):
            outcome = load_outcome(layout, run)
        else:
            inputs = InputIndex()
            plan = resume.plan_resume(run, earlier, plan, options.keep_audio, inputs)
            inventories, indices = build_inventories(plan.points)
            points = [point | {"inventory": index} for point, index in zip(start["points"], indices, strict=True)]
            reject_erased_subjects(layout, points, inventories)
            attached, executor = _open_resources(scope, plan, options)
            environment = provenance.collect_provenance(point.file for point in plan.points)
            writer.write_resume(environment)
            stored_options = start["options"] | {"cache": options.cache and start["options"]["cache"]}
            keys = cache.compute_cache_keys(plan, inputs, environment, stored_options["keep_audio"])
            outcome = execution.Execution(plan, writer, executor, attached, progress).run(earlier, stored_options, keys)
            scope.outcome = outcome
    return _claim_baseline(layout, new_baseline, outcome)


class _RunScope(contextlib.ExitStack):
    """Holds a run's resources. On exit it publishes the tables, and says how to resume after an interruption."""

    def __init__(self, layout: NotebookLayout, run: str) -> None:
        super().__init__()
        self.layout = layout
        self.outcome: Outcome | None = None
        self._run = run
        self.callback(self._publish_database)
        self.push(self._translate_error)

    def _publish_database(self) -> None:
        execution.try_publish(self.layout, wait=10, ready=self.outcome.tables if self.outcome else None)

    def _translate_error(self, error_type: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            problem = f"cannot write to the notebook in {self.layout.root}: {error.strerror}"
            advice = f"What was finished is safe: make room, then 'speechrig run --resume {self._run}'"
            raise OSError(f"{problem}. {advice}") from None
        if isinstance(error, KeyboardInterrupt) and self.layout.get_journal_path(self._run).exists():
            raise Interrupted(self._run) from None


def _open_resources(
    scope: _RunScope, plan: Plan, options: RunOptions
) -> tuple[device_manager.AttachedDevices, Executor]:
    for note in plan.notes:
        log.warning(note)
    attached = scope.enter_context(device_manager.attach_devices(plan, scope.layout))
    executor: Executor = pool.LocalPool(options.jobs or max(pool.get_available_cpu_count(), attached.port_count))
    if options.cluster:
        from bench.runner.cluster import Cluster

        executor = Cluster(options.cluster, executor)
    return attached, scope.enter_context(contextlib.closing(executor))


def _find_new_baseline(layout: NotebookLayout, name: str | None, points: list[Record]) -> str | None:
    """Return `name` if a passing run of `points` is to become that baseline, and None if it already exists."""
    if not name:
        return None
    notes.validate_baseline_name(layout, name)
    if references.get_baseline_run(layout, name):
        return None
    references.check_new_baseline(layout, name, points)
    return name


def _require_same_reference(layout: NotebookLayout, run: str, start: Record, baseline: str) -> None:
    if references.get_baseline_run(layout, baseline) not in (run, start["options"].get("against")):
        advice = f"resume it without --baseline, then use 'speechrig compare {baseline} {run}'"
        raise UserError(f"run {run} did not begin against the baseline '{baseline}'; {advice}")


def _claim_baseline(layout: NotebookLayout, name: str | None, outcome: Outcome) -> Outcome:
    # Another run may have taken the name in the meantime.
    if not name or outcome.exit_code or references.get_baseline_run(layout, name):
        return outcome
    notes.set_baseline(layout, name, outcome.run)
    return replace(outcome, new_baseline=name)
