"""Finding what an earlier run captured, for the points that replay it."""

from pathlib import Path
from typing import Any

from bench.runner.point import Point
from lab.errors import UserError
from lab.notebook.journal import read_records
from lab.notebook.layout import NotebookLayout
from lab.notebook.reader import Reader

VARIABLE_KEYS = ("name", "algorithms", "metrics", "limits", "timeout", "replay", "repeats", "devices", "subjects")
"""These may differ from the stored run's. The subjects are compared by the corpus's fingerprint."""


def find_captures(point: Point, layout: NotebookLayout) -> dict[str, Path]:
    """Return the capture for each of the point's trials, and set the point's `replay` to that run's id."""
    assert point.audio_scenario and point.audio_scenario.replay
    with Reader(layout.root) as notebook:
        run = notebook.resolve_run(point.audio_scenario.replay)
    # `latest` and baselines move on, while resuming, `rerun` and `prune` go by what the journal stores.
    object.__setattr__(point, "scenario", point.scenario.model_copy(update={"replay": run}))
    records = read_records(layout, run)[0]
    expected = point.to_record()
    stored = records[0].get("points", [])
    changes = [_list_changed_keys(expected, other) for other in stored]
    matching_indices = [n for n, changed in enumerate(changes) if not changed]
    if not matching_indices:
        nearest = min(changes or [["every key"]], key=len)
        raise UserError(f"{point.file}: run {run} cannot be replayed, since it differs in: {', '.join(nearest)}")
    # Points may differ in their devices alone, as in a sweep over firmware.
    index = max(matching_indices, key=lambda n: [stored[n][key] == expected[key] for key in ("values", "scenario")])
    files = {
        record["trial"]: layout.get_artefact_path(artefact["file"]).absolute()
        for record in records
        if record["kind"] == "trial" and record["point"] == index
        for artefact in record["artefacts"]
        if artefact["kind"] == "capture" and artefact["file"]
    }
    for trial in point.trials:
        if trial.name not in files or not files[trial.name].is_file():
            problem = f"{point.file}: run {run} holds no capture of the trial '{trial.name}'"
            if records[0]["options"].get("keep_audio") == "none":
                problem += ", because it ran with '--keep-audio none'; run it again without that option to replay it"
            raise UserError(problem)
    return files


def _list_changed_keys(expected: dict[str, Any], stored: dict[str, Any]) -> list[str]:
    settings = expected["settings"]
    changed = [key for key in settings if key not in VARIABLE_KEYS and settings[key] != stored["settings"].get(key)]
    return changed if expected["corpus"] == stored["corpus"] else [*changed, "subjects"]
