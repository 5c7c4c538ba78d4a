"""A run as JUnit XML: a suite for each point, and a case for each algorithm's trials, limit and verdict."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal
from xml.etree import ElementTree as xml

from lab.formatting import format_algorithm_name, format_value
from lab.notebook.tables import Row
from lab.regression.comparison import Comparison
from lab.regression.result_sets import Tables, list_result_sets
from lab.regression.verdict_rows import REGRESSIONS, UNDECIDED
from lab.report import summary_tables

COUNT_ATTRIBUTES = {"failures": "failure", "errors": "error", "skipped": "skipped"}
PASSING_STATUSES = ("passed", "inconclusive")


@dataclass(frozen=True)
class Case:
    suite: str
    name: str
    outcome: Literal["failure", "error", "skipped"] | None
    message: str
    seconds: float = 0


def render_junit(tables: Tables, comparison: Comparison | None) -> str:
    """Return the JUnit XML of redacted `tables` and `comparison`."""
    cases = [*_list_trial_cases(tables), *_list_limit_cases(tables)]
    if comparison:
        cases += _list_verdict_cases(comparison)
    run = tables["runs"][0]
    # Whatever the cause, a run that did not pass never gives a report without a failure.
    if run["status"] not in PASSING_STATUSES and not any(case.outcome in ("failure", "error") for case in cases):
        cases.append(
            Case(
                "speechrig", "the run passed", "error", run.get("error") or summary_tables.format_headline(tables, None)
            )
        )
    if run["status"] == "inconclusive" and not comparison:
        cases.append(
            Case("speechrig", "the run could be judged", "skipped", summary_tables.format_headline(tables, None))
        )

    suites: defaultdict[str, list[Case]] = defaultdict(list)
    for case in cases:
        suites[case.suite].append(case)
    root = xml.Element("testsuites", name=_remove_control_characters(f"speechrig {run['run']}"))
    for name, suite_cases in suites.items():
        counts = {key: str(sum(case.outcome == tag for case in suite_cases)) for key, tag in COUNT_ATTRIBUTES.items()}
        suite = xml.SubElement(
            root, "testsuite", counts, name=_remove_control_characters(name), tests=str(len(suite_cases))
        )
        suite.extend(map(_build_element, suite_cases))
    xml.indent(root)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + xml.tostring(root, encoding="unicode") + "\n"


def _list_trial_cases(tables: Tables) -> Iterator[Case]:
    for result_set in list_result_sets(tables):
        trials = result_set.trials.values()
        failed = [trial for trial in trials if trial["status"] != "ok"]
        absent_count = 0 if result_set.run["finished"] else result_set.point["trials"] - len(trials)
        reason = failed[0]["error"] if failed else "the run was cut short"
        yield Case(
            suite=summary_tables.format_location(result_set.point),
            name=f"{format_algorithm_name(result_set.algorithm | {'algorithm': result_set.name})} runs",
            outcome="error" if failed or absent_count else None,
            message=f"{len(failed) + absent_count} trials: {reason}",
            seconds=sum(trial["seconds"] or 0 for trial in trials),
        )


def _list_limit_cases(tables: Tables) -> Iterator[Case]:
    points = {(point["scenario"], point["point"]): point for point in tables["points"]}
    for row in tables["limits"]:
        reference = f" relative to {row['relative_to']}" if row.get("relative_to") else ""
        yield Case(
            suite=summary_tables.format_location(points[row["scenario"], row["point"]]),
            name=f"{row['algorithm']} {row['metric']}{reference} is within its limit",
            outcome=None if row["passed"] else "failure",
            message=f"{row['metric']} of {row['algorithm']} {row['message']}",
        )


def _list_verdict_cases(comparison: Comparison) -> Iterator[Case]:
    for row in comparison.rows:
        if row["metric"] == "seconds":
            continue
        name = f"{format_algorithm_name(row)} {row['metric'] or 'trials'}"
        message = _describe_verdict(row)
        if row["verdict"] in (*UNDECIDED, "new"):
            message = " ".join([f"{message}.", *comparison.advice])
            yield Case(summary_tables.format_location(row), f"{name} could not be judged", "skipped", message)
        else:
            outcome: Literal["failure"] | None = "failure" if row["verdict"] in REGRESSIONS else None
            yield Case(summary_tables.format_location(row), f"{name} did not regress", outcome, message)


def _describe_verdict(row: Row) -> str:
    if row["change"] is None:
        return f"{row['verdict']}: {summary_tables.format_detail(row)}"
    values = f"from {format_value(row['a'], row['units'])} to {format_value(row['b'], row['units'])}"
    return f"{row['verdict']}: {values}, {summary_tables.format_change(row)} ({summary_tables.format_detail(row)})"


def _build_element(case: Case) -> xml.Element:
    attributes = {"classname": case.suite, "name": case.name, "time": f"{case.seconds:.3f}"}
    element = xml.Element("testcase", {key: _remove_control_characters(text) for key, text in attributes.items()})
    if case.outcome:
        message = _remove_control_characters(case.message)
        # GitLab shows the element's text, and other viewers its attribute.
        xml.SubElement(element, case.outcome, message=message).text = message
    return element


def _remove_control_characters(text: str) -> str:
    """Return `text` with spaces for the characters that XML cannot hold."""
    return re.sub(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]", " ", text)
