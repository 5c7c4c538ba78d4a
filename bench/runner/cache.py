"""Serving a result from an earlier run whose inputs, settings, code, libraries and machine were all the same.

The journals are the cache, so whatever is pruned or erased is gone from it too.
"""

import hashlib
import json
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from bench.plugins.loaded_files import find_changed_file
from bench.rig.channel_routing import has_audio_devices
from bench.runner.input_digest import InputIndex
from bench.runner.plan import Plan
from bench.runner.point import Point
from bench.runner.task_registry import list_task_names
from lab.errors import UserError
from lab.notebook.journal import Record, read_records
from lab.notebook.layout import NotebookLayout
from lab.notebook.reader import Reader
from lab.notebook.writer import RunWriter

Work = tuple[int, str, str]
"""The index of a point, a trial and an algorithm."""


def compute_cache_keys(plan: Plan, inputs: InputIndex, provenance: dict[str, Any], keep_audio: str) -> dict[Work, str]:
    """Return a key for each piece of work that may be cached."""
    packages = sorted(path.name for directory in sys.path for path in Path(directory).glob("*.dist-info"))
    environment = [packages, keep_audio, *(provenance[key] for key in ("code", "libraries", "host", "platform"))]
    keys = {}
    for index, point in enumerate(plan.points):
        if not _is_cacheable(point):
            continue
        for algorithm in (algorithm for algorithm in point.algorithms if algorithm.cacheable):
            code = [point.list_code_digests(), algorithm.code.use, algorithm.code.list_digests("algorithm")]
            prefix = json.dumps([environment, code, point.metrics.measured_names, algorithm.settings], sort_keys=True)
            for trial in point.trials:
                description = prefix + inputs.compute_signature(point.scenario, trial)
                keys[index, trial.name, algorithm.name] = hashlib.sha256(description.encode()).hexdigest()[:32]
    return keys


def _is_cacheable(point: Point) -> bool:
    """Return whether the point touches no device, and has no code whose changes would go unseen."""
    if point.audio_scenario and has_audio_devices(point.audio_scenario):
        return False
    is_task_pinned = point.task_code.digest or point.task_code.use in list_task_names()
    are_metrics_pinned = all(code.digest for code in point.metrics.user_code.values())
    return bool(is_task_pinned and are_metrics_pinned and (point.frontend is None or point.frontend.cacheable))


def _find_cached_results(layout: NotebookLayout, keys: Iterable[str]) -> dict[str, tuple[str, Record, Record]]:
    """Return, for each key that has a result, the run that computed it, and its `trial` and `result` records."""
    if len(layout.list_runs()) < 2:  # only the run that asks, and opening the tables would first build them
        return {}
    try:
        with Reader(layout.root) as notebook:
            rows = notebook.sql(
                """SELECT DISTINCT arg_max(run, started) AS run FROM trials t JOIN runs r USING (run)
                WHERE key IN (SELECT unnest(?::JSON::VARCHAR[])) AND t.status = 'ok' AND r.finished IS NOT NULL
                GROUP BY key""",
                [json.dumps(list(keys))],
            )
    except UserError:  # the tables could not be published, which stops no run
        return {}
    results = {}
    for run in (row["run"] for row in rows):
        records = read_records(layout, run)[0]
        trial_records = {(record["point"], record["trial"]): record for record in records if record["kind"] == "trial"}
        for record in records:
            is_reusable = record["kind"] == "result" and record.get("key") and record["status"] == "ok"
            if is_reusable and not find_changed_file(record.get("loaded_files", {})):
                results[record["key"]] = (
                    record.get("cached") or run,
                    trial_records[record["point"], record["trial"]],
                    record,
                )
    return results


def copy_cached_results(writer: RunWriter, keys: dict[Work, str], earlier: list[Record]) -> list[Record]:
    """Copy the cached results that `earlier` lacks into the journal, and return them."""
    finished = {(item["point"], item["trial"], item["algorithm"]) for item in earlier if item["kind"] == "result"}
    cached = _find_cached_results(writer.layout, keys.values())
    copied_trials = set()
    copies = []
    for (point, trial, algorithm), key in keys.items():
        if key in cached and (point, trial, algorithm) not in finished:
            run, trial_record, result = cached[key]
            if (point, trial) not in copied_trials:
                copied_trials.add((point, trial))
                writer.copy_record(point, trial_record)
            copies.append(writer.copy_record(point, result, algorithm=algorithm, cached=run))
    return copies
