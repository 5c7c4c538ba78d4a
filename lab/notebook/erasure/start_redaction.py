"""Keeping the names of erased people out of new runs, whose filters, warnings or errors may repeat them."""

from lab.notebook.erasure.appearances import FILTER_ROLES, list_appearances, list_text_appearances
from lab.notebook.erasure.free_text import list_candidate_names, list_command_names
from lab.notebook.erasure.run_redaction import redact_run
from lab.notebook.erasure.tombstones import parse_tombstones
from lab.notebook.journal import Record
from lab.notebook.layout import NotebookLayout
from lab.notebook.notes_file import load_notes_file


def redact_erased_names(layout: NotebookLayout, records: list[Record]) -> list[Record]:
    """Return records that are about to be written, without the names of erased people.

    `records` are a `start` record that has passed `reject_erased_subjects`, or the `start` and `end` records of a
    run that could not start. Damaged notes raise no error here, so that such a run can still be recorded.
    """
    tombstones = parse_tombstones(load_notes_file(layout).records)
    if not tombstones:
        return records
    start = records[0]
    appearances = list_appearances("", records)
    filters = [appearance for appearance in appearances if appearance.role in FILTER_ROLES.values()]
    texts = [warning for point in start["points"] for warning in point.get("warnings", ())]
    texts += [record["error"] for record in records if record.get("error")]
    candidates = list_candidate_names(" ".join(texts)) | list_command_names(start["provenance"]["command"])
    # A subject of the run is a namesake, since the run would otherwise have been rejected.
    subjects = {(item.scope.index, item.name) for item in appearances if item.role not in FILTER_ROLES.values()}
    targets = {}
    for appearance in [*filters, *list_text_appearances("", records, candidates)]:
        if (appearance.scope.index, appearance.name) in subjects:
            continue
        for tombstone in tombstones:
            if appearance.locations:
                is_erased = tombstone.matches_person(appearance.name, appearance.evidence)
            else:
                is_erased = tombstone.has_name(appearance.name)
            if is_erased and appearance.is_in_scenario(tombstone.scenario):
                targets[appearance] = tombstone.placeholder
    return redact_run("", records, targets)
