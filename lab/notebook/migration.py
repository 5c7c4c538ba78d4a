"""Reading the journals of earlier formats as the current one. The files themselves are never rewritten for this."""

import hashlib
from collections import Counter
from typing import Any

from lab.notebook.journal import Record

METRIC_DEFAULTS = {
    "relative_change": 0,
    "item_tolerance": None,
    "host_dependent": False,
    "counts_events": False,
    "guard": False,
    "version": 1,
}
CONFUSION_MATRIX = "words said (down) and recognised (across)"


def migrate_records(records: list[Record]) -> list[Record]:
    """Return a run's records in the current format. `records` is not changed."""
    start = next((record for record in records if record["kind"] == "start"), None)
    if start is None or "format" in start:
        return records
    points = [_migrate_point(point) for point in start["points"]]
    command_points = {index for index, point in enumerate(points) if point["task"] == "commands"}
    migrated = []
    for record in records:
        if record is start:
            record = record | {"points": points}
        elif record["kind"] == "result" and record["point"] in command_points:
            record = record | {"scores": _identify_items(_migrate_accuracy(record))}
        elif record["kind"] == "end":
            record = record | {"limits": [_migrate_limit(limit, command_points) for limit in record["limits"]]}
        migrated.append(record)
    return migrated


def _migrate_point(point: Record) -> Record:
    metrics = [METRIC_DEFAULTS | metric for metric in point["metrics"]]
    names = [metric["name"] for metric in metrics]
    if point["task"] == "commands" and "accuracy" in names:
        index = names.index("accuracy")
        metrics.insert(index + 1, metrics[index] | {"name": "top1_accuracy", "added_by_migration": True})
    return point | {"metrics": metrics}


def _migrate_limit(limit: Record, command_points: set[int]) -> Record:
    was_top1 = limit["point"] in command_points and limit["metric"] == "accuracy"
    return limit | {"metric": "top1_accuracy"} if was_top1 else limit


def _migrate_accuracy(result: Record) -> list[Record]:
    """Return the scores with format 1's `accuracy`, which ignored rejection, as `top1_accuracy`, and the new one."""
    top1 = [score for score in result["scores"] if score["metric"] == "accuracy"]
    others = [score for score in result["scores"] if score["metric"] != "accuracy"]
    rejections = [score["value"] for score in others if score["metric"] == "false_reject"]
    if len(rejections) != len(top1):
        rejections = _infer_rejections(top1, result["artefacts"])
    accuracy = [
        score | {"value": score["value"] * (1 - rejected)} for score, rejected in zip(top1, rejections, strict=True)
    ]
    return [*accuracy, *(score | {"metric": "top1_accuracy"} for score in top1), *others]


def _infer_rejections(top1: list[Record], artefacts: list[Record]) -> list[float]:
    """Return which correct answers were rejected, for a run that did not measure `false_reject`.

    The confusion matrix gives the exact count for each word, though not which of its takes.
    """
    matrix = next((artefact["data"] for artefact in artefacts if artefact["name"] == CONFUSION_MATRIX), None)
    if matrix is None:
        return [0.0] * len(top1)
    accepted: Counter[str] = Counter()
    for label, row in zip(matrix["rows"], matrix["values"], strict=True):
        accepted[label] = round(row[matrix["columns"].index(label)]) if label in matrix["columns"] else 0
    rejections = []
    for score in top1:
        label = score["fields"]["label"]
        accepted[label] -= round(score["value"])
        rejections.append(float(accepted[label] < 0))
    return rejections


def _identify_items(scores: list[Record]) -> list[Record]:
    """Give each word an `item` from its fields, so that it counts as evidence of its own."""
    counts: Counter[tuple[Any, ...]] = Counter()
    identified = []
    for score in scores:
        name = score["unit"], ascii(score["fields"])
        counts[score["metric"], name] += 1
        item = hashlib.sha256(ascii([name, counts[score["metric"], name]]).encode()).hexdigest()[:20]
        identified.append(score | {"item": item})
    return identified
