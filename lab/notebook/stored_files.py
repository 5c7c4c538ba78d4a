"""Which files the journals refer to, and deleting those that none does."""

import re
import shutil
from collections.abc import Iterable

from lab.notebook.journal import Record
from lab.notebook.layout import NotebookLayout

_CONTENT_DIGEST = "[0-9a-f]{64}"


def list_files(records: Iterable[Record]) -> set[str]:
    return {artefact["file"] for record in records for artefact in record.get("artefacts", ()) if artefact["file"]}


def scan_file_digests(layout: NotebookLayout, runs: Iterable[str]) -> set[str]:
    """Return the stems of the files that `runs` refer to, including those in damaged lines."""
    reference = re.compile(f'"file": ?"({_CONTENT_DIGEST})'.encode())
    return {digest.decode() for run in runs for digest in reference.findall(layout.get_journal_path(run).read_bytes())}


def delete_orphan_files(layout: NotebookLayout) -> None:
    """Delete unreferenced artefacts, and the drafts and working files of killed processes.

    The caller holds `lock_notes`, and no run is live.
    """
    referenced = scan_file_digests(layout, layout.list_runs())
    for path in [*layout.root.glob("artefacts/*/*"), *layout.root.glob("held/*/*/*")]:
        if match := re.match(rf"(\.?)({_CONTENT_DIGEST})", path.name):
            is_draft = bool(match[1])
            if is_draft or match[2] not in referenced:
                path.unlink()
    for draft in layout.journals.glob(".*.jsonl.*"):
        draft.unlink()
    shutil.rmtree(layout.scratch, ignore_errors=True)
