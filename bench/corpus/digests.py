"""Content digests, which identify recordings whatever their names and locations."""

import hashlib
from functools import lru_cache
from pathlib import Path

DIGEST_CHARACTERS = 20


def compute_digest(*parts: object) -> str:
    """Return the digest of `parts`: text, numbers, and lists, tuples or dicts of those."""
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:DIGEST_CHARACTERS]


def compute_file_digest(path: Path) -> str:
    """Return the digest of a file's bytes, or of the files below a directory. Raises OSError."""
    if path.is_dir():
        return compute_digest(*(compute_file_digest(file) for file in sorted(path.rglob("*")) if file.is_file()))
    status = path.stat()
    return _hash_file(path, (status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino))


@lru_cache(maxsize=1 << 18)
def _hash_file(path: Path, signature: tuple[int, ...]) -> str:
    """`signature` includes `st_ctime_ns`, so an edit that restores `st_mtime` still invalidates the cache."""
    with path.open("rb", buffering=0) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:DIGEST_CHARACTERS]
