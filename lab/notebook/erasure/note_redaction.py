"""Removing the notes on erased subjects and on their trials."""

import json
from collections.abc import Iterable, Sequence

from lab.notebook.erasure.appearances import Appearance, find_trial_subject
from lab.notebook.erasure.free_text import mentions_subject
from lab.notebook.erasure.point_redaction import Targets, redact_values
from lab.notebook.erasure.run_redaction import select_erased_names
from lab.notebook.journal import Record, read_start
from lab.notebook.layout import NotebookLayout


def find_erased_notes(records: Iterable[Record], targets: Targets, appearances: Sequence[Appearance]) -> set[str]:
    """Return the ids of the notes on `targets`, given all `appearances` in the notebook of `records`.

    A note stays while it may be on a subject who stays: one of that name in its run, or in any run if it has none.
    """
    erased_names = {target.stored_name for target in targets}
    namesakes = [appearance for appearance in appearances if appearance.stored_name in erased_names]
    runs = {appearance.scope.run for appearance in namesakes}
    all_names = {appearance.stored_name for appearance in appearances}
    note_ids = set()
    for record in records:
        for name in erased_names:
            if record["kind"] == "fragment" and mentions_subject(record["text"], json.dumps(name)[1:-1]):
                note_ids.add(record["id"])
            if record["kind"] != "note" or not _is_note_on_subject(record, name, all_names):
                continue
            candidates = [appearance for appearance in namesakes if appearance.stored_name == name]
            if record.get("run") in runs:
                candidates = [appearance for appearance in candidates if _is_in_note_scope(appearance, record)]
            is_erased = any(appearance in targets for appearance in candidates)
            remains = any(appearance.role == "subjects" and appearance not in targets for appearance in candidates)
            if is_erased and not remains:
                note_ids.add(record["id"])
    return note_ids


def _is_note_on_subject(note: Record, name: str, all_names: set[str]) -> bool:
    return note.get("subject") == name or find_trial_subject(note.get("trial") or "", all_names) == name


def redact_note_point(layout: NotebookLayout, note: Record, targets: Targets) -> Record:
    """Return a note whose `point`, the swept values as JSON, is redacted as its run will be by `targets`."""
    start = read_start(layout, note["run"]) if targets and note.get("point") else None
    for index, point in enumerate(start["points"] if start else ()):
        is_same_scenario = note.get("scenario") in (None, point["scenario"])
        if is_same_scenario and json.dumps(point["values"], ensure_ascii=False) == note["point"]:
            values = redact_values(point["values"], index, select_erased_names(targets, index, point))
            return note | {"point": json.dumps(values, ensure_ascii=False)}
    return note


def _is_in_note_scope(appearance: Appearance, note: Record) -> bool:
    return appearance.scope.run == note["run"] and appearance.is_in_scenario(note.get("scenario"))
