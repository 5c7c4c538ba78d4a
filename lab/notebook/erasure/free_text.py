"""Finding a subject's name in free text, such as an error, a warning or a command line."""

import re
from collections.abc import Iterable

MAX_SHORT_NAME_CHARACTERS = 2
_PATH = re.compile(r"""[^\s'"=:,()\[\]]*(?:[/\\][^\s'":,()\[\]]*|\.[A-Za-z]\w{1,7}\b)""")


def is_ambiguous_name(name: str) -> bool:
    """Return whether `name` may occur as an unrelated number or word."""
    return len(name) <= MAX_SHORT_NAME_CHARACTERS or re.fullmatch(r"[\d.]+", name) is not None


def contains_token(text: str, name: str) -> bool:
    """Return whether `name` occurs in `text`, other than inside a longer word or a decimal number."""
    return re.search(_build_token_pattern(name), text) is not None


def mentions_subject(text: str, name: str, corpora: Iterable[str] = ()) -> bool:
    """Return whether `text` names the subject outside the paths of `corpora`.

    An ambiguous name counts only in quotes, in a path or clip name, or after the word `subject`.
    """
    if name not in text:
        return False
    for corpus in sorted(corpora, key=len, reverse=True):
        text = text.replace(corpus, "/")
    if not is_ambiguous_name(name):
        return contains_token(text, name)
    token = _build_token_pattern(name)
    if re.search(rf"""['"]{token}['"]|\bsubject\W+{token}|(?<![\w.=-]){token}[-_][^\W\d]""", text):
        return True
    return any(contains_token(path, name) for path in _PATH.findall(text) if not _is_source_file(path))


def command_mentions_subject(command: str, name: str) -> bool:
    """Return whether a command line names the subject. An ambiguous name counts only in a key that takes names."""
    if not is_ambiguous_name(name):
        return contains_token(command, name)
    return any(contains_token(value, name) for value in _list_name_values(command))


def list_command_names(command: str) -> set[str]:
    """Return the words that a command line gives to keys that take names."""
    values = " ".join(_list_name_values(command))
    phrases = [phrase.strip() for phrase in re.findall(r"\w[\w. -]*", values)]
    return {*phrases, *(word for phrase in phrases for word in phrase.split())}


def list_candidate_names(text: str) -> set[str]:
    """Return the quoted strings and path components of `text`, any of which may be a subject's name."""
    candidates = set(re.findall(r"'([^']+)'", text))
    for path in _PATH.findall(text):
        for separator in (r"[/\\.]", r"[/\\._]", r"[/\\._-]"):
            candidates.update(re.split(separator, path))
    return candidates - {""}


def _list_name_values(command: str) -> list[str]:
    """Return the rest of each option after a key that takes names."""
    matches = (re.search(r"\b(?:subject|sessions|recordings)\b(.*)", option) for option in command.split(" --"))
    return [match[1] for match in matches if match]


def _build_token_pattern(name: str) -> str:
    return rf"(?<![^\W_])(?<!\d\.){re.escape(name)}(?![^\W_])(?!\.\d)"


def _is_source_file(path: str) -> bool:
    return re.search(r"\.(py|so|dll|dylib|yaml|yml)\b", path) is not None
