"""Removing erased subjects from the `trial`, `result`, `retest` and `keep` records of one point."""

from collections.abc import Collection

from lab.notebook.erasure.appearances import find_trial_subject, split_artefact_subjects
from lab.notebook.erasure.free_text import is_ambiguous_name
from lab.notebook.erasure.point_redaction import ErasedNames
from lab.notebook.journal import Record

ERASED_TEXT = "(erased)"
SOUND_KINDS = ("audio", "capture", "transcript")


class RecordRedactor:
    """`records` are those of `point`, which is empty if the `start` record is damaged."""

    def __init__(self, point: Record, records: list[Record], erased: ErasedNames, other_names: Collection[str]) -> None:
        self._point = point
        self._erased = erased
        self._subjects = erased.by_role["subjects"]
        self._trial_names: dict[str, str | None] = {}
        """The new name of each trial that is named after an erased subject, or None if the trial is removed."""
        shared_trials = {
            record["trial"]
            for record in records
            if any(score["subject"] not in (None, *self._subjects) for score in record.get("scores", ()))
        }
        trials = dict.fromkeys(record["trial"] for record in records if "trial" in record)
        for number, trial in enumerate(trials, 1):
            owner = find_trial_subject(trial, (*self._subjects, *other_names))
            if owner in self._subjects:
                self._trial_names[trial] = f"{self._subjects[owner]} {number}" if trial in shared_trials else None
        self._changed_trials = {
            record["trial"] for record in records if "trial" in record and self._redact_content(record) != record
        }

    def redact_record(self, record: Record) -> Record | None:
        """Return the record without the erased subjects, or None if it is all theirs."""
        if record["kind"] == "keep":
            reasons = ((self._rename_trial(trial), reason) for trial, reason in record["reasons"].items())
            return record | {"reasons": {trial: reason for trial, reason in reasons if trial is not None}}
        if "trial" not in record:
            return record
        trial = self._rename_trial(record["trial"])
        if trial is None:
            return None
        redacted = self._redact_content(record) | {"trial": trial}
        if record.get("key") and record["trial"] in self._changed_trials:
            redacted["key"] = None  # the cache must not serve an incomplete result
        return redacted

    def _rename_trial(self, trial: str) -> str | None:
        return self._trial_names.get(trial, trial)

    def _redact_content(self, record: Record) -> Record:
        redacted = dict(record)
        if "artefacts" in record:
            artefacts = record["artefacts"]
            redacted["artefacts"] = [item for item in artefacts if not self._is_erased_artefact(item, record["trial"])]
        if "scores" in record:
            redacted["scores"] = [score for score in record["scores"] if score["subject"] not in self._subjects]
        if self._erased.are_mentioned(record.get("error")):
            redacted["error"] = ERASED_TEXT
        if loaded_files := record.get("loaded_files"):
            redacted["loaded_files"] = {
                path: digest for path, digest in loaded_files.items() if not self._is_erased_path(path)
            }
        return redacted

    def _is_erased_artefact(self, artefact: Record, trial: str) -> bool:
        for role, names in split_artefact_subjects(self._point, trial, artefact["subjects"]).items():
            if not self._erased.by_role[role].keys().isdisjoint(names):
                return True
        if artefact["kind"] == "text":
            return not artefact["subjects"] and self._erased.are_mentioned(artefact["data"]["text"])
        # Only `commands` lists the interferers of each artefact.
        has_unlisted_interferers = self._point.get("task") != "commands" and bool(self._erased.by_role["interferers"])
        return has_unlisted_interferers and artefact["kind"] in SOUND_KINDS

    def _is_erased_path(self, path: str) -> bool:
        is_in_corpus = path.startswith(tuple(self._erased.corpora))
        are_names_distinctive = not any(map(is_ambiguous_name, self._erased.names))
        return (is_in_corpus or are_names_distinctive) and self._erased.are_mentioned(path)
