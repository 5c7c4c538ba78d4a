"""Replacing sensitive settings with numbered placeholders, and removing the replaced values from messages."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from lab.report.sensitive_keys import is_secret_key, is_subject_filter
from lab.report.text_redaction import REDACTED, redact_device_error, redact_urls

MIN_SECRET_LENGTH = 3
"""Shorter text, such as a console's `send: r`, would match unrelated parts of a message."""
MIN_EMBEDDED_LENGTH = 6
"""From this length, a value is also replaced inside a longer word."""


class Placeholders:
    """Equal values get equal placeholders and different values different ones.

    Placeholders are numbered by first appearance, because a hash of a short name or password can be reversed.
    """

    def __init__(self) -> None:
        self._numbers: dict[str, dict[str, int]] = {"redacted": {}, "private": {}}
        self._secrets: set[str] = set()
        self.filter_values: set[str] = set()
        """The values of the subject filters that have been replaced."""

    def get_placeholder(self, kind: str, value: Any) -> str:
        """Return the placeholder of `value`. `kind` is `redacted` for a secret, or `private` for personal data."""
        numbers = self._numbers[kind]
        number = numbers.setdefault(json.dumps(value, sort_keys=True, default=str), len(numbers) + 1)
        return f"({kind} {number})"

    def redact_setting(self, key: str, value: Any, private: bool) -> Any:
        """Return a copy of the `value` of the dotted scenario `key`, which is empty for a whole scenario."""
        if value in (None, "", [], {}):
            return value
        if is_secret_key(key):
            self._secrets.update(_iterate_scalars(value))
            return self.get_placeholder("redacted", value)
        if private and is_subject_filter(key):
            self.filter_values.update(_iterate_scalars(value))
            return self.get_placeholder("private", value)
        prefix = f"{key}." if key else ""
        if isinstance(value, dict):
            return {name: self.redact_setting(f"{prefix}{name}", item, private) for name, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.redact_setting(f"{prefix}{index}", item, private) for index, item in enumerate(value)]
        return self._redact_url(value) if isinstance(value, str) else value

    def redact_message(self, text: str) -> str:
        """Return `text` without device output, or any secret that `redact_setting` has replaced so far."""
        secrets = [secret for secret in self._secrets if len(secret) >= MIN_SECRET_LENGTH]
        escaped = [form[1:-1] for secret in secrets for form in (repr(secret), json.dumps(secret))]
        return redact_device_error(replace_values(text, [*secrets, *escaped], REDACTED))

    def _redact_url(self, text: str) -> str:
        credentials = re.search(r"://(.*)@", text)
        if credentials:
            self._secrets.update([credentials[1], credentials[1].partition(":")[2]])
        redacted = redact_urls(text.replace(credentials[0], f"://{REDACTED}@") if credentials else text)
        if redacted == text:
            return text
        return redacted.replace(REDACTED, self.get_placeholder("redacted", text))


def replace_values(text: str, values: Iterable[str], replacement: str) -> str:
    """Return `text` with each of `values` replaced, the longest first, in any case."""
    folded = text.casefold()
    present = sorted({value for value in values if value and value.casefold() in folded}, key=len, reverse=True)
    if not present:
        return text
    patterns = [
        re.escape(value) if len(value) >= MIN_EMBEDDED_LENGTH else rf"(?<![^\W_]){re.escape(value)}(?![^\W_])"
        for value in present
    ]
    return re.sub("|".join(patterns), replacement, text, flags=re.IGNORECASE)


def _iterate_scalars(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        # The directory of a `flash` command is the scenario's, which every message about that file names.
        value = [item for name, item in value.items() if name != "folder"]
    if isinstance(value, list | tuple):
        for item in value:
            yield from _iterate_scalars(item)
    elif value is not None and not isinstance(value, bool):
        yield str(value).strip()
