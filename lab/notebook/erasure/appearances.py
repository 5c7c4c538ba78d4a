"""Listing where a run's journal holds the data or the name of a subject."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from lab.notebook.erasure.corpus_settings import (
    CORPUS_KEYS,
    SECOND_CORPUS_SUFFIX,
    Location,
    get_corpus_location,
    list_corpus_directories,
    list_filtered_names,
    list_locations,
    locate_subject,
    map_recordings,
)
from lab.notebook.erasure.free_text import command_mentions_subject, mentions_subject
from lab.notebook.erasure.identity import Evidence, compute_site_key
from lab.notebook.journal import Record, parse_json, read_records, read_start
from lab.notebook.layout import NotebookLayout
from lab.notebook.records import Inventory

DATA_ROLES = ("subjects", "interferers")
FILTER_ROLES = {key: f"{key} filter" for key in CORPUS_KEYS}
TEXT_ROLE = "text"


@dataclass(frozen=True)
class PointScope:
    """One point of one run. `scenario` is None if the `start` record is damaged or has no points."""

    run: str
    index: int | None
    scenario: str | None
    host: str


@dataclass(frozen=True)
class Appearance:
    scope: PointScope
    role: str
    """One of `DATA_ROLES`, a value of `FILTER_ROLES`, or `TEXT_ROLE`."""
    stored_name: str
    locations: tuple[Location, ...]
    evidence: Evidence

    @property
    def name(self) -> str:
        """The subject's name in their corpus."""
        return self.stored_name.removesuffix(SECOND_CORPUS_SUFFIX)

    def is_in_scenario(self, scenario: str | None) -> bool:
        return scenario is None or self.scope.scenario in (None, scenario)


def is_subject_trial(trial: str, name: str) -> bool:
    """Return whether a trial is named after the subject, or after a fold that leaves them out."""
    escaped = re.escape(name)
    return re.fullmatch(rf"((.*, )?subject )?{escaped}( \(\d+\))?(, .*)?", trial) is not None


def find_trial_subject(trial: str, names: Iterable[str]) -> str:
    """Return which of `names` a trial is named after, or "". The longest wins: the trial `Li, J` is not `Li`'s."""
    return max((name for name in names if name in trial and is_subject_trial(trial, name)), key=len, default="")


def split_artefact_subjects(point: Record, trial: str, names: Sequence[str]) -> dict[str, Sequence[str]]:
    """Return an artefact's `subjects` by role. A `commands` trial lists its own subject, then the interferers."""
    has_interferer_corpus = point.get("task") == "commands" and point["settings"].get("interferers")
    if has_interferer_corpus and names and is_subject_trial(trial, names[0]):
        return {"subjects": names[:1], "interferers": names[1:]}
    return {"subjects": names, "interferers": ()}


def read_appearances(layout: NotebookLayout, run: str) -> list[Appearance]:
    """Return the run's appearances in every role except `TEXT_ROLE`."""
    start = read_start(layout, run)
    if start and start.get("inventories"):
        return list_appearances(run, [start])
    return list_appearances(run, read_records(layout, run)[0])


def list_appearances(run: str, records: list[Record]) -> list[Appearance]:
    """As `read_appearances`, from records. With inventories, the `start` record alone is sufficient."""
    start = records[0] if records else {}
    records_by_point = group_by_point(records)
    if "points" not in start:
        return [
            _build_appearance(PointScope(run, index, None, ""), role="subjects", name=name, locations=())
            for index, point_records in records_by_point.items()
            for name in _infer_inventory({}, point_records)["subjects"]
        ]
    appearances: list[Appearance] = []
    for index, point in enumerate(start["points"]):
        if start.get("inventories") and "inventory" in point:
            inventory = start["inventories"][point["inventory"]]
        else:
            inventory = _infer_inventory(point, records_by_point[index])
        scope = PointScope(run, index, point["scenario"], start["provenance"].get("host", ""))
        appearances += list_point_appearances(scope, point, inventory)
    return appearances


def list_point_appearances(scope: PointScope, point: Record, inventory: Inventory) -> Iterator[Appearance]:
    settings = point.get("settings", {})
    for role, digests_by_name in inventory.items():
        owner_counts = Counter(digest for digests in digests_by_name.values() for digest in set(digests))
        for name, digests in digests_by_name.items():
            if role == "subjects":
                locations = locate_subject(settings, name, digests_by_name)
            else:
                locations = [get_corpus_location(settings, role)]
            # A file that two subjects share identifies neither.
            recordings = frozenset(digest for digest in digests if owner_counts[digest] == 1)
            yield _build_appearance(scope, role=role, name=name, locations=locations, recordings=recordings)
    for key, role in FILTER_ROLES.items():
        locations = [get_corpus_location(settings, key)]
        for name in list_filtered_names(settings, key):
            yield _build_appearance(scope, role=role, name=name, locations=locations)


