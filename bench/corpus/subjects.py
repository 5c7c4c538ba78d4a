"""A corpus: the recordings that a scenario's `subjects` select, each checked to be readable."""

import hashlib
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Self

from bench.corpus.audio import read_audio_info
from bench.corpus.manifest import list_unlisted_files, read_manifest
from bench.corpus.pattern import AUDIO_SUFFIXES, match_files
from bench.corpus.subject_metadata import read_subject_metadata
from bench.scenario.errors import ScenarioError, error_context
from bench.scenario.schema import Subjects
from lab.errors import UserError, format_suggestion

SYNTHETIC_MARKER = "SYNTHETIC.md"


@dataclass(frozen=True)
class Recording:
    path: Path
    seconds: float
    rate: int
    fields: dict[str, str]

    @property
    def subject(self) -> str:
        return self.fields["subject"]

    @property
    def transcript(self) -> str | None:
        return self.fields.get("transcript") or None


@dataclass(frozen=True)
class Corpus:
    subjects: dict[str, list[Recording]]
    """Each subject's recordings. Subjects and takes are in natural sort order."""
    synthetic: bool
    warnings: list[str]

    @property
    def recordings(self) -> list[Recording]:
        return [recording for recordings in self.subjects.values() for recording in recordings]

    @cached_property
    def fingerprint(self) -> str:
        """A digest that changes when a recording is added, removed, relabelled or changed in length."""
        listing = [(r.path.name, r.seconds, r.rate, r.fields) for r in self.recordings]
        return hashlib.sha256(ascii(listing).encode()).hexdigest()

    def drop_recordings(self, paths: Collection[Path]) -> Self:
        """Return the corpus without the recordings at `paths`, and without the subjects who then have none."""
        remaining = {name: [r for r in takes if r.path not in paths] for name, takes in self.subjects.items()}
        return replace(self, subjects={name: takes for name, takes in remaining.items() if takes})


def get_common_rate(recordings: Iterable[Recording]) -> int:
    """Return the lowest sample rate of `recordings`, limited to the 8 to 48 kHz that signal paths support."""
    return min(max(min(recording.rate for recording in recordings), 8000), 48000)


@lru_cache(maxsize=1024)
def get_natural_sort_key(text: str) -> list[tuple[str, int]]:
    """Return a sort key that compares digit sequences as numbers, so that take 2 precedes take 10."""
    return [(prefix, int(digits or -1)) for prefix, digits in re.findall(r"(\D*)(\d{0,100})", text)]


def _read_audio_info(path: Path, fields: dict[str, str]) -> tuple[float, int]:
    return read_audio_info(path)


