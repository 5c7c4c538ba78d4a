"""The tables of `lab.duckdb`, and how one run's journal fills them."""

import json
from collections import defaultdict
from collections.abc import Sized
from typing import Any

from lab.errors import UserError
from lab.notebook.journal import Record
from lab.notebook.migration import migrate_records
from lab.notebook.records import Metric

Row = dict[str, Any]

_POINT_COLUMNS = "run VARCHAR, scenario VARCHAR, point VARCHAR"
_FLAG_COLUMNS = "oracle BOOLEAN, synthetic BOOLEAN"
COLUMNS = {
    "runs": """run VARCHAR, started TIMESTAMP, finished TIMESTAMP, status VARCHAR, scenarios VARCHAR,
        planned BIGINT, done BIGINT, failed BIGINT, synthetic BOOLEAN, version VARCHAR, code VARCHAR,
        libraries JSON, git_commit VARCHAR, host VARCHAR, platform VARCHAR, command VARCHAR, against VARCHAR,
        partial BOOLEAN, supplements VARCHAR[], error VARCHAR""",
    "points": f"""{_POINT_COLUMNS}, position INTEGER, label VARCHAR, task VARCHAR, file VARCHAR, path_kind VARCHAR,
        synthetic BOOLEAN, private BOOLEAN, caution VARCHAR, warnings VARCHAR[], settings JSON, algorithms JSON""",
    "metrics": """run VARCHAR, scenario VARCHAR, metric VARCHAR, position INTEGER, units VARCHAR,
        better VARCHAR, smallest_change DOUBLE, reducer VARCHAR, least DOUBLE, most DOUBLE,
        relative_change DOUBLE, item_tolerance DOUBLE, host_dependent BOOLEAN, version INTEGER""",
    "trials": f"""{_POINT_COLUMNS}, trial VARCHAR, algorithm VARCHAR, status VARCHAR, error VARCHAR, seconds DOUBLE,
        path_kind VARCHAR, device VARCHAR, firmware VARCHAR, conditions JSON, key VARCHAR,
        cached VARCHAR, {_FLAG_COLUMNS}, context VARCHAR, output_digest VARCHAR, loaded_files JSON""",
    "scores": f"""{_POINT_COLUMNS}, trial VARCHAR, algorithm VARCHAR, subject VARCHAR, metric VARCHAR, value DOUBLE,
        unit VARCHAR, weight DOUBLE, truth DOUBLE, covariate DOUBLE, fields JSON, {_FLAG_COLUMNS}, item VARCHAR,
        talker INTEGER""",
    "sources": f"""{_POINT_COLUMNS}, trial VARCHAR, subject VARCHAR, talker INTEGER, file VARCHAR, digest VARCHAR,
        transcript VARCHAR""",
    "evidence": f"""{_POINT_COLUMNS}, trial VARCHAR, algorithm VARCHAR, attempt INTEGER, status VARCHAR,
        error VARCHAR, subject VARCHAR, metric VARCHAR, value DOUBLE, item VARCHAR, {_FLAG_COLUMNS}""",
    "summary": f"""{_POINT_COLUMNS}, label VARCHAR, algorithm VARCHAR, metric VARCHAR, n BIGINT, value DOUBLE,
        low DOUBLE, high DOUBLE, failed BIGINT, {_FLAG_COLUMNS}""",
    "limits": f"""{_POINT_COLUMNS}, algorithm VARCHAR, metric VARCHAR, min DOUBLE, max DOUBLE, value DOUBLE,
        passed BOOLEAN, message VARCHAR, relative_to VARCHAR""",
    "artefacts": f"""{_POINT_COLUMNS}, trial VARCHAR, algorithm VARCHAR, kind VARCHAR, name VARCHAR, data JSON,
        file VARCHAR, subjects VARCHAR[], kept VARCHAR, {_FLAG_COLUMNS}""",
    "journals": "run VARCHAR, bytes BIGINT, live BOOLEAN",
    "notes": """id VARCHAR, note VARCHAR, written TIMESTAMP, author VARCHAR, run VARCHAR, scenario VARCHAR,
        point VARCHAR, trial VARCHAR, subject VARCHAR, device VARCHAR, text VARCHAR, tags VARCHAR[], current BOOLEAN""",
    "baselines": "name VARCHAR, run VARCHAR, written TIMESTAMP, author VARCHAR",
}
RESULT_COLUMNS = ("status", "error", "seconds", "device", "firmware", "key", "cached", "output_digest", "loaded_files")
NOTE_TABLES = ("notes", "baselines")


