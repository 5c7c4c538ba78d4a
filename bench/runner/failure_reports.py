"""A run that does not reach its verdict must not leave an earlier run's passing report in place."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from bench.runner.provenance import collect_provenance
from devices.errors import DeviceError
from lab.errors import UserError
from lab.notebook.erasure.start_redaction import redact_erased_names
from lab.notebook.journal import Record, generate_run_id
from lab.notebook.layout import NotebookLayout
from lab.notebook.tables import COLUMNS
from lab.notebook.writer import RunWriter
from lab.regression.result_sets import Tables
from lab.report.files import validate_report_path, write_report
from lab.report.text_redaction import redact_text

UNFINISHED = "the run has not finished. If it is no longer going on, it was killed"


@dataclass
class Attempt:
    run: str = field(default_factory=generate_run_id)
    scenarios: list[str] = field(default_factory=list)
    is_gated: bool = False
    """Whether it has reports or a reference. A typing error in any other run is not recorded."""


@contextlib.contextmanager
def report_failures(attempt: Attempt, reports: Sequence[Path], notebook: NotebookLayout | None) -> Iterator[None]:
    """Make `reports` fail until the block replaces them. If it raises, give the reason there and in `notebook`."""
    try:
        write_failure_reports(reports, attempt.run, "interrupted", UNFINISHED)
        yield
    except KeyboardInterrupt:
        write_failure_reports(reports, attempt.run, "interrupted", "the run was interrupted")
        raise
    except Exception as error:
        reason = _describe_error(error)
        write_failure_reports(reports, attempt.run, "error", reason)
        if notebook and (attempt.is_gated or not isinstance(error, UserError)):
            _record_attempt(notebook, attempt, reason)
        raise


def write_failure_reports(reports: Sequence[Path], run: str, status: str, reason: str) -> None:
    """Replace each report that speechrig may write. One that cannot be written, as on a full disk, is deleted."""
    tables: Tables = {name: [] for name in COLUMNS}
    tables["runs"].append({"run": run, "status": status, "error": reason})
    for path in reports:
        try:
            validate_report_path(path)
        except UserError:
            continue
        try:
            write_report(path, tables, None)
        except OSError:
            with contextlib.suppress(OSError):
                path.unlink(missing_ok=True)


def _describe_error(error: Exception) -> str:
    """Return the reason without secrets or subjects' names, since the notebook could never erase them from it."""
    return redact_text(str(error) if isinstance(error, UserError | DeviceError | OSError) else repr(error))


def _record_attempt(notebook: NotebookLayout, attempt: Attempt, reason: str) -> None:
    """Add a run without points to an existing notebook, unless the attempt got as far as a journal of its own."""
    with contextlib.suppress(UserError, OSError):
        notebook.check_format()
        if notebook.get_journal_path(attempt.run).exists():
            return
        with contextlib.closing(RunWriter(notebook, attempt.run)) as writer:
            # The command may hold names and passwords, and without points nothing says where.
            start: Record = {"kind": "start", "provenance": collect_provenance([]) | {"command": ""}, "points": []}
            start, end = redact_erased_names(notebook, [start, {"kind": "end", "error": reason}])
            writer.write_start(start["provenance"], {"scenarios": attempt.scenarios}, [])
            writer.write_abort(end["error"])
