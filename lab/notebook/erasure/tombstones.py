"""Tombstones: the records that identify an erased person without holding their name."""

import hashlib
import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

from lab.notebook.erasure.identity import Evidence, combine_evidence, hash_text, is_same_person
from lab.notebook.journal import Record
from lab.notebook.notes import get_user_name
from lab.notebook.notes_file import build_record

SCRYPT_COST = 1 << 14


@dataclass(frozen=True)
class Tombstone:
    id: str
    at: str
    author: str | None
    scenario: str | None
    salt: str
    name_hash: str
    evidence: Evidence
    note_ids: frozenset[str]
    """The notes that were erased with the person."""

    @property
    def placeholder(self) -> str:
        """The text that replaces the name in swept values. It differs between people, so points stay distinct."""
        return f"(erased {self.id})"

    def has_name(self, name: str) -> bool:
        return _stretch_digest(hash_text(name), self.salt) == self.name_hash

    def matches_person(self, name: str, evidence: Evidence) -> bool:
        return is_same_person(self.evidence, evidence, lambda: self.has_name(name))

    def add_evidence(self, evidence: Iterable[Evidence] = (), note_ids: Iterable[str] = ()) -> Self:
        """Return a copy that also holds `evidence` and `note_ids`."""
        combined_evidence = combine_evidence([self.evidence, *evidence])
        return replace(self, evidence=combined_evidence, note_ids=self.note_ids.union(note_ids))

    def to_record(self) -> Record:
        return {
            "kind": "erased",
            "at": self.at,
            "id": self.id,
            "author": self.author,
            "scenario": self.scenario,
            "salt": self.salt,
            "name_hash": self.name_hash,
            "directories": sorted(self.evidence.directories),
            "sites": sorted(self.evidence.sites),
            "recordings": sorted(self.evidence.recordings),
            "notes": sorted(self.note_ids),
        }


def create_tombstone(name: str, scenario: str | None, existing: Sequence[Tombstone]) -> Tombstone:
    """Return a tombstone with no evidence. It reuses a salt of `existing`, so a run hashes each name once."""
    record = build_record("erased", author=get_user_name(), scenario=scenario, digest=hash_text(name))
    return _parse_tombstone(record, existing[0].salt if existing else secrets.token_hex(16))


def parse_tombstones(records: Iterable[Record]) -> list[Tombstone]:
    """Return the tombstones among a notebook's notes. The unsalted digest in a format-1 one is salted and stretched."""
    erased = [record for record in records if record["kind"] == "erased"]
    salts = (record["salt"] for record in erased if "salt" in record)
    default_salt = next(salts, None) or secrets.token_hex(16)
    return [_parse_tombstone(record, default_salt) for record in erased]


def store_tombstones(records: Iterable[Record], tombstones: Iterable[Tombstone]) -> list[Record]:
    """Return `records` with each of `tombstones` replacing the record of its id, or else appended."""
    records_by_id = {record["id"]: record for record in records}
    records_by_id.update((tombstone.id, tombstone.to_record()) for tombstone in tombstones)
    return list(records_by_id.values())


def _parse_tombstone(record: Record, default_salt: str) -> Tombstone:
    if "digest" in record:
        salt = default_salt
        name_hash = _stretch_digest(record["digest"], salt)
        evidence = Evidence(directories=frozenset(record.get("corpora", ())))
    else:
        salt = record["salt"]
        name_hash = record["name_hash"]
        evidence = Evidence(*(frozenset(record[key]) for key in ("directories", "sites", "recordings")))
    return Tombstone(
        id=record["id"],
        at=record["at"],
        author=record.get("author"),
        scenario=record["scenario"],
        salt=salt,
        name_hash=name_hash,
        evidence=evidence,
        note_ids=frozenset(record.get("notes", ())),
    )


@lru_cache(maxsize=1 << 16)
def _stretch_digest(name_digest: str, salt: str) -> str:
    """Return the scrypt hash (key stretching) of a name's SHA-256, which is all that a format-1 tombstone holds."""
    return hashlib.scrypt(name_digest.encode(), salt=salt.encode(), n=SCRYPT_COST, r=8, p=1, dklen=16).hex()
