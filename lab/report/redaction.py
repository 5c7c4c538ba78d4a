"""The one redaction step, through which every report and export passes.

Secrets are always removed. The personal data of a private task is removed unless `personal` is given.
"""

import dataclasses
import json
import re
from collections import defaultdict
from typing import Any

from lab.notebook.tables import Row
from lab.regression.comparison import Comparison
from lab.regression.result_sets import Tables
from lab.report.placeholders import Placeholders, replace_values
from lab.report.text_redaction import PRIVATE, redact_command, redact_text

ERROR_PREFIX_LENGTH = 24
"""A comparison may shorten the error that it quotes, so an error is recognised by its start."""


def redact_results(tables: Tables, comparison: Comparison | None) -> tuple[Tables, Comparison | None]:
    """Return redacted copies, in which one point has the same `point` and `label` throughout."""
    redactor = Redactor(tables, comparison)
    return redactor.redact_tables(tables), comparison and redactor.redact_comparison(comparison)


def redact_causes(comparison: Comparison) -> Comparison:
    """Return a copy in which only `causes` is redacted, for terminal output, which often goes to a shared log."""
    redacted = Redactor({"points": []}, comparison).redact_comparison(comparison)
    return dataclasses.replace(comparison, causes=redacted.causes)


class Redactor:
    """Redacts the rows of one run, and of its comparison with another. It never changes its arguments."""

    def __init__(self, tables: Tables, comparison: Comparison | None = None, personal: bool = False) -> None:
        pairs = comparison.pairs if comparison else []
        sides = [side for pair in pairs for side in pair]
        points = [*tables["points"], *(side.point for side in sides)]
        private = {point["scenario"] for point in points if point.get("private")}
        private |= {b.point["scenario"] for a, b in pairs if a.point.get("private")}
        self._personal = personal
        self._public_scenarios = {point["scenario"] for point in points} - private
        self._placeholders = Placeholders()
        self._point_keys: dict[tuple[str, str], str] = {}
        self._fold_fields: defaultdict[str, set[str]] = defaultdict(lambda: {"subject"})

        # Swept values are numbered first, so that JUnit's names do not depend on the other settings.
        for point in points:
            self.redact_point_key(point["scenario"], point["point"])
        for point in points:
            self._redact_point(point)  # collects its secrets before any message is redacted
            folds = (point.get("settings") or {}).get("folds") or {}
            self._fold_fields[point["scenario"]].add(folds.get("by") or "subject")

        trials = [*tables.get("trials", []), *(trial for side in sides for trial in side.trials.values())]
        self._private_trials = [trial for trial in trials if self.is_private(trial["scenario"])]
        self._subjects = {
            row["subject"] for row in tables.get("scores", []) if row["subject"] and self.is_private(row["scenario"])
        }

    def is_private(self, scenario: str) -> bool:
        """Return whether personal data is removed from `scenario`. One of an unknown task counts as private."""
        return not self._personal and scenario not in self._public_scenarios

    def redact_message(self, text: str) -> str:
        """Return `text` without the run's secrets."""
        return self._placeholders.redact_message(text)

    def redact_point_key(self, scenario: str, point: str) -> str:
        """Return the JSON of a point's swept values, redacted. Distinct points stay distinct."""
        if (scenario, point) not in self._point_keys:
            values = json.loads(point)
            redacted = self._placeholders.redact_setting("", values, self.is_private(scenario))
            is_changed = redacted != values
            self._point_keys[scenario, point] = json.dumps(redacted, ensure_ascii=False) if is_changed else point
        return self._point_keys[scenario, point]

    def redact_tables(self, tables: Tables) -> Tables:
        """Return a copy of `tables` without `evidence`, `sources`, or the per-person rows of a private task."""
        redacted = {
            name: [] if name in ("evidence", "sources") else self._redact_rows(name, rows)
            for name, rows in tables.items()
        }
        redacted["runs"] = [self._redact_run(run, tables["points"]) for run in tables["runs"]]
        return redacted

    def redact_comparison(self, comparison: Comparison) -> Comparison:
        """Return a copy without `pairs`, which hold both runs' unredacted rows."""
        changes: dict[str, Any] = {
            "rows": [self._redact_verdict(row) for row in comparison.rows],
            "causes": [self._redact_cause(row) for row in comparison.causes],
            "pairs": [],
        }
        for field in dataclasses.fields(comparison):
            if field.name not in ("a", "b", *changes):
                changes[field.name] = self._redact_strings(getattr(comparison, field.name))
        return dataclasses.replace(comparison, **changes)

    def _redact_rows(self, table: str, rows: list[Row]) -> list[Row]:
        if table in ("scores", "artefacts"):
            rows = [row for row in rows if not self._is_personal_row(row)]
        redact_row = {"points": self._redact_point, "trials": self._redact_trial, "artefacts": self._redact_artefact}
        return [self._redact_location(redact_row[table](row) if table in redact_row else row) for row in rows]

    def _is_personal_row(self, row: Row) -> bool:
        if not self.is_private(row["scenario"]):
            return False
        has_subject = row.get("subject") or row.get("subjects")
        return bool(has_subject or row.get("kind") == "text" or self._is_personal_trial(row))

    def _is_personal_trial(self, row: Row) -> bool:
        """Return whether the trial is a fold named after the field value that it leaves out."""
        return any(f", {field} " in f", {row['trial']}" for field in self._fold_fields[row["scenario"]])

    def _redact_location(self, row: Row) -> Row:
        if not row.get("point"):
            return row
        point = self.redact_point_key(row["scenario"], row["point"])
        if point == row["point"]:
            return row
        row = row | {"point": point}
        return row | {"label": self._redact_label(row["label"], point)} if row.get("label") else row

    def _redact_label(self, label: str, redacted_point: str) -> str:
        """Return the point's own name, or a label from `redacted_point` if the name repeats a redacted value."""
        values = json.loads(redacted_point)
        is_generated = any(f"{key}=" in label for key in values)
        cleaned = replace_values(self.redact_message(label), self._placeholders.filter_values, PRIVATE)
        if not is_generated and cleaned == label:
            return label
        return ", ".join(
            f"{key}={value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
            for key, value in values.items()
        )

    def _redact_run(self, run: Row, points: list[Row]) -> Row:
        private = not points or any(self.is_private(point["scenario"]) for point in points)
        run = dict(run)
        if run.get("command"):
            run["command"] = None if private else self.redact_message(redact_command(run["command"]))
        if run.get("error"):
            run["error"] = self._redact_subjects(self.redact_message(redact_text(run["error"])))
        return run

    def _redact_point(self, point: Row) -> Row:
        private = self.is_private(point["scenario"])
        redact_setting = self._placeholders.redact_setting
        point = {key: value for key, value in point.items() if key not in ("name", "values", "swept", "inventory")}
        point["settings"] = redact_setting("", point.get("settings"), private)
        point["algorithms"] = redact_setting("algorithms", point["algorithms"], private)
        warnings = point.get("warnings")
        if private and warnings:
            point["warnings"] = [f"'speechrig show' gives the warnings about its data ({len(warnings)})."]
        elif warnings:
            point["warnings"] = self._redact_strings(warnings)
        if private:  # a pattern or a path may name a subject too
            point["settings"] = {}
        return point

    def _redact_trial(self, trial: Row) -> Row:
        trial = trial | {key: self._redact_strings(trial.get(key)) for key in ("error", "device", "firmware")}
        if not self.is_private(trial["scenario"]):
            return trial
        if self._is_personal_trial(trial):
            trial["trial"] = self._placeholders.get_placeholder("private", trial["trial"])
        if trial["error"]:
            trial["error"] = PRIVATE
        if "loaded_files" in trial:
            trial["loaded_files"] = None
        return trial

    def _redact_artefact(self, artefact: Row) -> Row:
        return artefact | {"data": self._redact_strings(artefact["data"])} if artefact["kind"] == "text" else artefact

    def _redact_verdict(self, row: Row) -> Row:
        row = self._redact_location(row)
        detail = row.get("detail")
        if not detail:
            return row
        if self.is_private(row["scenario"]):
            detail = self._redact_private_detail(detail)
        return row | {"detail": self.redact_message(detail)}

    def _redact_private_detail(self, detail: str) -> str:
        for error in {trial["error"] for trial in self._private_trials if trial["error"]}:
            before, error_prefix, _ = detail.partition(error[:ERROR_PREFIX_LENGTH])
            detail = before + PRIVATE if error_prefix else detail
        trial_names = [trial["trial"] for trial in self._private_trials if self._is_personal_trial(trial)]
        return self._redact_subjects(replace_values(detail, trial_names, PRIVATE))

    def _redact_cause(self, cause: Row) -> Row:
        private = bool(cause["scenario"]) and self.is_private(cause["scenario"])
        values = {side: self._placeholders.redact_setting(cause["what"], cause[side], private) for side in "ab"}
        is_path = re.search(r"[/\\]", cause["what"])
        return cause | values | {"what": self._redact_subjects(cause["what"]) if is_path else cause["what"]}

    def _redact_subjects(self, text: str) -> str:
        """Numeric names are left alone, because they cannot be told from the counts in a message."""
        return replace_values(text, (name for name in self._subjects if not name.isdigit()), PRIVATE)

    def _redact_strings(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._redact_strings(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._redact_strings(item) for item in value]
        return self.redact_message(value) if isinstance(value, str) else value
