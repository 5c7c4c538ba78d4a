"""Reading a list of prompts, and finding the takes that are not yet recorded."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from devices.ultrasound.capture import CaptureError
from devices.ultrasound.text import read_text
from lab.errors import UserError


def read_prompts(path: Path) -> list[tuple[str, str]]:
    """Return (label, prompt) for each line `label<TAB>prompt`. A line without a tab is both."""
    try:
        lines = [line.strip().partition("\t") for line in read_text(path).split("\n") if line.strip()]
    except CaptureError as error:
        raise UserError(str(error)) from None
    if not lines:
        raise UserError(f"{path} holds no prompts")
    return [(label.strip(), prompt.strip() or label) for label, _, prompt in lines]


def iterate_pending_takes(
    script: list[tuple[str, str]], recorded: set[tuple[str, str]]
) -> Iterator[tuple[str, str, int]]:
    """Yield (label, prompt, take number) for each entry of `script` that is not in `recorded`.

    Each occurrence of a label in `script` is a separate take.
    """
    counts: Counter[str] = Counter()
    for label, prompt in script:
        counts[label] += 1
        if (label, str(counts[label])) not in recorded:
            yield label, prompt, counts[label]