def build_tables(
    run: str, records: list[Record], live: bool = False, with_summary: bool = True
) -> dict[str, list[Row]]:
    """Return every table's rows for one run, in an order that does not depend on which worker finished first.

    Without `with_summary`, the summary, whose intervals take most of the time, is left empty.
    """
    try:
        return _build_run_tables(run, migrate_records(records), live=live, with_summary=with_summary)
    except (LookupError, TypeError):  # one malformed record must not make the whole notebook unreadable
        return _build_run_tables(run, [{"kind": "damage"}], live=live, with_summary=with_summary)


def require_start(run: Row, points: Sized) -> None:
    """Raise UserError unless the row of `runs` has `points`."""
    if run.get("error") and not points:
        raise UserError(f"run {run['run']} did not start: {run['error']}")
    if not points:
        raise UserError(f"the journal of run {run['run']} is too damaged to say what it ran")


def _build_run_tables(run: str, records: list[Record], live: bool, with_summary: bool) -> dict[str, list[Row]]:
    by_kind: defaultdict[str, list[Record]] = defaultdict(list)
    for record in records:
        by_kind[record["kind"]].append(record)
    tables: dict[str, list[Row]] = {name: [] for name in COLUMNS}
    if not by_kind["start"]:
        tables["runs"] = [{"run": run, "status": "damaged"}] if records else []
        return tables
    start = by_kind["start"][0]
    by_point: list[defaultdict[str, list[Record]]] = [defaultdict(list) for _ in start["points"]]
    for record in records:
        if "point" in record:
            by_point[record["point"]][record["kind"]].append(record)

    declared: dict[tuple[str, str], Row] = {}
    for position, (point, point_records) in enumerate(zip(start["points"], by_point, strict=True)):
        key = {
            "run": run,
            "scenario": point["scenario"],
            "point": json.dumps(point["values"], ensure_ascii=False),
        }
        point = point | {"metrics": [*point["metrics"], *_declare_measurements(point, point_records["result"])]}
        for index, metric in enumerate(point["metrics"]):  # a sweep may change them
            declared.setdefault(
                (key["scenario"], metric["name"]), key | metric | {"metric": metric["name"], "position": index}
            )
        recordings = start["inventories"][point["inventory"]].get("subjects") if "inventory" in point else None
        point = {"guards": [], "inputs": None, "code": {}, "recordings": recordings} | point
        tables["points"].append(point | key | {"position": position})
        _add_point_rows(tables, key=key, point=point, point_records=point_records, with_summary=with_summary)
    tables["metrics"] = list(declared.values())

    scenarios = [point["scenario"] for point in start["points"]] or start["options"].get("scenarios", [])
    run_row = {
        "run": run,
        "started": start["at"],
        "finished": None,
        "status": "damaged" if by_kind["damage"] else "running" if live else "interrupted",
        "scenarios": ", ".join(dict.fromkeys(scenarios)),
        "planned": sum(point["trials"] * len(point["algorithms"]) for point in start["points"]),
        "done": len(tables["trials"]),
        "failed": sum(row["status"] != "ok" for row in tables["trials"]),
        "against": start["options"].get("against"),
        "partial": start["options"].get("partial", False),
        "own_scenarios_only": start["options"].get("own_scenarios_only", False),
        "supplements": start["options"].get("supplements", []),
        "error": None,
        "synthetic": any(point["synthetic"] for point in start["points"]),
    }
    tables["runs"].append(start["provenance"] | run_row)
    if by_kind["end"]:
        apply_end_record(tables, by_kind["end"][-1])
    return tables


def apply_end_record(tables: dict[str, list[Row]], end: Record) -> None:
    """Update a run's `tables` in place with its `end` record."""
    run_row = tables["runs"][0]
    run_row |= {"finished": end["at"], "status": "damaged" if run_row["status"] == "damaged" else end["status"]}
    run_row["error"] = end.get("error")
    tables["limits"] = [
        limit | {key: tables["points"][limit["point"]][key] for key in ("run", "scenario", "point")}
        for limit in end["limits"]
    ]


