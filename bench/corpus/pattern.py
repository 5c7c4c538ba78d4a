"""Finding recordings by a pattern such as `{subject}/{label}_{take}.wav`."""

import os
import re
import unicodedata
from collections.abc import Collection, Iterator
from pathlib import Path

from lab.errors import UserError

_WILDCARDS = {"**/": "(?:[^/]+/)*", "*": "[^/]*"}
AUDIO_SUFFIXES = {".wav", ".flac", ".ogg", ".opus", ".mp3", ".aif", ".aiff", ".m4a"}
MAX_PLACEHOLDERS = 12  # fields and wildcards: each one multiplies the backtracking on a name that does not match


def compile_pattern(pattern: str) -> re.Pattern[str]:
    """Return a regular expression with one named group per field of `pattern`.

    A field matches non-greedily, within one path component. The extension is case-insensitive.
    """
    pattern = unicodedata.normalize("NFC", pattern).replace("\\", "/").removeprefix("./")
    extension = match[0] if (match := re.search(r"\.[^\W_]+\Z", pattern)) else ""
    fields: set[str] = set()
    expression = ""
    tokens = re.split(r"(\{[^{}]*\}|\*\*/|\*)", re.sub(r"\*{3,}", "**", pattern.removesuffix(extension)))
    if (count := len(tokens) // 2) > MAX_PLACEHOLDERS:
        raise UserError(f"expected at most {MAX_PLACEHOLDERS} fields and wildcards, got {count}; use a 'manifest'")
    for token in tokens:
        field = token[1:-1]
        if token in _WILDCARDS:
            expression += _WILDCARDS[token]
        elif token.startswith("{") and token.endswith("}") and field.isidentifier():
            expression += f"(?P={field})" if field in fields else f"(?P<{field}>[^/]+?)"
            fields.add(field)
        elif "{" in token or "}" in token:
            raise UserError(f"'{token}' is not a field: write one word in braces, such as {{subject}}")
        else:
            expression += re.escape(token)
    if "subject" not in fields:
        raise UserError("the pattern needs a {subject} field, to identify the speaker")
    return re.compile(f"{expression}(?i:{re.escape(extension)})")


def walk_corpus(corpus: Path) -> Iterator[tuple[Path, str]]:
    """Yield each directory and file that is not hidden, with its name relative to `corpus`.

    A directory's name ends in a slash. Symbolic links are followed, and each directory is visited once.
    """
    visited = set()

    def raise_user_error(error: OSError) -> None:
        raise UserError(f"cannot read the directory {error.filename}: {error.strerror}")

    for directory, subdirectories, names in os.walk(corpus, followlinks=True, onerror=raise_user_error):
        if (real_path := os.path.realpath(directory)) in visited:
            subdirectories.clear()
            continue
        visited.add(real_path)
        subdirectories[:] = sorted(name for name in subdirectories if not name.startswith("."))
        directory_path = Path(directory)
        prefix = "".join(f"{part}/" for part in directory_path.relative_to(corpus).parts)
        for name in ["", *sorted(name for name in names if not name.startswith("."))]:
            yield directory_path / name, unicodedata.normalize("NFC", prefix + name)


def match_files(corpus: Path, pattern: str, suffixes: Collection[str]) -> tuple[dict[Path, dict[str, str]], list[str]]:
    """Return the fields of each matching file, and the names of unmatched files that have one of `suffixes`.

    A pattern that ends in a slash matches directories.
    """
    expression = compile_pattern(pattern)
    matched, unmatched = {}, []
    for path, name in walk_corpus(corpus):
        if name.endswith("/") == pattern.endswith(("/", "\\")) and (match := expression.fullmatch(name)):
            matched[path] = match.groupdict()
        elif name.lower().endswith(tuple(suffixes)):
            unmatched.append(name)
    if not matched:
        example = f"it contains files such as {unmatched[0]}" if unmatched else "it contains no recordings"
        raise UserError(f"nothing in {corpus} matches '{pattern}'; {example}")
    return matched, unmatched
