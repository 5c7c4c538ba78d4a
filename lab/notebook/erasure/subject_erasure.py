"""Erasing one person from a notebook."""

import contextlib
import logging
from dataclasses import dataclass
from pathlib import Path

from lab.errors import UserError, format_suggestion
from lab.notebook import notes, snapshot
from lab.notebook.erasure.appearances import DATA_ROLES, TEXT_ROLE, Appearance
from lab.notebook.erasure.corpus_settings import SECOND_CORPUS_SUFFIX
from lab.notebook.erasure.format_1_digests import hash_current_recordings
from lab.notebook.erasure.identity import hash_text
from lab.notebook.erasure.people import Person, group_people
from lab.notebook.erasure.plan import (
    Erasure,
    match_people,
    plan_erasures,
    read_all_appearances,
    read_all_text_appearances,
)
from lab.notebook.erasure.tombstones import Tombstone, create_tombstone, parse_tombstones, store_tombstones
from lab.notebook.journal import Record, is_live, require_idle
from lab.notebook.layout import NOTES, NotebookLayout
from lab.notebook.notes_file import replace_records
from lab.notebook.stored_files import delete_orphan_files

log = logging.getLogger("speechrig")

PUBLISH_TIMEOUT_S = 600


@dataclass(frozen=True)
class ErasureRequest:
    subject: str
    scenario: str | None = None
    corpus: str | None = None
    """A directory, or `HOST:DIRECTORY`, that selects one of several people called `subject`."""


@dataclass(frozen=True)
class ErasureReport:
    runs: list[str]
    summaries: list[str]
    """A line for each subject that the request matches, and for each other name that their recordings have."""
    is_ambiguous: bool


def erase_subject(
    layout: NotebookLayout, subject: str, scenario: str | None = None, confirmed: bool = True, corpus: str | None = None
) -> list[str]:
    """Return the runs that the subject is erased from. See `process_erasure`."""
    report = process_erasure(layout, ErasureRequest(subject, scenario, corpus), confirmed)
    if report.is_ambiguous:
        log.warning(format_ambiguity(subject, report))
    return report.runs


def process_erasure(layout: NotebookLayout, request: ErasureRequest, confirmed: bool) -> ErasureReport:
    """Erase one person, or without `confirmed` only report. Repeating a request completes an interrupted erasure.

    Raises UserError if `request` matches nobody, or with `confirmed` if it matches several people.
    """
    layout.check_format()
    with notes.lock_notes(layout) if confirmed else contextlib.nullcontext():
        note_records = notes.read_notes(layout)
        tombstones = parse_tombstones(note_records)
        appearances = read_all_appearances(layout)
        appearances += read_all_text_appearances(layout, [request.subject.removesuffix(SECOND_CORPUS_SUFFIX)])
        people = group_people(appearances)
        erasures: list[Erasure] = []
        # Format-1 subjects come first: their files may show that they are one of the others.
        for person in sorted(_select_people(people, request), key=lambda person: bool(person.evidence.recordings)):
            if not any(person in erasure.people for erasure in erasures):
                erasure = _build_erasure(
                    layout, person, scenario=request.scenario, people=people, tombstones=tombstones
                )
                erasures.append(erasure)
        report = _build_report(erasures)
        if not erasures:
            if confirmed and not any(is_live(layout, run) for run in layout.list_runs()):
                delete_orphan_files(layout)  # a killed merge may have left files of a subject whom no run holds
            tombstone = _find_tombstone_without_runs(request, note_records, tombstones, appearances=appearances)
            erasures = [Erasure(tombstone, [])]
        if not confirmed:
            return report
        if report.is_ambiguous:
            raise UserError(format_ambiguity(request.subject, report))
        require_idle(layout, "a subject can be erased")
        plan = plan_erasures(layout, note_records, appearances, erasures)
        tombstone = erasures[0].tombstone
        tombstone = tombstone.add_evidence(note_ids=plan.note_ids[tombstone.id])
        # The tombstone is stored first, so that the person is rejected even if this process is killed.
        replace_records(layout, store_tombstones(plan.retained_notes, [*tombstones, tombstone]))
        plan.rewrite_runs()
        delete_orphan_files(layout)
    snapshot.publish_database(layout, timeout_s=PUBLISH_TIMEOUT_S, rewritten_runs=[*report.runs, NOTES])
    return report


