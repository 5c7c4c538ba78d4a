"""Rejecting a run that would store an erased person again."""

import contextlib
import platform
from collections.abc import Sequence
from datetime import datetime

from lab.errors import UserError
from lab.notebook.erasure.appearances import (
    DATA_ROLES,
    Appearance,
    PointScope,
    list_appearances,
    list_point_appearances,
)
from lab.notebook.erasure.identity import is_same_person
from lab.notebook.erasure.tombstones import Tombstone, parse_tombstones
from lab.notebook.journal import Record, read_start
from lab.notebook.layout import NOTES, NotebookLayout
from lab.notebook.notes import read_notes
from lab.notebook.records import Inventory

MAX_RECENT_RUNS = 20


class ErasedSubjectError(UserError):
    """The message names the erased person, so it must not be stored in the notebook."""


def reject_erased_subjects(layout: NotebookLayout, points: Sequence[Record], inventories: Sequence[Inventory]) -> None:
    """Raise ErasedSubjectError if a subject or interferer of `points` was erased.

    `points` and `inventories` are as in a `start` record. Raises UserError if the notes are damaged.
    """
    tombstones = parse_tombstones(read_notes(layout))
    if not tombstones:
        return
    admitted = _list_admitted_subjects(layout)
    for index, point in enumerate(points):
        scope = PointScope("", index, point["scenario"], platform.node())
        for appearance in list_point_appearances(scope, point, inventories[point["inventory"]]):
            if appearance.role not in DATA_ROLES:
                continue
            is_admitted = _get_admission_key(appearance) in admitted
            if any(_is_erased(appearance, tombstone, is_admitted) for tombstone in tombstones):
                locations = " or ".join(location.label for location in appearance.locations)
                raise ErasedSubjectError(
                    f"'{appearance.name}' was erased from this notebook, and '{appearance.role}' of scenario "
                    f"'{point['scenario']}' would store them again ({locations}); "
                    "take their files out of the corpus, exclude them, or run into another notebook"
                )


def _is_erased(appearance: Appearance, tombstone: Tombstone, is_admitted: bool) -> bool:
    def have_same_name() -> bool:
        return not is_admitted and tombstone.has_name(appearance.name)

    is_in_scenario = appearance.is_in_scenario(tombstone.scenario)
    return is_in_scenario and is_same_person(tombstone.evidence, appearance.evidence, have_same_name)


def _list_admitted_subjects(layout: NotebookLayout) -> set[tuple[object, ...]]:
    """Return the subjects of recent format-2 runs that started after the notes, and so the tombstones, last changed.

    They have passed this check, so later runs need not compute the slow hash of every name in the corpus again.
    """
    notes_time = layout.get_journal_path(NOTES).stat().st_mtime
    admitted: set[tuple[object, ...]] = set()
    with contextlib.suppress(FileNotFoundError):  # a concurrent prune
        runs = sorted(layout.list_runs(), key=lambda run: layout.get_journal_path(run).stat().st_mtime)
        for run in runs[-MAX_RECENT_RUNS:]:
            start = read_start(layout, run)
            if start and start.get("inventories") and datetime.fromisoformat(start["at"]).timestamp() > notes_time:
                with_data = (item for item in list_appearances(run, [start]) if item.role in DATA_ROLES)
                admitted.update(map(_get_admission_key, with_data))
    return admitted


def _get_admission_key(appearance: Appearance) -> tuple[object, ...]:
    return appearance.name, appearance.scope.scenario, appearance.evidence
