"""Choosing the run that another is compared with, and refusing one that would hide a regression."""

import json
from collections.abc import Collection, Sequence

from lab.errors import UserError
from lab.notebook.reader import Reader
from lab.notebook.tables import Row

KEYS_OUTSIDE_THE_TRIALS = ("algorithms", "limits", "metrics", "timeout")


def require_complete(reader: Reader, name: str) -> Row:
    """Return the row of `runs` for a run or baseline. Raise UserError unless it finished, and its journal is whole."""
    run = reader.get_rows("runs", name)[0]
    subject = f"run {name}" if name == run["run"] else f"'{name}' (run {run['run']})"
    journal = reader.layout.get_journal_path(run["run"])
    if run["status"] == "damaged":
        problem = f"its journal is damaged. Restore {journal}, or choose another run"
    elif run["error"]:
        problem = f"it did not start: {run['error']}"
    elif not run["finished"]:
        problem = f"it has not finished, or {journal} was cut short. Resume or restore it, or choose another run"
    elif not reader.sql("FROM summary WHERE run = ? AND value IS NOT NULL LIMIT 1", [run["run"]]):
        problem = "it has no scores"
    else:
        return run
    raise UserError(f"{subject} cannot be a reference: {problem}")


def require_baseline_quality(reader: Reader, name: str) -> str:
    """Return the id of a run that may become a baseline. Raise UserError if later runs would be partly unjudged."""
    run = require_complete(reader, name)
    if run["failed"]:
        problem = f"{run['failed']} of its {run['done']} results failed, and those trials would never be judged"
        raise UserError(f"run {run['run']} cannot be a baseline: {problem}")
    return str(run["run"])


def require_no_baseline(reader: Reader, name: str, scenarios: Collection[str]) -> None:
    """Raise UserError if a baseline covers any of `scenarios`, since a new `name` is then likely a typing error."""
    rows = reader.sql(
        """SELECT name, min(scenario) AS scenario FROM baselines JOIN points USING (run)
        WHERE scenario IN (SELECT unnest(?::VARCHAR[])) GROUP BY name ORDER BY name""",
        [list(scenarios)],
    )
    # A baseline whose journal is lost or damaged no longer says what it covers.
    rows += reader.sql("SELECT name, NULL AS scenario FROM baselines ANTI JOIN points USING (run) ORDER BY name")
    if not rows:
        return
    existing, scenario = rows[0]["name"], rows[0]["scenario"]
    coverage = (
        f"already covers the scenario '{scenario}'" if scenario else "is unreadable, and may cover these scenarios"
    )
    advice = f"use --baseline {existing}, or name a second one with 'speechrig baseline {name} RUN'"
    raise UserError(f"there is no baseline '{name}', and the baseline '{existing}' {coverage}; {advice}")


def find_previous(reader: Reader, scenarios: Sequence[str]) -> Row | None:
    """Return the newest trusted run of exactly these scenarios or, failing that, the one that shares the most.

    The row has `run` and `is_same_suite`.
    """
    rows = reader.sql(
        """SELECT run, status, against, partial, count(*) FILTER (is_shared) AS shared_count,
            bool_and(is_shared) AND shared_count = $2 AS is_same_suite
        FROM (SELECT DISTINCT run, scenario, scenario IN (SELECT unnest($1::VARCHAR[])) AS is_shared FROM points)
        JOIN runs USING (run)
        GROUP BY run, status, against, partial, started HAVING shared_count > 0 ORDER BY started""",
        [list(scenarios), len(scenarios)],
    )
    trusted = _select_trusted_runs(rows, set(reader.get_baselines().values()))
    newest_first = trusted[::-1]
    return max(
        newest_first, key=lambda row: (not row["partial"], row["is_same_suite"], row["shared_count"]), default=None
    )


def _select_trusted_runs(runs: list[Row], baselines: set[str]) -> list[Row]:
    """Return those of `runs`, oldest first, that cannot hide a regression from the next run.

    Once a suite has been gated, a run must pass against a trusted one. Otherwise one manual run of a broken build,
    compared with nothing or with its own failed night, would become the reference. A baseline is trusted by choice.
    """
    trusted: list[Row] = []
    untrusted: set[str] = set()
    is_gated = False
    for run in runs:
        is_first_night = run["status"] == "inconclusive" and not run["against"]
        if run["against"]:
            is_trusted = run["status"] == "passed" and run["against"] not in untrusted
        else:
            is_trusted = is_first_night or (run["status"] == "passed" and not (is_gated and trusted))
        if is_trusted or run["run"] in baselines:
            trusted.append(run)
        else:
            untrusted.add(run["run"])
        is_gated |= bool(run["against"]) or is_first_night
    return trusted


def find_default_reference(reader: Reader, run: Row) -> str | None:
    """Return what a row of `runs` was compared with, or else an earlier run of its suite, a passing one if possible."""
    if run["against"] in reader.layout.list_runs():
        return str(run["against"])
    rows = reader.sql(
        """SELECT run FROM runs WHERE scenarios = ? AND started < ? AND finished IS NOT NULL AND done > failed
        ORDER BY status = 'passed' DESC, started DESC LIMIT 1""",
        [run["scenarios"], run["started"]],
    )
    return str(rows[0]["run"]) if rows else None


def find_supplements(reader: Reader, reference: str, points: Sequence[Row]) -> list[str]:
    """Return the earliest runs that passed against `reference` with the algorithms and metrics that it lacks.

    `points` are those of the new run, as its journal describes them.
    """
    rows = reader.sql(
        """WITH eligible AS (
            SELECT run, started, status FROM runs
            WHERE run = $1 OR (against = $1 AND status IN ('passed', 'inconclusive'))),
        figures AS (
            SELECT run, scenario, point, algorithm, metric FROM summary SEMI JOIN eligible USING (run)
            UNION SELECT run, scenario, point, algorithm, metric FROM evidence SEMI JOIN eligible USING (run)),
        added AS (
            FROM figures ANTI JOIN (FROM figures WHERE run = $1) USING (scenario, point, algorithm, metric))
        SELECT run, status, scenario, point, settings, list([algorithm, metric]) AS figures
        FROM added JOIN points USING (run, scenario, point) JOIN eligible USING (run)
        GROUP BY run, status, scenario, point, settings, started ORDER BY started""",
        [reference],
    )
    planned = {(point["scenario"], json.dumps(point["values"], ensure_ascii=False)): point for point in points}
    # An inconclusive run may hold a suspect value, so the first run that passed is listed too.
    covered_by_status: dict[str, set[tuple[str, ...]]] = {"passed": set(), "inconclusive": set()}
    supplements = []
    for row in rows:
        point = planned.get((row["scenario"], row["point"]))
        if point is None or _get_trial_settings(json.loads(row["settings"])) != _get_trial_settings(point["settings"]):
            continue
        algorithms = {algorithm["name"] for algorithm in point["algorithms"]}
        figures = {(row["scenario"], row["point"], *figure) for figure in row["figures"] if figure[0] in algorithms}
        if not figures <= covered_by_status[row["status"]] | covered_by_status["passed"]:
            covered_by_status[row["status"]] |= figures
            supplements.append(row["run"])
    return list(dict.fromkeys(supplements))


def _get_trial_settings(settings: Row) -> Row:
    return {key: value for key, value in settings.items() if key not in KEYS_OUTSIDE_THE_TRIALS}
