"""Planning what a set of tombstones removes from one notebook, before anything is changed."""

import contextlib
import shutil
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from lab.notebook.erasure.appearances import Appearance, read_appearances, read_text_appearances
from lab.notebook.erasure.note_redaction import find_erased_notes, redact_note_point
from lab.notebook.erasure.people import Person
from lab.notebook.erasure.point_redaction import Targets
from lab.notebook.erasure.run_redaction import redact_run
from lab.notebook.erasure.tombstones import Tombstone
from lab.notebook.journal import Journal, Record, read_records
from lab.notebook.layout import NotebookLayout


@dataclass(frozen=True)
class Erasure:
    tombstone: Tombstone
    people: list[Person]
    """The subjects that are the erased person: several if their recordings are also stored under other names."""

    def get_targets(self) -> Targets:
        return {
            appearance: self.tombstone.placeholder
            for person in self.people
            for appearance in person.select_appearances(self.tombstone.scenario)
        }


@dataclass(frozen=True)
class ErasurePlan:
    layout: NotebookLayout
    targets_by_run: dict[str, Targets]
    note_ids: dict[str, set[str]]
    """By the id of a tombstone, the notes of this notebook that it erases."""
    retained_notes: list[Record]

    def read_redacted_records(self, run: str) -> list[Record]:
        return redact_run(run, read_records(self.layout, run)[0], self.targets_by_run.get(run, {}))

    def rewrite_runs(self) -> None:
        """Rewrite the affected journals. The caller holds `lock_notes`, and no run is live."""
        for run in self.targets_by_run:
            records = self.read_redacted_records(run)
            shutil.rmtree(self.layout.get_staging_directory(run), ignore_errors=True)
            with contextlib.closing(Journal(self.layout, run)) as journal:
                journal.rewrite_records(records)


def read_all_appearances(layout: NotebookLayout) -> list[Appearance]:
    return [appearance for run in layout.list_runs() for appearance in read_appearances(layout, run)]


def read_all_text_appearances(layout: NotebookLayout, names: Collection[str]) -> list[Appearance]:
    return [appearance for run in layout.list_runs() for appearance in read_text_appearances(layout, run, names)]


def match_people(tombstone: Tombstone, people: Iterable[Person]) -> list[Person]:
    """Return those of `people` who are the erased person and appear in the tombstone's scenario."""
    candidates = (person for person in people if person.select_appearances(tombstone.scenario))
    return [person for person in candidates if tombstone.matches_person(person.name, person.evidence)]


def plan_erasures(
    layout: NotebookLayout, note_records: list[Record], appearances: Sequence[Appearance], erasures: Sequence[Erasure]
) -> ErasurePlan:
    """Plan `erasures` in the notebook that holds `note_records` and `appearances`."""
    targets_by_run: defaultdict[str, dict[Appearance, str]] = defaultdict(dict)
    erased_appearances: set[Appearance] = set()
    existing_ids = {record["id"] for record in note_records}
    note_ids = {}
    for erasure in erasures:
        for appearance, placeholder in erasure.get_targets().items():
            targets_by_run[appearance.scope.run].setdefault(appearance, placeholder)
        remaining = [appearance for appearance in appearances if appearance not in erased_appearances]
        targets = {item: text for item, text in erasure.get_targets().items() if item not in erased_appearances}
        erased_appearances.update(targets)
        listed_ids = existing_ids & erasure.tombstone.note_ids
        note_ids[erasure.tombstone.id] = listed_ids | find_erased_notes(note_records, targets, remaining)
    erased_ids = set[str]().union(*note_ids.values())
    retained_notes = [
        redact_note_point(layout, record, targets_by_run.get(record.get("run", ""), {}))
        for record in note_records
        if record["id"] not in erased_ids
    ]
    return ErasurePlan(layout, dict(sorted(targets_by_run.items())), note_ids, retained_notes)
