"""Writing a run's reports."""

import os
import stat
from pathlib import Path

from lab.errors import UserError
from lab.notebook.layout import write_atomically
from lab.regression.comparison import Comparison
from lab.regression.result_sets import Tables
from lab.report.junit import render_junit
from lab.report.markdown import render_markdown
from lab.report.page import render_html
from lab.report.redaction import redact_results
from lab.report.signature import SIGNATURE, is_report

RENDERERS = {".html": render_html, ".md": render_markdown, ".xml": render_junit}


def validate_report_path(path: Path) -> None:
    """Raise UserError unless a report can be written to `path` without replacing anything but an earlier report."""
    suffix = path.suffix.lower()
    if suffix not in RENDERERS:
        raise UserError(f"{path} should end in .html, .md or .xml (JUnit)")
    target = Path(os.path.realpath(path))
    directory = next(parent for parent in target.parents if os.path.exists(parent))  # noqa: PTH110
    if not directory.is_dir() or not os.access(directory, os.W_OK | os.X_OK):
        raise UserError(f"cannot write a report to {path}: {directory} is not a writable directory")
    if not target.exists():
        return
    if not target.is_file() or not os.access(target, os.R_OK | os.W_OK):
        raise UserError(f"cannot write a report to {path}: it is not a readable and writable file")
    if target.stat().st_size and not is_report(target, suffix):
        raise UserError(f"{path} exists and is not a speechrig report; name another file, or delete this one")


def write_report(path: Path, tables: Tables, comparison: Comparison | None) -> None:
    """Write the redacted report atomically, in the format that the suffix of `path` names."""
    validate_report_path(path)  # again, because the file may have appeared during the run
    text = RENDERERS[path.suffix.lower()](*redact_results(tables, comparison))
    target = Path(os.path.realpath(path))
    target.parent.mkdir(parents=True, exist_ok=True)
    previous_mode = stat.S_IMODE(target.stat().st_mode) if target.exists() else None
    write_atomically(target, f"{text}\n{SIGNATURE}\n".encode(errors="replace"))
    if previous_mode is not None:
        target.chmod(previous_mode)
