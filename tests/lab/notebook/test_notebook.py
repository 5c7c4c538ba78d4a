import contextlib
import json
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from filelock import FileLock

from bench.runner.execution import try_publish
from lab import Notebook, UserError
from lab.notebook import artefacts, snapshot
from lab.notebook.journal import read_records
from lab.notebook.layout import NotebookLayout
from lab.notebook.records import Metric, Result, Score
from lab.notebook.tables import COLUMNS, build_tables
from lab.notebook.writer import RunWriter

POINT = {
    "scenario": "it's 名",
    "values": {"noise.snr": 3},
    "label": "",
    "path_kind": "simulated",
    "synthetic": False,
    "trials": 2,
    "algorithms": [{"name": "a", "oracle": False}],
    "metrics": [Metric("m", "", "higher", 1).to_record()],
}


@pytest.fixture
def layout(tmp_path):
    layout = NotebookLayout(tmp_path / "it's a [notebook] *")
    layout.create_directories()
    return layout


def write_run(layout, run, values=(1.0, 3.0)):
    with contextlib.closing(RunWriter(layout, run)) as writer:
        writer.write_start({}, {}, [POINT])
        for index, value in enumerate(values):
            writer.write_result(0, f"t{index}", Result("a", "ok", scores=[Score("m", value, f"t{index}")]))
        writer.write_end("passed", [])


def query_rows(layout, query):
    with Notebook(layout.root) as notebook:
        return notebook.execute_query(query)[1]


def test_the_published_file_is_read_only_and_follows_the_journals(layout):
    write_run(layout, "one")
    with Notebook(layout.root) as old_snapshot:
        write_run(layout, "two")
        assert query_rows(layout, "SELECT run, value FROM summary ORDER BY run") == [("one", 2), ("two", 2)]
        assert len(old_snapshot.runs()) == 1
        old_snapshot.refresh()
        assert (old_snapshot.resolve_run("latest"), old_snapshot.resolve_run("o")) == ("two", "one")
    assert not layout.database.stat().st_mode & (stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH)
    layout.get_journal_path("one").unlink()
    assert query_rows(layout, "SELECT DISTINCT run, scenario, point ->> 'noise.snr' FROM scores") == [
        ("two", "it's 名", "3")
    ]


@pytest.mark.parametrize("content", [None, b"", b"not a database" * 1000])
def test_missing_or_corrupt_database_is_rebuilt(layout, content):
    write_run(layout, "one")
    before = query_rows(layout, "FROM summary")
    layout.database.unlink()
    if content is not None:
        layout.database.write_bytes(content)
    assert query_rows(layout, "FROM summary") == before != []


def test_a_score_that_is_not_a_number_counts_as_failed(layout):
    write_run(layout, "one", [5.0, float("nan"), float("inf")])
    assert query_rows(layout, "SELECT n, value, failed FROM summary") == [(1, 5, 2)]


def test_damaged_journal_is_marked_and_affects_no_other_run(layout):
    for run in ("one", "two", "three"):
        write_run(layout, run)
    lines = layout.get_journal_path("one").read_bytes().split(b"\n")
    layout.get_journal_path("one").write_bytes(b"\n".join([lines[0], b"\0\0\xff", *lines[2:]]))
    layout.get_journal_path("two").write_bytes(b"\n".join([b"?", *lines[1:]]))
    rows = query_rows(layout, "SELECT run, status, done FROM runs ORDER BY run")
    assert rows == [("one", "damaged", 1), ("three", "passed", 2), ("two", "damaged", None)]


def test_newer_format_is_rejected_and_left_unchanged(layout):
    layout.marker.write_text(json.dumps({"format": 99}))
    before = sorted(layout.root.rglob("*"))
    for attempt in (layout.create_directories, lambda: Notebook(layout.root)):
        with pytest.raises(UserError, match="format 99; upgrade"):
            attempt()
    assert sorted(layout.root.rglob("*")) == before


def test_held_publish_lock_does_not_block_a_run(layout):
    with FileLock(layout.get_lock_path("publish")):
        write_run(layout, "one")
        try_publish(layout, 0)
    assert query_rows(layout, "SELECT status FROM runs") == [("passed",)]


def test_threads_write_and_read_concurrently(layout):
    def write_and_query(index):
        write_run(layout, f"run{index}")
        return query_rows(layout, f"SELECT status FROM runs WHERE run = 'run{index}'")

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(write_and_query, range(12))) == [[("passed",)]] * 12