def format_ambiguity(subject: str, report: ErasureReport) -> str:
    listing = "".join(f"\n  {summary}" for summary in report.summaries)
    return f"'{subject}' names different people; select one with --corpus DIRECTORY or --scenario NAME:{listing}"


def _select_people(people: list[Person], request: ErasureRequest) -> list[Person]:
    def is_requested(appearance: Appearance) -> bool:
        return request.subject in (appearance.name, appearance.stored_name)

    def list_roles(person: Person) -> set[str]:
        return {item.role for item in person.select_appearances(request.scenario) if is_requested(item)}

    namesakes = [person for person in people if list_roles(person)]
    if request.corpus is not None:
        return [person for person in namesakes if _is_in_corpus(person, request.corpus)]
    # Free text about another corpus is too weak to count as a second person.
    return [person for person in namesakes if list_roles(person) != {TEXT_ROLE}] or namesakes


def _is_in_corpus(person: Person, corpus: str) -> bool:
    return any(
        corpus in (directory, f"{host}:{directory}") or Path(corpus).resolve() == Path(directory).resolve()
        for host, directory in person.list_corpora()
    )


def _build_erasure(
    layout: NotebookLayout, person: Person, *, scenario: str | None, people: list[Person], tombstones: list[Tombstone]
) -> Erasure:
    earlier = (
        tombstone
        for tombstone in tombstones
        if tombstone.scenario == scenario
        and tombstone.matches_person(person.name, person.evidence)
        and tombstone.has_name(person.name)
    )
    tombstone = next(earlier, None) or create_tombstone(person.name, scenario, tombstones)
    tombstone = tombstone.add_evidence([person.evidence])
    if not tombstone.evidence.recordings:
        tombstone = tombstone.add_evidence([hash_current_recordings(layout, person.appearances)])
    sharing_recordings = [
        other for other in people if other is not person and other.evidence.recordings & tombstone.evidence.recordings
    ]
    matches = match_people(tombstone, sharing_recordings)
    tombstone = tombstone.add_evidence(match.evidence for match in matches if match.name == person.name)
    return Erasure(tombstone, [person, *matches])


def _build_report(erasures: list[Erasure]) -> ErasureReport:
    runs: set[str] = set()
    summaries = []
    for erasure in erasures:
        scenario = erasure.tombstone.scenario
        for index, person in enumerate(erasure.people):
            prefix = "the same recordings as " if index else ""
            summaries.append(prefix + person.format_summary(scenario))
            runs.update(person.list_runs(scenario))
    return ErasureReport(sorted(runs), summaries, is_ambiguous=len(erasures) > 1)


def _find_tombstone_without_runs(
    request: ErasureRequest, note_records: list[Record], tombstones: list[Tombstone], *, appearances: list[Appearance]
) -> Tombstone:
    """Return the tombstone for a subject whom no run holds, but who has notes or was erased before."""
    subject = request.subject
    earlier = (item for item in tombstones if item.scenario == request.scenario and item.has_name(subject))
    tombstone = next(earlier, None)
    note_ids = [record["id"] for record in note_records if record.get("subject") == subject]
    if note_ids and request.scenario is None and request.corpus is None:
        return (tombstone or create_tombstone(subject, None, tombstones)).add_evidence(note_ids=note_ids)
    has_namesake = any(item.name == subject and item.is_in_scenario(request.scenario) for item in appearances)
    if tombstone and (not has_namesake or _is_tombstone_of_corpus(tombstone, request.corpus or "")):
        return tombstone
    scope = "".join(f" in {value}" for value in (request.scenario, request.corpus) if value)
    if has_namesake:
        raise UserError(f"the notebook holds no subject '{subject}'{scope}; without --corpus, erase lists the corpora")
    names = {item.name for item in appearances if item.role in DATA_ROLES and item.is_in_scenario(request.scenario)}
    raise UserError(f"the notebook holds no subject '{subject}'{scope}; {format_suggestion(subject, names)}")


def _is_tombstone_of_corpus(tombstone: Tombstone, corpus: str) -> bool:
    directories = (corpus, corpus.partition(":")[2], str(Path(corpus).resolve()))
    return any(key.endswith(hash_text(path)) for key in tombstone.evidence.directories for path in directories)
