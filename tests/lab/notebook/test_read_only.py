"""A notebook that cannot be written shows every run."""

import contextlib
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from filelock import FileLock

from lab import Notebook, UserError
from lab.notebook import reader, snapshot
from lab.notebook.layout import NotebookLayout
from lab.notebook.notes import set_baseline
from lab.notebook.writer import RunWriter
from tests.lab.notebook.studies import Study, read_files, write_study
from tests.lab.regression.nights import PROVENANCE, build_point_record

STUDY = Study("/data/clinic", {"anna": "voice-1", "bert": "voice-2"})
NOBODY_UID = 65534


@pytest.fixture
def public_layout():
    """A notebook that any user can reach, unlike one under `tmp_path`."""
    layout = NotebookLayout(Path(tempfile.mkdtemp()))
    layout.create_directories()
    yield layout
    shutil.rmtree(layout.root)


@contextlib.contextmanager
def deny_writes(layout):
    """Remove write permission. Root ignores permissions, so it also changes its user id."""
    paths = [layout.root, *layout.root.rglob("*")]
    is_root = os.geteuid() == 0
    for path in paths:
        path.chmod(0o555)
    if is_root:
        os.setresuid(NOBODY_UID, NOBODY_UID, 0)
    try:
        with pytest.raises(PermissionError):
            (layout.root / "probe").touch()
        yield
    finally:
        if is_root:
            os.setresuid(0, 0, 0)
        for path in paths:
            path.chmod(0o755)


@pytest.mark.skipif(not hasattr(os, "setresuid"), reason="needs setresuid")
@pytest.mark.parametrize("state", ["stale", "missing", "corrupt", "older layout"])
def test_read_only_notebook_shows_every_run(public_layout, monkeypatch, state):
    first = write_study(public_layout, STUDY)
    with monkeypatch.context() as patch:
        if state == "older layout":
            patch.setattr(snapshot, "SCHEMA_DIGEST", "older")
        with Notebook(public_layout.root) as notebook:
            assert notebook.runs() and notebook.summary()  # imports modules that another user may be unable to read
    if state in ("missing", "corrupt"):
        public_layout.database.unlink()
    if state == "corrupt":
        public_layout.database.write_bytes(b"not a database")
    second = write_study(public_layout, STUDY)
    set_baseline(public_layout, "good", second)
    with contextlib.closing(RunWriter(public_layout, "live")) as writer:
        writer.write_start(PROVENANCE, {}, [build_point_record((1, 1, 1))])
        before = read_files(public_layout)
        with deny_writes(public_layout), Notebook(public_layout.root) as notebook:
            statuses = {row["run"]: row["status"] for row in notebook.runs()}
            assert statuses == {first: "passed", second: "passed", "live": "running"}
            assert [row["n"] for row in notebook.summary("good")] == [2]
            for query in ("DELETE FROM runs", f"FROM read_text('{public_layout.marker}')"):
                with pytest.raises(UserError, match=r"read-only|Permission Error"):
                    notebook.sql(query)
        assert read_files(public_layout) == before


def test_reader_shows_every_run_while_another_publisher_is_stuck(local, monkeypatch):
    write_study(local, STUDY)
    snapshot.publish_database(local, timeout_s=0)
    write_study(local, STUDY)
    monkeypatch.setattr(reader, "PUBLISH_TIMEOUT_S", 0)
    with FileLock(local.get_lock_path("publish")), Notebook(local.root) as notebook:
        assert len(notebook.runs()) == 2
