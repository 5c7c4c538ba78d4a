import shutil
from xml.etree import ElementTree

import numpy as np
import pytest

from lab import Notebook, UserError
from lab.notebook.layout import NotebookLayout
from lab.notebook.tables import COLUMNS
from lab.report.files import validate_report_path, write_report
from tests.lab.regression.nights import write_night
from tests.workspace import ROOT

RELEASE_REPORTS = ROOT / "tests" / "fixtures" / "release_reports"
SUFFIXES = ["html", "md", "xml"]


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    directory = tmp_path_factory.mktemp("notebook")
    run = write_night(NotebookLayout(directory), np.ones((1, 2, 1)))
    with Notebook(directory) as notebook:
        return notebook.read_tables(run)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("NOTES.md", "# Notes\n"),
        ("NOTES.md", "## Run 3: the fan was on\n"),
        ("index.html", '<!doctype html>\n<html lang="en"><head><title>Run club</title></head></html>\n'),
        ("pytest.xml", '<?xml version="1.0" encoding="utf-8"?><testsuites name="pytest tests"/>'),
    ],
)
def test_users_file_is_not_overwritten(tmp_path, tables, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(UserError, match="is not a speechrig report"):
        write_report(tmp_path / name, tables, None)
    assert (tmp_path / name).read_text() == text


@pytest.mark.parametrize("template", ["My notes\n\n{}", "{}\nMy notes\n"])
def test_markdown_report_with_added_notes_is_not_overwritten(tmp_path, tables, template):
    write_report(tmp_path / "new.md", tables, None)
    for report in (tmp_path / "new.md", RELEASE_REPORTS / "report.md"):
        (tmp_path / "notes.md").write_text(template.format(report.read_text(encoding="utf-8")), encoding="utf-8")
        with pytest.raises(UserError, match="is not a speechrig report"):
            validate_report_path(tmp_path / "notes.md")


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_reports_of_the_release_and_of_this_version_are_replaced(tmp_path, tables, suffix, newline):
    path = tmp_path / f"report.{suffix}"
    path.write_bytes((RELEASE_REPORTS / path.name).read_bytes().replace(b"\n", newline))
    for _ in range(2):
        write_report(path, tables, None)
        assert tables["runs"][0]["run"] in path.read_text(encoding="utf-8")


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_report_of_a_run_that_never_started_is_redacted_and_replaceable(tmp_path, tables, suffix):
    error = "device 'remote': the flash command exited with 1: bad password hunter2"
    attempt = {name: [] for name in COLUMNS} | {"runs": [{"run": "attempt", "status": "error", "error": error}]}
    path = tmp_path / f"report.{suffix}"
    write_report(path, attempt, None)
    text = path.read_text(encoding="utf-8")
    assert "hunter2" not in text
    assert ElementTree.fromstring(text).tag == "testsuites" if suffix == "xml" else "exited with 1" in text
    write_report(path, tables, None)
    assert "attempt" not in path.read_text(encoding="utf-8")


def test_failed_write_leaves_the_previous_report_whole(tmp_path, tables, monkeypatch):
    def fail_fsync(descriptor):
        raise OSError("No space left on device")

    path = tmp_path / "report.md"
    shutil.copy(RELEASE_REPORTS / path.name, path)
    monkeypatch.setattr("os.fsync", fail_fsync)
    with pytest.raises(OSError, match="No space"):
        write_report(path, tables, None)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == (RELEASE_REPORTS / path.name).read_bytes()


def test_empty_file_is_replaced_through_its_symlink_and_keeps_its_mode(tmp_path, tables):
    target, link = tmp_path / "target", tmp_path / "link.md"
    target.touch(mode=0o600)
    link.symlink_to(target)
    write_report(link, tables, None)
    assert link.is_symlink()
    assert target.read_text(encoding="utf-8").startswith("## Run ")
    assert target.stat().st_mode & 0o777 == 0o600


def test_run_rejects_a_users_file_before_any_work(workspace):
    notes = workspace.write("NOTES.md", "# Notes\n")
    result = workspace.run_command("run", "small.yaml", "--report", "NOTES.md")
    assert (result.returncode, notes.read_text()) == (2, "# Notes\n")
    assert workspace.count_journalled_results() == 0


def test_junit_case_name_includes_the_reference_of_a_relative_limit(tmp_path, tables):
    limit = tables["summary"][0] | {"passed": True, "message": None}
    write_report(tmp_path / "report.xml", tables | {"limits": [limit, limit | {"relative_to": "mixture"}]}, None)
    names = {case.get("name") for case in ElementTree.parse(tmp_path / "report.xml").iter("testcase")}
    assert {"a0 m0 is within its limit", "a0 m0 relative to mixture is within its limit"} <= names
