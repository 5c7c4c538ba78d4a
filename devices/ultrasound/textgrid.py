"""Praat's TextGrids."""

import re
from pathlib import Path

from devices.ultrasound.capture import CaptureError
from devices.ultrasound.limits import translate_read_errors
from devices.ultrasound.text import read_text

_PHONE_TIER = re.compile(r"(?:.* - )?(?:phones?|phonemes?|segments?|phon|mau|tier_1)", re.IGNORECASE)
_VALUE = re.compile(r'"(?:[^"]|"")*+"|<exists>|(?<![^\s=])[-+]?\.?\d[\d.]*+(?:[eE][-+]?\d+)?(?!\S)')


def read_tier(path: Path, name: str | None) -> list[tuple[float, float, str]]:
    """Return the start, end and label of each interval on the tier `name` or, if it is None, on the phone tier."""
    from praatio.utilities.textgrid_io import parseTextgridStr

    # praatio's long-format parser drops minus signs and fails on exponents, so convert to the short format.
    values = _VALUE.findall(text := read_text(path))
    if re.search(r"^[ \t]*xm(?:in|ax) = -?\d+,\d", text, re.MULTILINE):
        raise CaptureError(f"{path} has decimal commas in its times; write points, as Praat does")
    if len(values) < 2 or not values[0].startswith('"ooTextFile') or values[1] != '"TextGrid"':
        raise CaptureError(f"{path} is not a TextGrid saved as a text file")
    if '"IntervalTier"' not in values:
        raise CaptureError(f"{path} has no interval tier")
    with translate_read_errors(path, "a TextGrid", ValueError, IndexError):
        tiers = parseTextgridStr("\n".join(['"ooTextFile short"', values[1], "", *values[2:], ""]), True)["tiers"]
        # praatio stops silently at a truncation, so check the declared counts. One that is too low is harmless.
        index = 6
        for tier in tiers:
            if (declared := int(values[index + 4])) > len(tier["entries"]):
                raise ValueError(f"tier {tier['name']!r} has {len(tier['entries'])} of its {declared} entries")
            index += 5 + len(tier["entries"]) * (3 if tier["class"] == "IntervalTier" else 2)
        if int(values[5]) > len(tiers):
            raise ValueError(f"it has {len(tiers)} of its {values[5]} tiers")
        tiers = [tier for tier in tiers if tier["class"] == "IntervalTier"]
        chosen = tiers[_select_tier(path, [tier["name"] for tier in tiers], name)]
        if not chosen["entries"]:
            raise CaptureError(f"{path} contains no labels: its tier {chosen['name']!r} is empty")
        return [(float(start), float(end), label) for start, end, label in chosen["entries"]]


def _select_tier(path: Path, names: list[str], requested: str | None) -> int:
    """Return the index of the tier with the `requested` name or 1-based number; by default, the only or phone tier."""
    if requested is None:
        matches = [index for index, name in enumerate(names) if len(names) == 1 or _PHONE_TIER.fullmatch(name)]
    else:
        matches = [index for index, name in enumerate(names) if name == requested]
        if not matches and requested.isdecimal() and 1 <= int(requested) <= len(names):
            matches = [int(requested) - 1]
    if len(matches) == 1:
        return matches[0]
    description = "of phones" if requested is None else f"called {requested!r}"
    listed = ", ".join(f"{index} {name!r}" for index, name in enumerate(names, 1))
    raise CaptureError(
        f"{path} has {'more than one' if matches else 'no'} interval tier {description}; "
        f"set 'tier' to the name or the number of one of these: {listed}"
    )
