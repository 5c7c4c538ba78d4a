"""Reading a manifest: a table of recordings with a `path` column and one column per field."""

import os
import unicodedata
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from bench.corpus.pattern import walk_corpus
from bench.corpus.table_reader import read_table
from lab.errors import UserError


def read_manifest(manifest: Path, corpus: Path) -> dict[Path, tuple[int, dict[str, str]]]:
    """Return the line number and the fields of each recording, by its path below the directory `corpus`."""
    recordings: dict[Path, tuple[int, dict[str, str]]] = {}
    for line, fields in read_table(manifest, [["path"], ["subject", "speaker"]]):
        fields.setdefault("subject", fields.get("speaker", ""))
        for required in ("path", "subject"):
            if not fields[required]:
                raise UserError(f"{manifest}:{line}: the {required} is empty")
        if min(fields["path"]) < " ":
            raise UserError(f"{manifest}:{line}: the path contains a control character, such as a line break")
        name = fields.pop("path").replace("\\", "/")
        path = corpus / name
        # macOS stores file names in decomposed Unicode (NFD), and spreadsheets use the composed form.
        decomposed = corpus / unicodedata.normalize("NFD", name)
        if decomposed != path and os.path.exists(decomposed):  # noqa: PTH110 - Path.exists raises for a long name
            path = decomposed
        if path in recordings:
            raise UserError(f"{manifest}:{line}: {path.name} is already on line {recordings[path][0]}")
        recordings[path] = line, fields
    if not recordings:
        raise UserError(f"{manifest} lists no recordings")
    return recordings


def list_unlisted_files(listed: Collection[Path], corpus: Path, suffixes: Collection[str]) -> list[str]:
    """Return the names of the files with one of `suffixes` that are not in `listed` under any suffix."""

    def normalise_stem(path: Path) -> str:
        return unicodedata.normalize("NFC", os.path.normpath(path.parent / path.stem)).casefold()

    listed_stems = set(map(normalise_stem, listed))
    unlisted = []
    with suppress(UserError):  # only the directories of the listed recordings must be readable
        for path, name in walk_corpus(corpus):
            if name.lower().endswith(tuple(suffixes)) and normalise_stem(path) not in listed_stems:
                unlisted.append(name)
    return unlisted
