"""Removing erased subjects from a run's journal, by the structure of its records."""

from collections import defaultdict
from collections.abc import Sequence

from lab.notebook.erasure.appearances import Appearance, group_by_point, list_appearances
from lab.notebook.erasure.free_text import command_mentions_subject
from lab.notebook.erasure.point_redaction import (
    ErasedNames,
    RemainingNames,
    Targets,
    has_no_subjects,
    redact_limits,
    redact_point,
)
from lab.notebook.erasure.record_redaction import ERASED_TEXT, RecordRedactor
from lab.notebook.journal import Record
from lab.notebook.records import Inventory


def select_erased_names(targets: Targets, index: int, point: Record) -> ErasedNames:
    """Return the names that a run's `targets` erase from the point at `index`."""
    point_targets = (item for item in targets.items() if item[0].scope.index in (index, None))
    return ErasedNames(point_targets, point.get("settings", {}))


def redact_run(run: str, records: list[Record], targets: Targets) -> list[Record]:
    """Return a run's records without `targets`, which are appearances in that run."""
    if not targets or not records:
        return records
    points = list(records[0].get("points", ()))
    records_by_point = group_by_point(records)
    appearances_by_point = defaultdict(list)
    for appearance in list_appearances(run, records):
        appearances_by_point[appearance.scope.index].append(appearance)
    erased_by_point = {}
    redactors = {}
    empty_points = set()
    for index in {*range(len(points)), *records_by_point}:
        point = points[index] if index < len(points) else {}
        erased = select_erased_names(targets, index, point)
        if not erased.names:
            continue
        point_records = records_by_point[index]
        remaining = _list_remaining_names(point, point_records, appearances_by_point[index], erased=erased)
        erased_by_point[index] = erased
        redactors[index] = RecordRedactor(point, point_records, erased, remaining.by_corpus_key["subjects"])
        if point:
            points[index] = redact_point(point, index, erased, remaining)
            if has_no_subjects(point, erased):
                empty_points.add(index)

    if len(empty_points) == len(points):  # the run must still say what it ran
        empty_points.clear()
    run_names = ErasedNames(targets.items(), {})
    run_names.corpora = [corpus for erased in erased_by_point.values() for corpus in erased.corpora]
    redacted_records = []
    for record in records:
        redactor = redactors.get(record.get("point", -1))
        redacted = redactor.redact_record(record) if redactor else _redact_run_text(record, run_names)
        if redacted is not None:
            redacted_records.append(redacted)
    if not points:
        return redacted_records
    _redact_scenario_limits(records[0]["points"], points, empty_points)
    start = redacted_records[0] | {"points": points}
    redacted_records[0] = _redact_inventories(start, erased_by_point, empty_points)
    return _remove_points(redacted_records, empty_points)


def _list_remaining_names(
    point: Record, records: list[Record], appearances: list[Appearance], *, erased: ErasedNames
) -> RemainingNames:
    def list_names(role: str) -> list[str]:
        names = (appearance.stored_name for appearance in appearances if appearance.role == role)
        return [name for name in names if name not in erased.by_role[role]]

    scores = [(record["trial"], score) for record in records for score in record.get("scores", ())]
    test_names = {score["subject"] for trial, score in scores if trial.startswith("second corpus")}
    by_corpus_key = {
        "subjects": [name for name in list_names("subjects") if name not in test_names],
        "test_subjects": [name for name in list_names("subjects") if name in test_names],
        "interferers": list_names("interferers"),
    }
    if point.get("settings", {}).get("test_subjects") and not test_names:  # it is unknown who is in which corpus
        by_corpus_key["subjects"] = []
    other_scores = (score for _, score in scores if score["subject"] not in erased.by_role["subjects"])
    sessions = {(score["fields"] or {}).get("session", "") for score in other_scores}
    return RemainingNames(by_corpus_key, sessions)


def _redact_run_text(record: Record, erased: ErasedNames) -> Record:
    """Replace the command line, and the error of a run that could not start, if they name an erased subject."""
    command = record.get("provenance", {}).get("command", "")
    if any(command_mentions_subject(command, name) for name in erased.names):
        record = record | {"provenance": record["provenance"] | {"command": ERASED_TEXT}}
    if record["kind"] == "end" and erased.are_mentioned(record.get("error")):
        record = record | {"error": ERASED_TEXT}
    return record


def _redact_scenario_limits(old_points: Sequence[Record], points: list[Record], removed: set[int]) -> None:
    """Update `settings.limits` in `points`. Every point of a sweep stores the limits of all of them."""
    for index, point in enumerate(points):
        if limits := point.get("settings", {}).get("limits"):
            swept_changes = [
                (old_point["swept"], None if other_index in removed else points[other_index]["swept"])
                for other_index, old_point in enumerate(old_points)
                if old_point["scenario"] == point["scenario"]
            ]
            points[index] = point | {"settings": point["settings"] | {"limits": redact_limits(limits, swept_changes)}}


def _redact_inventories(start: Record, erased_by_point: dict[int, ErasedNames], removed: set[int]) -> Record:
    """Return `start` without the erased names in its inventories.

    Points share inventories, and an erasure from one scenario may change only some of those points.
    """
    if not start.get("inventories"):
        return start
    inventories: list[Inventory] = []
    points = list(start["points"])
    for index, point in enumerate(start["points"]):
        if index in removed:
            continue
        inventory = start["inventories"][point["inventory"]]
        if erased := erased_by_point.get(index):
            inventory = {
                role: {name: digests for name, digests in digests_by_name.items() if name not in erased.by_role[role]}
                for role, digests_by_name in inventory.items()
            }
        if inventory not in inventories:
            inventories.append(inventory)
        points[index] = point | {"inventory": inventories.index(inventory)}
    return start | {"points": points, "inventories": inventories}


def _remove_points(records: list[Record], removed: set[int]) -> list[Record]:
    """Return the records without the `removed` points, and with the other points renumbered."""
    if not removed:
        return records
    points = records[0]["points"]
    retained = [index for index in range(len(points)) if index not in removed]
    new_indices = {old_index: new_index for new_index, old_index in enumerate(retained)}

    def renumber_points(items: list[Record]) -> list[Record]:
        return [
            item | {"point": new_indices[item["point"]]} if item.get("point") in new_indices else item
            for item in items
            if item.get("point") not in removed
        ]

    start = records[0] | {"points": [points[index] for index in retained]}
    return [start] + [
        record | {"limits": renumber_points(record["limits"])} if record["kind"] == "end" else record
        for record in renumber_points(records[1:])
    ]
