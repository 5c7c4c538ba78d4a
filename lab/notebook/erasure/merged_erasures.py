"""What the tombstones of two notebooks remove from each when they merge."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from lab.notebook.erasure.appearances import Appearance
from lab.notebook.erasure.corpus_settings import list_locations
from lab.notebook.erasure.free_text import list_candidate_names
from lab.notebook.erasure.people import Person, group_people
from lab.notebook.erasure.plan import (
    Erasure,
    ErasurePlan,
    match_people,
    plan_erasures,
    read_all_appearances,
    read_all_text_appearances,
)
from lab.notebook.erasure.tombstones import Tombstone, parse_tombstones
from lab.notebook.journal import Record, read_start
from lab.notebook.layout import NotebookLayout


@dataclass(frozen=True)
class MergedErasures:
    tombstones: list[Tombstone]
    local_plan: ErasurePlan
    other_plan: ErasurePlan
    """Applies to the copies that are imported."""
    summaries: list[str]
    """A line for each loss of local data."""
    has_new_tombstones: bool


def plan_merged_erasures(
    layout: NotebookLayout, local_notes: list[Record], *, other: NotebookLayout, other_notes: list[Record]
) -> MergedErasures:
    stored = {tombstone.id: tombstone for tombstone in parse_tombstones(local_notes)}
    by_id = dict(stored)
    for tombstone in parse_tombstones(other_notes):
        by_id[tombstone.id] = by_id.get(tombstone.id, tombstone).add_evidence([tombstone.evidence], tombstone.note_ids)
    tombstones = list(by_id.values())

    local_appearances = _read_relevant_appearances(layout, tombstones)
    other_appearances = _read_relevant_appearances(other, tombstones)
    people = group_people(local_appearances) + group_people(other_appearances)
    tombstones = [_extend_tombstone(tombstone, people) for tombstone in tombstones]
    names = {person.name for tombstone in tombstones for person in match_people(tombstone, people)}
    local_appearances += read_all_text_appearances(layout, {*names, *_find_names_in_warnings(layout, tombstones)})
    other_appearances += read_all_text_appearances(other, {*names, *_find_names_in_warnings(other, tombstones)})

    other_erasures = _match_tombstones(tombstones, other_appearances)
    other_plan = plan_erasures(other, other_notes, other_appearances, other_erasures)
    tombstones = [tombstone.add_evidence(note_ids=other_plan.note_ids[tombstone.id]) for tombstone in tombstones]
    new_tombstones = [tombstone for tombstone in tombstones if tombstone != stored.get(tombstone.id)]
    local_erasures = _match_tombstones(new_tombstones, local_appearances)
    local_plan = plan_erasures(layout, local_notes, local_appearances, local_erasures)
    return MergedErasures(
        tombstones=[
            tombstone.add_evidence(note_ids=local_plan.note_ids.get(tombstone.id, ())) for tombstone in tombstones
        ],
        local_plan=local_plan,
        other_plan=other_plan,
        summaries=_format_summaries(local_erasures, local_plan),
        has_new_tombstones=bool(new_tombstones),
    )


def _read_relevant_appearances(layout: NotebookLayout, tombstones: Sequence[Tombstone]) -> list[Appearance]:
    return read_all_appearances(layout) if tombstones else []


def _extend_tombstone(tombstone: Tombstone, people: list[Person]) -> Tombstone:
    """Add what either notebook knows of the erased person, such as the directory of a copied corpus."""
    people_with_data = [person for person in people if person.has_data()]
    while True:
        matches = (person for person in match_people(tombstone, people_with_data) if tombstone.has_name(person.name))
        extended = tombstone.add_evidence(person.evidence for person in matches)
        if extended == tombstone:
            return tombstone
        tombstone = extended


def _find_names_in_warnings(layout: NotebookLayout, tombstones: Sequence[Tombstone]) -> Iterator[str]:
    """Yield erased names that only a warning holds, as when the person's files were left out."""
    if not tombstones:
        return
    for run in layout.list_runs():
        for point in (read_start(layout, run) or {}).get("points", ()):
            settings = point.get("settings", {})
            directories = {location.key for location in list_locations(settings)}
            candidates = list_candidate_names(" ".join(point.get("warnings", ())))
            for tombstone in tombstones:
                if tombstone.evidence.directories & directories:
                    yield from filter(tombstone.has_name, candidates)


def _match_tombstones(tombstones: Sequence[Tombstone], appearances: list[Appearance]) -> list[Erasure]:
    people = group_people(appearances)
    return [Erasure(tombstone, match_people(tombstone, people)) for tombstone in tombstones]


def _format_summaries(erasures: list[Erasure], plan: ErasurePlan) -> list[str]:
    summaries = [person.format_summary(erasure.tombstone.scenario) for erasure in erasures for person in erasure.people]
    if note_ids := sorted(set[str]().union(*plan.note_ids.values())):
        summaries.append(f"notes {', '.join(note_ids)}")
    return list(dict.fromkeys(summaries))