def load_corpus(
    spec: Subjects,
    read_info: Callable[[Path, dict[str, str]], tuple[float, int]] = _read_audio_info,
    suffixes: Collection[str] = AUDIO_SUFFIXES,
    caseless_fields: Collection[str] = (),
) -> Corpus:
    """Return the recordings that `spec` selects.

    `read_info` returns a file's duration in seconds and its rate, or raises UserError. Files with one of `suffixes`
    that the pattern or the manifest omits give a warning. The values of `caseless_fields` are case-folded.
    """
    assert spec.corpus
    if not spec.corpus.is_dir():
        raise ScenarioError(("corpus",), f"there is no directory {spec.corpus}")
    warnings = []
    locations = {}
    if spec.manifest is not None:
        source = "manifest"
        manifest = spec.corpus / spec.manifest.replace("\\", "/")
        with error_context(source):
            rows = read_manifest(manifest, spec.corpus)
        files = {path: fields for path, (_, fields) in rows.items()}
        locations = {path: f"{manifest}:{line}: " for path, (line, _) in rows.items()}
        unmatched = list_unlisted_files(files, spec.corpus, suffixes)
        reason = f"{spec.manifest} does not list them"
    else:
        source = "pattern"
        with error_context(source):
            files, unmatched = match_files(spec.corpus, spec.pattern or "", suffixes)
        reason = f"'{spec.pattern}' does not match"
    if unmatched:
        summary = f"{len(unmatched)} of the recordings in {spec.corpus}, such as {unmatched[0]}"
        warnings.append(f"Left out, as {reason}: {summary}.")

    if spec.table:
        with error_context("table"):
            metadata = read_subject_metadata(spec.table, spec.corpus, {fields["subject"] for fields in files.values()})
        empty_fields = dict.fromkeys(next(filter(None, metadata.values()), {}), "")
        files = {path: fields | (metadata[fields["subject"]] or empty_fields) for path, fields in files.items()}
        if unlisted := {subject for subject, fields in metadata.items() if fields is None}:
            warnings.append(f"The metadata table lacks {len(unlisted)} of the subjects, such as '{min(unlisted)}'.")
    for fields in files.values():
        fields |= {field: fields[field].strip().casefold() for field in caseless_fields if field in fields}
    with error_context(source):
        # Names are compared before any is dropped, or excluding one spelling would keep the other.
        reject_confusable_names({fields["subject"] for fields in files.values()}, "subject")
        reject_confusable_names({fields.get("label", "") for fields in files.values()}, "label")

    def get_sort_key(path: Path) -> tuple[object, ...]:
        fields = files[path]
        return (
            get_natural_sort_key(fields["subject"]),
            get_natural_sort_key(fields.get("take", "")),
            get_natural_sort_key(str(path.parent)),
            get_natural_sort_key(path.name),
        )

    subjects: dict[str, list[Recording]] = {}
    for path in sorted(filter_recordings(files, spec, caseless_fields), key=get_sort_key):
        try:
            recording = Recording(path, *read_info(path, files[path]), files[path])
        except UserError as error:
            raise ScenarioError((source,), f"{locations.get(path, '')}{error}") from None
        subjects.setdefault(recording.subject, []).append(recording)
    directories = {directory for recordings in subjects.values() for directory in recordings[0].path.parents}
    synthetic = any((directory / SYNTHETIC_MARKER).exists() for directory in directories)
    return Corpus(subjects, synthetic, warnings)


def reject_confusable_names(names: set[str], field: str) -> None:
    """Raise UserError if two `names` differ only in case, Unicode form, or outer spaces and dots.

    Two spellings of one name would count as two people or two words. Single letters may differ by case.
    """
    spellings: dict[str, str] = {}
    for name in sorted(names):
        normalised = unicodedata.normalize("NFKC", name).strip(" .")
        if (other := spellings.setdefault(normalised.casefold() if len(normalised) > 1 else normalised, name)) != name:
            advice = "use one spelling, or clearly different names"
            raise UserError(f"the {field}s '{other}' and '{name}' look like one; {advice}")


def filter_recordings(
    files: dict[Path, dict[str, str]], spec: Subjects, caseless_fields: Collection[str] = ()
) -> list[Path]:
    """Return the paths of `files` whose fields pass the filters `spec.only` and `spec.exclude`."""
    names = next(iter(files.values())).keys()
    selected_paths = list(files)
    for key, rules in (("only", spec.only), ("exclude", spec.exclude)):
        for field, values in rules.items():
            if field not in names:
                raise ScenarioError(
                    (key, field), f"the recordings have no such field; {format_suggestion(field, names)}"
                )
            values = [value.casefold() if field in caseless_fields else value for value in values]
            known_values = {fields[field] for fields in files.values()}
            for value in values:
                if value not in known_values:
                    raise ScenarioError(
                        (key, field), f"no recording has {field} '{value}'; {format_suggestion(value, known_values)}"
                    )
            selected_paths = [path for path in selected_paths if (files[path][field] in values) == (key == "only")]
            if not selected_paths:
                raise ScenarioError((key, field), "this filter leaves no recordings")
    return selected_paths