def _add_point_rows(
    tables: dict[str, list[Row]], key: Row, point: Row, point_records: dict[str, list[Record]], with_summary: bool
) -> None:
    """Append one point's rows to `tables`. `key` has its `run`, `scenario` and `point` columns."""
    from lab.analysis.intervals import (
        compute_estimate,  # imports NumPy, which readers of the published file do not need
    )

    trial_records = {record["trial"]: record for record in point_records["trial"]}
    retention_reasons = {
        trial: reason for record in point_records["keep"] for trial, reason in record["reasons"].items()
    }

    def add_artefacts(record: Record, flags: Row) -> None:
        trial = {"trial": record["trial"], "kept": retention_reasons.get(record["trial"])}
        for artefact in record["artefacts"]:
            if artefact["kind"] == "sources":
                source = key | {"trial": record["trial"], "subject": artefact["subjects"][0]}
                tables["sources"] += [source | row for row in artefact["data"]["rows"]]
            elif trial["kept"] or artefact["always"] or not artefact["file"]:
                tables["artefacts"].append(key | flags | trial | artefact)

    for _, trial_record in sorted(trial_records.items()):
        add_artefacts(trial_record, {"oracle": False, "synthetic": point["synthetic"]})
    for algorithm in point["algorithms"]:
        flags = {
            "algorithm": algorithm["name"],
            "oracle": algorithm["oracle"],
            "synthetic": point["synthetic"],
        }
        results = [record for record in point_records["result"] if record["algorithm"] == algorithm["name"]]
        results.sort(key=lambda record: record["trial"])
        scores: defaultdict[str, list[Row]] = defaultdict(list)
        for result in results:
            trial = key | flags | {"trial": result["trial"]}
            trial |= {"context": result.get("context"), "seed": point.get("settings", {}).get("seed")}
            outcome = {name: result.get(name) for name in RESULT_COLUMNS}
            conditions = trial_records.get(result["trial"], {}).get("conditions")
            tables["trials"].append(trial | outcome | {"path_kind": point["path_kind"], "conditions": conditions})
            for score in result["scores"]:
                scores[score["metric"]].append(trial | score)
            add_artefacts(result, flags)
        for metric in point["guards"]:
            tables["evidence"] += [row | {"attempt": 0, "status": "ok"} for row in scores[metric["name"]]]
        retests = [record for record in point_records["retest"] if record["algorithm"] == algorithm["name"]]
        tables["evidence"] += _build_retest_rows(retests, key | flags)
        failure_count = sum(result["status"] != "ok" for result in results)
        for index, metric in enumerate(point["metrics"]):
            rows = scores[metric["name"]]
            tables["scores"] += rows
            # An algorithm that always failed still gets a row, under the first metric.
            if with_summary and (rows or (failure_count and index == 0)):
                failed = failure_count + len({row["trial"] for row in rows if row["value"] is None})
                statistics = compute_estimate(rows, metric).to_record()
                tables["summary"].append(
                    key | flags | statistics | {"metric": metric["name"], "failed": failed, "label": point["label"]}
                )


def _declare_measurements(point: Row, results: list[Record]) -> list[Row]:
    """Return a declaration for each measurement that algorithms returned without one. It never regresses."""
    declared = {metric["name"] for metric in (*point["metrics"], *point.get("guards", ()))}
    names = {score["metric"] for result in results for score in result["scores"]}
    metrics = (Metric(name, units="", better="neither", smallest_change=0) for name in sorted(names - declared))
    return [{**metric.to_record(), "undeclared": True} for metric in metrics]


def _build_retest_rows(retests: list[Record], key: Row) -> list[Row]:
    """Return a row for each score of `retests`, and one with no metric for each retest that failed."""
    rows = []
    for retest in sorted(retests, key=lambda record: (record["attempt"], record["trial"])):
        row = key | {name: retest[name] for name in ("trial", "attempt", "seed", "context", "status", "error")}
        rows += [row | score for score in retest["scores"]] if retest["status"] == "ok" else [row]
    return rows
