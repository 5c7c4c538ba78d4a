"""Recognising the reports that speechrig wrote, which are the only files that a report may replace."""

import re
from pathlib import Path

SIGNATURE = "<!-- speechrig report -->"
"""The last line of a report. It is a comment in HTML, Markdown and XML."""
HEADER_LENGTH = 1024  # characters

_HEADERS = {
    ".html": re.compile(
        r'<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        r"<meta http-equiv='Content-Security-Policy' [^>]*><title>Run "
    ),
    ".md": re.compile(r"## Run "),
    ".xml": re.compile(r'<\?xml [^>]*>\s*<testsuites [^>]*name="speechrig[ "]'),
}
# Version 0.1 wrote no signature. Its Markdown starts with the headline, and ends with the table of scores.
_UNSIGNED_MARKDOWN = re.compile(
    r"## Run \S+: \w+, \d+ of \d+ results\.(?s:.*)\n### Scores\n\n\| where \| algorithm \|.*\n(?:\|.*\n)+"
)


def is_report(path: Path, suffix: str) -> bool:
    """Return whether `path` is a report in the format `suffix`. Markdown with text added at either end is not."""
    with path.open(encoding="utf-8", errors="replace") as file:
        header = file.read(HEADER_LENGTH)
        if not _HEADERS[suffix].match(header):
            return False
        if suffix != ".md":
            return True
        text = (header + file.read()).rstrip()
    return text.endswith(SIGNATURE) or bool(_UNSIGNED_MARKDOWN.fullmatch(text + "\n"))
