"""Content digests for a subject of format-1 runs, which stored none, from the corpus as it is now."""

import hashlib
import platform
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lab.notebook.erasure.appearances import DATA_ROLES, Appearance
from lab.notebook.erasure.corpus_settings import CORPUS_KEYS, map_recordings
from lab.notebook.erasure.identity import Evidence, compute_site_key
from lab.notebook.journal import read_start
from lab.notebook.layout import NotebookLayout

DIGEST_CHARACTERS = 20
_WILDCARDS = {"**/": "(?:[^/]+/)*", "*": "[^/]*"}


def hash_current_recordings(layout: NotebookLayout, appearances: list[Appearance]) -> Evidence:
    """Return the digests of the files that the `pattern` or `recordings` of `appearances` give to their subject."""
    distinct = {
        (appearance.locations, appearance.role): appearance
        for appearance in appearances
        if appearance.role in DATA_ROLES and appearance.scope.index is not None
    }
    digests: set[str] = set()
    sites = set()
    for appearance in distinct.values():
        if start := read_start(layout, appearance.scope.run):
            settings = start["points"][appearance.scope.index].get("settings", {})
            if current_digests := set(_hash_files(_list_files(settings, appearance))):
                digests |= current_digests
                sites.add(compute_site_key(platform.node(), (location.key for location in appearance.locations)))
    return Evidence(sites=frozenset(sites), recordings=frozenset(digests))


def _list_files(settings: dict[str, Any], appearance: Appearance) -> Iterator[Path]:
    if entry := map_recordings(settings).get(appearance.stored_name):
        yield from map(Path, entry["mixture"])
    directories = {location.label for location in appearance.locations}
    for key in CORPUS_KEYS:
        corpus = settings.get(key) or {}
        if corpus.get("corpus") in directories and corpus.get("pattern"):
            expression = _compile_pattern(corpus["pattern"])
            for path in Path(corpus["corpus"]).rglob("*"):
                relative_path = unicodedata.normalize("NFC", path.relative_to(corpus["corpus"]).as_posix())
                match = expression.fullmatch(relative_path)
                if match and match["subject"] == appearance.name:
                    yield path


def _compile_pattern(pattern: str) -> re.Pattern[str]:
    """Translate a format-1 corpus pattern, in which a field matches as little as it can of one path component."""
    expression = ""
    for token in re.split(r"(\{\w+\}|\*\*/|\*)", pattern.replace("\\", "/").removeprefix("./")):
        field = token[1:-1]
        if token in _WILDCARDS:
            expression += _WILDCARDS[token]
        elif token.startswith("{"):
            expression += f"(?P={field})" if f"(?P<{field}>" in expression else f"(?P<{field}>[^/]+?)"
        else:
            expression += re.escape(token)
    return re.compile(expression, re.IGNORECASE)


def _hash_files(paths: Iterator[Path]) -> Iterator[str]:
    for path in paths:
        try:
            with path.open("rb") as file:
                yield hashlib.file_digest(file, "sha256").hexdigest()[:DIGEST_CHARACTERS]
        except OSError:  # it has been deleted, or the run was on another host
            continue
