"""Read-only access to a notebook's tables and files."""

import contextlib
import json
import logging
import os
import threading
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import duckdb

from lab.errors import UserError, format_suggestion
from lab.notebook import snapshot
from lab.notebook.journal import is_live, read_records
from lab.notebook.layout import NotebookLayout, get_default_directory
from lab.notebook.notes import TARGET_KEYS, read_notes
from lab.notebook.notes_file import load_notes_file
from lab.notebook.tables import COLUMNS, Row, build_tables

log = logging.getLogger("speechrig")

PUBLISH_TIMEOUT_S = 60  # for another process to finish publishing
GROUPING_COLUMNS = ("subject", "trial", "unit")
# Without external access, DuckDB still lets a query write to the paths of an attached database and its log.
# Stored times are UTC with no zone, so they compare correctly with now() only in that zone.
SANDBOX_SETTINGS = """SET TimeZone = 'UTC'; SET enable_external_access = false;
    SET disabled_filesystems = 'LocalFileSystem'; SET lock_configuration = true"""
WRITING_STATEMENTS = ("INSERT", "UPDATE", "DELETE", "MERGE_INTO", "DROP", "ALTER")


class Reader:
    """A snapshot of a notebook, taken when it was opened or last refreshed. It neither blocks nor changes a run.

    With `live=False` it opens faster, but a run in progress may be out of date or absent. With `publish=False`, a
    stale `lab.duckdb` is left unchanged and the tables are built in memory.
    """

    def __init__(
        self, directory: str | os.PathLike[str] | None = None, live: bool = True, publish: bool = True
    ) -> None:
        self._live = live
        self._publish = publish
        self._is_in_memory = False
        self.layout = NotebookLayout(get_default_directory() if directory is None else Path(directory))
        self.refresh()
        if damage := load_notes_file(self.layout).damage:
            log.warning(damage)

    @cached_property
    def _connection(self) -> duckdb.DuckDBPyConnection:
        self.layout.check_format()
        try:
            connection = snapshot.attach_if_current(self.layout, self._live) or self._publish_and_attach()
            self._is_in_memory = connection is None
            connection = connection or snapshot.build_in_memory(self.layout)
        except (OSError, duckdb.Error) as error:
            raise UserError(f"cannot open {self.layout.database}: {error}") from None
        return connection.execute(SANDBOX_SETTINGS)

    def _publish_and_attach(self) -> duckdb.DuckDBPyConnection | None:
        """Return None if `lab.duckdb` cannot be updated: no write permission, a full disk or a lock timeout."""
        if self._publish and os.access(self.layout.root, os.W_OK):
            with contextlib.suppress(OSError, duckdb.Error):
                snapshot.publish_database(self.layout, PUBLISH_TIMEOUT_S)
                return snapshot.attach_database(self.layout.database, read_only=True)
        return None

    def refresh(self) -> None:
        """Take a new snapshot."""
        self.close()
        self._connection  # noqa: B018

    def close(self) -> None:
        """Close the database connection. A later query reopens it."""
        if connection := vars(self).pop("_connection", None):
            connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def execute_query(
        self, query: str, parameters: Sequence[Any] = (), max_rows: int | None = None, timeout_s: float | None = None
    ) -> tuple[list[str], list[tuple[Any, ...]]]:
        """Return the column names and up to `max_rows` rows of `query`, which can neither write nor access files."""
        timer = threading.Timer(timeout_s or 0, self._connection.interrupt)
        if timeout_s:
            timer.start()
        try:
            statements = self._connection.extract_statements(query)
            if not statements:
                raise UserError(f"the query is empty; the tables are {', '.join(COLUMNS)}")
            if self._is_in_memory and any(statement.type.name in WRITING_STATEMENTS for statement in statements):
                raise UserError("the notebook's tables are read-only")
            result = self._connection.execute(query, list(parameters))
            names = [column[0] for column in result.description]
            unique_names = [
                f"{name}_{names[:index].count(name)}" if name in names[:index] else name
                for index, name in enumerate(names)
            ]
            return unique_names, result.fetchall() if max_rows is None else result.fetchmany(max_rows)
        except duckdb.InterruptException:
            raise UserError(f"the query was stopped after {timeout_s} s") from None
        except duckdb.Error as error:
            raise UserError(str(error)) from None
        finally:
            timer.cancel()

    def sql(self, query: str, parameters: Sequence[Any] = ()) -> list[Row]:
        """Return the rows of a read-only `query` as dictionaries."""
        names, rows = self.execute_query(query, parameters)
        return [dict(zip(names, row, strict=True)) for row in rows]

    def runs(self) -> list[Row]:
        """Return the rows of `runs`, newest first."""
        return self.sql("FROM runs ORDER BY started DESC NULLS LAST")

    def resolve_run(self, run: str) -> str:
        """Return the run id for an id, a baseline name, a unique prefix or `latest`."""
        if self.sql("SELECT 1 FROM runs WHERE run = ?", [run]):
            return run
        baselines = self.get_baselines()
        is_baseline = run in baselines
        run = baselines.get(run, run)
        if run == "latest":
            rows = self.sql("SELECT run FROM runs ORDER BY started DESC NULLS LAST LIMIT 1")
        else:
            rows = self.sql("SELECT run FROM runs WHERE starts_with(run, ?)", [run])
        matches = [str(row["run"]) for row in rows]
        if is_baseline or not matches:
            read_notes(self.layout)  # raises if a damaged line may define or move the baseline
        if not matches or not run:
            raise UserError(f"there is no run '{run}' in {self.layout.root}; 'speechrig runs' lists them")
        if len(matches) > 1:
            raise UserError(f"'{run}' could be any of the runs {', '.join(sorted(matches)[:20])}; give more characters")
        return matches[0]

    def get_baselines(self) -> dict[str, str]:
        """Return the run id of each baseline name."""
        return {row["name"]: row["run"] for row in self.sql("FROM baselines ORDER BY name")}

    def read_tables(self, run: str, with_summary: bool = True) -> dict[str, list[Row]]:
        """Return one run's rows of every table. They come from its journal, so the notebook's size costs no time."""
        run = self.resolve_run(run)
        tables = build_tables(run, read_records(self.layout, run)[0], is_live(self.layout, run), with_summary=False)
        return tables | {"summary": self.get_rows("summary", run)} if with_summary else tables

    def notes(self, search: str = "", history: bool = False, **filters: str | None) -> list[Row]:
        """Return the notes whose columns equal `filters`, newest first. `history` includes earlier versions.

        Every word of `search` must occur in the note's text, tags, author or target.
        """
        words = [word.lstrip("#") for word in search.casefold().split()]

        def is_match(row: Row) -> bool:
            text = " ".join([*row["tags"], *(row[key] or "" for key in ("text", "author", *TARGET_KEYS))]).casefold()
            has_words = all(word in text for word in words)
            return has_words and all(value in (None, row[key]) for key, value in filters.items())

        return list(filter(is_match, self.sql("FROM notes WHERE current OR ? ORDER BY written DESC", [history])))

    def get_rows(self, table: str, run: str) -> list[Row]:
        """Return one run's rows of `table`, in the order of its scenarios, points and algorithms."""
        if table not in COLUMNS:
            raise UserError(f"there is no table '{table}'; {format_suggestion(table, COLUMNS)}")
        return self.sql(f"FROM {table} WHERE run = ? ORDER BY rowid", [self.resolve_run(run)])

    def summary(self, run: str = "latest", by: str | None = None) -> list[Row]:
        """Return the pooled value and interval of each metric, with `by` for each subject, trial, unit or field."""
        if by is None:
            return self.get_rows("summary", run)
        from lab.analysis.intervals import compute_estimate

        scores = self.get_rows("scores", run)
        score_fields = [json.loads(score["fields"] or "null") or {} for score in scores]
        valid_keys = {*GROUPING_COLUMNS, *(name for fields in score_fields for name in fields)}
        if by not in valid_keys:
            raise UserError(f"cannot group the scores by '{by}'; {format_suggestion(by, valid_keys)}")
        metrics = {(row["scenario"], row["metric"]): row for row in self.get_rows("metrics", run)}
        labels = {(row["scenario"], row["point"]): row["label"] for row in self.get_rows("points", run)}
        groups = defaultdict(list)
        for score, fields in zip(scores, score_fields, strict=True):
            if (value := score[by] if by in GROUPING_COLUMNS else fields.get(by)) is not None:
                label = labels[score["scenario"], score["point"]]
                location = score["run"], score["scenario"], label, score["algorithm"]
                groups[*location, value, score["metric"], score["oracle"], score["synthetic"]].append(score)
        columns = ("run", "scenario", "point", "algorithm", by, "metric", "oracle", "synthetic")
        return [
            dict(zip(columns, key, strict=True))
            | compute_estimate(group, metrics[group[0]["scenario"], group[0]["metric"]]).to_record()
            for key, group in groups.items()
        ]

    def get_artefact_path(self, artefact: Row) -> Path:
        """Return the path of the file of a row of `artefacts`."""
        return self.layout.get_artefact_path(artefact["file"])