def test_a_query_cannot_write_even_beside_the_database(layout):
    write_run(layout, "one")
    log = f"{layout.database}.wal".replace("'", "''")
    for query in (f"COPY runs TO '{log}'", f"WITH x AS (COPY runs TO '{log}') SELECT 1", "DELETE FROM runs"):
        with pytest.raises(UserError, match=r"Permission Error|read-only"):
            query_rows(layout, query)
    assert sorted(path.name for path in layout.root.glob("lab*")) == ["lab.duckdb"]


def test_times_compare_with_now_in_any_time_zone(workspace, monkeypatch):
    NotebookLayout(workspace.notebook).create_directories()
    write_run(NotebookLayout(workspace.notebook), "one")
    monkeypatch.setenv("TZ", "Asia/Shanghai")
    assert "one" in workspace.run_command("sql", "SELECT run FROM runs WHERE started > now() - INTERVAL 1 HOUR").stdout


def test_an_open_file_is_moved_aside_where_it_cannot_be_replaced(layout, monkeypatch):
    write_run(layout, "one")
    replace = Path.replace

    def replace_as_on_windows(source, target):
        if target.exists():
            raise PermissionError
        return replace(source, target)

    with Notebook(layout.root) as old_snapshot:
        write_run(layout, "two")
        monkeypatch.setattr(Path, "replace", replace_as_on_windows)
        assert (len(query_rows(layout, "FROM runs")), len(old_snapshot.runs())) == (2, 1)
    assert not list(layout.root.glob("lab-draft*"))


def test_invalid_values_and_records_leave_the_notebook_readable(layout):
    swept = POINT | {"values": {}, "metrics": [Metric("other", "", "higher", 1).to_record()]}
    with contextlib.closing(RunWriter(layout, "odd")) as writer:
        writer.write_start({"command": "caf\udce9"}, {}, [POINT, swept])
        writer.write_trial(1, "t", {"rt60": float("nan"), "snr": 3}, [])
        writer.write_result(1, "t", Result("a", "ok", scores=[Score("other", 1, "t", weight=float("inf"))]))
    write_run(layout, "edited")
    with layout.get_journal_path("edited").open("a") as journal:
        journal.write('{"kind": "result", "point": 7}\n')
    assert query_rows(layout, "SELECT status, command FROM runs ORDER BY run") == [
        ("damaged", None),
        ("interrupted", "caf?"),
    ]
    query = "SELECT conditions, metric, failed FROM trials JOIN summary USING (run) JOIN metrics USING (metric)"
    assert query_rows(layout, query) == [('{"snr":3}', "other", 1)]


def test_prebuilt_tables_equal_tables_built_from_the_journal(layout):
    write_run(layout, "one")
    assert query_rows(layout, "SELECT run FROM runs") == [("one",)]
    with contextlib.closing(RunWriter(layout, "two")) as writer:
        writer.write_start({}, {}, [POINT])
        writer.write_result(0, "t", Result("a", "ok", scores=[Score("m", 1, "t")]))
        with Notebook(layout.root, live=False) as notebook:
            assert len(notebook.runs()) == 1
        tables = build_tables("two", read_records(layout, "two")[0])
        writer.write_end("failed", [{"point": 0, "metric": "m", "passed": False}], tables)
        snapshot.publish_database(layout, 0, prebuilt_tables=tables)
    inode = layout.database.stat().st_ino
    prebuilt_rows = [query_rows(layout, f"FROM {table}") for table in COLUMNS]
    assert layout.database.stat().st_ino == inode
    layout.database.unlink()
    assert prebuilt_rows == [query_rows(layout, f"FROM {table}") for table in COLUMNS]


def test_records_keep_the_keys_of_the_journal_format(layout):
    metric = Metric("m", "", "higher", 1, minimum=0, maximum=2)
    with contextlib.closing(RunWriter(layout, "one")) as writer:
        writer.write_start({}, {}, [POINT | {"metrics": [metric.to_record()]}])
        scores = [Score("m", 1, "t", talker=2)]
        writer.write_result(0, "t", Result("a", "ok", scores=scores, artefacts=[artefacts.build_text("log", "")]))
    result = read_records(layout, "one")[0][1]
    assert " ".join(result) == (
        "kind at point trial algorithm status error seconds scores artefacts device firmware key context "
        "output_digest loaded_files"
    )
    assert " ".join(result["scores"][0]) == "metric value unit subject weight truth covariate fields item talker"
    assert " ".join(result["artefacts"][0]) == "kind name data subjects always file"
    query = "SELECT least, most, version, talker FROM metrics JOIN scores USING (metric)"
    assert query_rows(layout, query) == [(0, 2, 1, 2)]
