"""Planning the rest of an interrupted run, from the scenarios that its journal stored."""

import itertools
from collections.abc import Iterator
from pathlib import Path

from bench.plugins.loaded_files import find_changed_file
from bench.runner.input_digest import InputIndex
from bench.runner.options import KeepAudio
from bench.runner.plan import Plan
from bench.runner.provenance import collect_provenance
from bench.scenario.load import UnvalidatedPoint
from lab.errors import UserError
from lab.notebook.journal import Record

_RECORD_PARTS = {
    "settings": "the scenario",
    "values": "the sweep",
    "corpus": "the corpus",
    "algorithms": "an algorithm",
    "code": "the task, the front end or a metric",
    "metrics": "the set of metrics",
}


def get_start_record(run: str, records: list[Record]) -> Record:
    """Return the `start` record of a run that can be resumed, or raise UserError."""
    if not records or any(record["kind"] == "damage" for record in records):
        raise UserError(f"run {run} cannot be resumed: its journal is damaged")
    if not records[0].get("points"):
        raise UserError(f"run {run} cannot be resumed: it did not start")
    return records[0]


def plan_resume(
    run: str, records: list[Record], plan: Plan | None, keep_audio: KeepAudio | None, inputs: InputIndex
) -> Plan:
    """Return the plan that the run began with. A `plan` or `keep_audio` that is given again must be the same."""
    start = records[0]
    plan = plan or build_stored_plan(start)
    if changed := next(_find_changes(records, plan, inputs), None):
        raise UserError(f"run {run} cannot be resumed: {changed} has changed since it began; start a new run")
    if keep_audio not in (None, start["options"]["keep_audio"]):
        raise UserError(f"run {run} began with --keep-audio {start['options']['keep_audio']}, and resumes with it")
    return plan


def build_stored_plan(start: Record) -> Plan:
    """Return the plan of the scenarios in a `start` record."""
    plan = Plan()
    for _, points in itertools.groupby(start["points"], lambda point: point["scenario"]):
        plan.add_scenario(
            [UnvalidatedPoint(Path(p["file"]), p["settings"], p["values"], p["name"], p["swept"]) for p in points]
        )
    return plan


def _find_changes(records: list[Record], plan: Plan, inputs: InputIndex) -> Iterator[str]:
    """Yield what has changed since the run began. One run must not mix results from before and after that."""
    start = records[0]
    now = collect_provenance([])
    if now["code"] != start["provenance"]["code"]:
        yield "speechrig's code"
    libraries = start["provenance"]["libraries"]
    yield from (name for name, version in libraries.items() if now["libraries"].get(name) != version)
    if len(plan.points) != len(start["points"]):
        yield "the sweep"
    for point, stored in zip(plan.points, start["points"], strict=False):
        record_now = point.to_record()
        yield from (name for part, name in _RECORD_PARTS.items() if record_now[part] != stored[part])
        if inputs.compute_content_digest(point.scenario, point.trials) != stored["inputs"]:
            yield "the content of a recording or another input file"
    loaded_files = {path: digest for record in records for path, digest in record.get("loaded_files", {}).items()}
    if path := find_changed_file(loaded_files):
        yield path
