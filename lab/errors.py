"""The exception for invalid user input, and suggestions for misspelt names."""

import difflib
from collections.abc import Iterable

MAX_LISTED_CHOICES = 20


class UserError(Exception):
    """Bad input. The message says what was wrong and where; the command line prints it and exits with 2."""


def format_suggestion(word: str, choices: Iterable[str]) -> str:
    """Return the end of an error about an unknown `word`: the closest of `choices`, or else a list of them."""
    names = sorted(choices)
    names_by_lowercase = {name.lower(): name for name in names}
    if matches := difflib.get_close_matches(word.lower(), names_by_lowercase, n=1):
        return f"did you mean '{names_by_lowercase[matches[0]]}'?"
    if not names:
        return "there are none to choose from"
    ellipsis = ", ..." if len(names) > MAX_LISTED_CHOICES else ""
    return f"choose from {', '.join(names[:MAX_LISTED_CHOICES])}{ellipsis}"
