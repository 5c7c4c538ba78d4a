"""Detecting byte-identical files in a corpus."""

import filecmp
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from lab.errors import UserError

PROBE_BYTES = 65536
MAX_REPORTED_PAIRS = 3


def reject_duplicate_files(paths: Iterable[Path]) -> None:
    """Raise UserError if two of `paths` are identical, since an algorithm could be tested on its training data.

    Only files of equal size are opened.
    """
    by_size: defaultdict[int, list[Path]] = defaultdict(list)
    for path in filter(Path.is_file, paths):
        by_size[path.stat().st_size].append(path)
    by_probe: defaultdict[tuple[int, int], list[Path]] = defaultdict(list)
    pairs = []
    for size, path in ((size, path) for size, group in by_size.items() if len(group) > 1 for path in group):
        with path.open("rb") as file:
            file.seek(size // 2)
            candidates = by_probe[size, hash(file.read(PROBE_BYTES))]
        if original := next((other for other in candidates if filecmp.cmp(other, path, shallow=False)), None):
            pairs.append(f"{path} is a copy of {original}")
        else:
            candidates.append(path)
    if pairs:
        listing = "; ".join(pairs[:MAX_REPORTED_PAIRS])
        if len(pairs) > MAX_REPORTED_PAIRS:
            listing += f", and there are {len(pairs) - MAX_REPORTED_PAIRS} more"
        raise UserError(f"{listing}. Exclude the copies, or a test file may also be in the training set")
