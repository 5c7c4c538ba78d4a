"""Which scenario keys may hold a secret or the name of a subject."""

import re
from collections.abc import Sequence

DEVICE_ROOTS = ("devices", "nodes")
CODE_ROOTS = ("algorithms", "frontend", "metrics", "task")
CORPUS_ROOTS = ("subjects", "test_subjects", "interferers")
DEVICE_TEXT_KEYS = frozenset({"flash", "send", "reset", "start", "stop"})
"""Commands and text for a board. Any part may be a password, so the whole value is a secret."""

_SECRET_FRAGMENT = re.compile(r"passw|passphrase|passcode|secret|credential|(api|access|auth|private)(key|token)")
_SECRET_LAST_WORDS = ("auth", "authorization", "bearer", "cookie", "key", "licence", "license", "psk", "pwd", "token")
_SECRET_WHOLE_NAMES = ("pass", "pin")  # but not `low_pass` or `mic_pin`


def is_secret_name(name: str) -> bool:
    """Return whether a setting called `name`, such as `api_key` or `accessToken`, conventionally holds a secret."""
    words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower())
    has_secret_ending = bool(words) and words[-1] in _SECRET_LAST_WORDS
    return has_secret_ending or name.lower() in _SECRET_WHOLE_NAMES or bool(_SECRET_FRAGMENT.search(name.lower()))


def is_secret_key(key: str) -> bool:
    """Return whether the dotted scenario `key` is, or is inside, a setting that may hold a secret."""
    root, *parts = _split_key(key)
    if root in DEVICE_ROOTS:
        return not DEVICE_TEXT_KEYS.isdisjoint(parts[1:])
    if root in ("algorithms", "metrics"):
        parts = parts[1:]  # the first is the entry's name or index
    # Any part of a `build` command may be a password, as with `flash`.
    return root in CODE_ROOTS and any(part == "build" or is_secret_name(part) for part in parts)


def is_subject_filter(key: str) -> bool:
    """Return whether the dotted scenario `key` is, or is inside, the `only` or `exclude` of a corpus."""
    parts = _split_key(key)
    return parts[0] in CORPUS_ROOTS and parts[1:2] in (["only"], ["exclude"])


def may_contain_sensitive_key(key: str) -> bool:
    """Return whether a mapping assigned to the dotted `key` can set a secret or a subject filter."""
    return key.split(".")[0] in (*DEVICE_ROOTS, *CODE_ROOTS, *CORPUS_ROOTS, "sweep", "limits")


def _split_key(key: str) -> Sequence[str]:
    """Split at dots. Inside `sweep` and a limit's `where`, keys start again from the top of the scenario."""
    parts = key.split(".")
    if parts[0] == "limits" and parts[2:3] == ["where"]:
        return parts[3:] or [""]
    if parts[0] == "sweep":
        roots = (*DEVICE_ROOTS, *CODE_ROOTS, *CORPUS_ROOTS)
        return next((parts[index:] for index, part in enumerate(parts) if part in roots), parts)
    return parts