def read_text_appearances(layout: NotebookLayout, run: str, names: Collection[str]) -> list[Appearance]:
    """Return an appearance for each of `names` and each point whose free text, or whose run's, mentions it."""
    content = layout.get_journal_path(run).read_bytes() if names else b""
    present_names = [name for name in names if json.dumps(name)[1:-1].encode() in content]
    if not present_names:
        return []
    records = read_records(layout, run)[0]
    invalid_lines = []
    if not content.endswith(b"\n") or any(record["kind"] == "damage" for record in records):
        invalid_lines = [_decode_line(line) for line in content.split(b"\n") if parse_json(line) is None]
    return list_text_appearances(run, records, present_names, invalid_lines=invalid_lines)


def list_text_appearances(
    run: str, records: list[Record], names: Collection[str], invalid_lines: Sequence[str] = ()
) -> list[Appearance]:
    """As `read_text_appearances`, from records and the journal's unparsable lines."""
    start = records[0] if records else {}
    records_by_point = group_by_point(records)
    commands = [record["provenance"].get("command", "") for record in records if "provenance" in record]
    run_texts = [record["error"] for record in records if record["kind"] == "end" and record.get("error")]
    run_texts += invalid_lines

    def find_names(texts: list[str], corpora: Sequence[str] = ()) -> Iterator[str]:
        for name in names:
            is_in_command = any(command_mentions_subject(command, name) for command in commands)
            if is_in_command or any(mentions_subject(text, name, corpora) for text in (*run_texts, *texts)):
                yield name

    if not start.get("points"):
        scope = PointScope(run, None, None, "")
        found_names = find_names(list(_list_record_texts(records)))
        return [_build_appearance(scope, role=TEXT_ROLE, name=name, locations=()) for name in found_names]
    appearances = []
    for index, point in enumerate(start["points"]):
        settings = point.get("settings", {})
        scope = PointScope(run, index, point["scenario"], start["provenance"].get("host", ""))
        texts = [*point.get("warnings", ()), point.get("name") or "", *_list_record_texts(records_by_point[index])]
        locations = list_locations(settings)
        for name in find_names(texts, list_corpus_directories(settings)):
            appearances.append(_build_appearance(scope, role=TEXT_ROLE, name=name, locations=locations))
    return appearances


def _decode_line(line: bytes) -> str:
    """Return an unparsable line with its JSON escapes of non-ASCII characters decoded."""
    return re.sub(r"(\\u[0-9a-f]{4})+", lambda match: json.loads(f'"{match[0]}"'), line.decode(errors="replace"))


def _list_record_texts(records: Iterable[Record]) -> Iterator[str]:
    for record in records:
        if record.get("error"):
            yield record["error"]
        for artefact in record.get("artefacts", ()):
            if artefact["kind"] == "text" and not artefact["subjects"]:
                yield artefact["data"]["text"]


def group_by_point(records: Iterable[Record]) -> defaultdict[int, list[Record]]:
    records_by_point = defaultdict(list)
    for record in records:
        if "point" in record:
            records_by_point[record["point"]].append(record)
    return records_by_point


def _infer_inventory(point: Record, records: Iterable[Record]) -> Inventory:
    """Return the names, without digests, in the records of a point that has no stored inventory."""
    names_by_role: dict[str, set[str]] = {role: set() for role in DATA_ROLES}
    names_by_role["subjects"].update(map_recordings(point.get("settings", {})))
    for record in records:
        trial = record.get("trial", "")
        names_by_role["subjects"].update(score["subject"] for score in record.get("scores", ()) if score["subject"])
        for artefact in record.get("artefacts", ()):
            for role, names in split_artefact_subjects(point, trial, artefact["subjects"]).items():
                names_by_role[role].update(names)
        if record.get("error"):
            names_by_role["subjects"].update(_infer_trial_subject(point, trial))
    return {role: {name: [] for name in sorted(names)} for role, names in names_by_role.items()}


def _infer_trial_subject(point: Record, trial: str) -> list[str]:
    """Return the subject that a trial is named after, if any. A failed trial has no scores to name them."""
    name = re.sub(r" \(\d+\)$", "", trial)
    if point.get("task") == "commands":
        return [] if trial == "background" else [name]
    if (point.get("settings", {}).get("folds") or {}).get("within"):
        return [name.rpartition(", ")[0]]
    return re.findall(r"^subject (.+)", name)


def _build_appearance(
    scope: PointScope,
    *,
    role: str,
    name: str,
    locations: Sequence[Location],
    recordings: frozenset[str] = frozenset(),
) -> Appearance:
    directories = [location.key for location in locations]
    if role in DATA_ROLES and directories:
        sites = {compute_site_key(scope.host, directories)}  # one of two possible corpora is no proof of either
    else:
        sites = {compute_site_key(scope.host, [directory]) for directory in directories}
    evidence = _intern_evidence(Evidence(frozenset(directories), frozenset(sites), recordings))
    return Appearance(scope, role, name, tuple(locations), evidence)


@lru_cache(maxsize=1 << 14)
def _intern_evidence(evidence: Evidence) -> Evidence:
    """Return the first equal object, so that all runs of one corpus share their sets of digests."""
    return evidence
