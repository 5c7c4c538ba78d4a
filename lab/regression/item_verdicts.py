"""The gate's verdict on each figure of a run, with the items of its suite as the evidence."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from lab.analysis.differences import compute_difference
from lab.analysis.evidence import (
    Collapses,
    Evidence,
    add_inexact_findings,
    assess_difference,
    assess_pairs,
    find_unpaired_collapses,
)
from lab.analysis.gate import LARGE_LOSS_FACTOR, Decision, classify_evidence
from lab.notebook.tables import Row
from lab.regression.pairing import Pairing, enumerate_keys, pair_exactly, pair_loosely
from lab.regression.result_sets import ResultSet
from lab.regression.verdict_rows import ORDER, build_row, format_count

MIN_COVERAGE = 0.5
"""If fewer of the reference's scores pair exactly, the figure is also judged on all of them."""
OTHER_HOST_RELATIVE_CHANGE = 1.0
"""A host-dependent metric must double before it counts as worse on another computer."""


@dataclass(frozen=True)
class Figure:
    """A metric that both sides measured."""

    reference: ResultSet
    candidate: ResultSet
    metric: Row


def judge_figures(figures: Sequence[Figure]) -> list[Row]:
    """Return a row for each figure that has a value on both sides."""
    assessed = [(index, *assessment) for index, figure in enumerate(figures) for assessment in _assess_figure(figure)]
    decisions = classify_evidence([evidence for _, evidence, _ in assessed])
    rows: dict[int, Row] = {}
    for (index, evidence, pairing), decision in zip(assessed, decisions, strict=True):
        row = _build_figure_row(figures[index], evidence, pairing, decision)
        rows[index] = min(rows.get(index, row), row, key=lambda one: ORDER.index(one["verdict"]))
    return list(rows.values())


def _assess_figure(figure: Figure) -> Iterator[tuple[Evidence, Pairing | None]]:
    reference, candidate, metric = figure.reference, figure.candidate, figure.metric
    if metric["host_dependent"] and reference.run["host"] != candidate.run["host"]:
        metric = metric | {"relative_change": max(metric["relative_change"], OTHER_HOST_RELATIVE_CHANGE)}
    name = metric["name"]
    exact = pair_exactly(reference, candidate, name)
    if exact and (evidence := assess_pairs(exact.scores, metric, exact=True)):
        yield evidence, exact
        if exact.coverage >= MIN_COVERAGE:
            return

    loose = pair_loosely(reference, candidate, name)
    by_item = assess_pairs(loose.scores, metric, exact=False) if loose and loose.coverage >= MIN_COVERAGE else None
    by_unit = compute_difference(reference.scores[name], candidate.scores[name], metric["reducer"], by_item is not None)
    if by_item and by_unit and by_item.loss < LARGE_LOSS_FACTOR * by_item.smallest_change:
        # Other draws, such as a talker's position, move all of a unit's items together.
        by_item = replace(by_item, p_loss=max(by_item.p_loss, assess_difference(by_unit, metric).p_loss))
    is_suspect = not _is_same_built_in(reference, candidate)
    if by_item and loose:
        yield add_inexact_findings(by_item, loose.scores, metric) if is_suspect else by_item, loose
    elif by_unit:
        collapses = _find_unpaired_collapses(figure) if is_suspect else Collapses()
        yield replace(assess_difference(by_unit, metric), collapses=collapses), None


def _is_same_built_in(reference: ResultSet, candidate: ResultSet) -> bool:
    """Return whether the algorithm is known to be unchanged, so that only the data can have moved its scores."""
    is_on_host = not any(trial["device"] or trial["loaded_files"] for trial in candidate.trials.values())
    is_same_bench = all(reference.run[key] == candidate.run[key] for key in ("code", "libraries"))
    is_same_entry = all(reference.algorithm[key] == candidate.algorithm[key] for key in ("use", "settings"))
    return is_on_host and is_same_bench and is_same_entry and candidate.algorithm["code"] is None


def _find_unpaired_collapses(figure: Figure) -> Collapses:
    reference, candidate = (
        [row for row in side.scores[figure.metric["name"]] if row["value"] is not None]
        for side in (figure.reference, figure.candidate)
    )
    before, after = (np.array([row["value"] for row in rows], float) for rows in (reference, candidate))
    return find_unpaired_collapses(before, after, enumerate_keys(row["trial"] for row in candidate), figure.metric)


def _build_figure_row(figure: Figure, evidence: Evidence, pairing: Pairing | None, decision: Decision) -> Row:
    is_identical = evidence.equal and _have_equal_outputs(figure.reference, figure.candidate)
    low, high = _clip_interval(evidence.interval, figure.metric)
    is_retestable = pairing and (evidence.may_reproduce or evidence.collapses.trial_count)
    return build_row(
        figure.candidate,
        "identical" if is_identical else decision.verdict,
        metric=figure.metric["name"],
        units=figure.metric["units"],
        a=evidence.reference,
        b=evidence.candidate,
        change=evidence.candidate - evidence.reference,
        low=low,
        high=high,
        n=evidence.item_count,
        paired=pairing is not None,
        retests=evidence.retest_count if is_retestable else None,
        deterministic=evidence.deterministic if evidence.retest_count else None,
        detail=_describe_decision(figure, evidence, pairing, decision),
        oracle=figure.reference.algorithm["oracle"] or figure.candidate.algorithm["oracle"],
    )


def _clip_interval(interval: tuple[float, float] | None, metric: Row) -> tuple[float | None, float | None]:
    """Return the interval of a change, within the width of the metric's range."""
    if interval is None or metric["least"] is None or metric["most"] is None:
        return interval or (None, None)
    width = metric["most"] - metric["least"]
    return max(interval[0], -width), min(interval[1], width)


def _have_equal_outputs(reference: ResultSet, candidate: ResultSet) -> bool:
    """Compare the trials that both have. Format 1 stores no output digests, so its equal scores are enough."""
    shared = reference.trials.keys() & candidate.trials.keys()
    digests = ((reference.trials[name]["output_digest"], candidate.trials[name]["output_digest"]) for name in shared)
    return all(before == after for before, after in digests if before and after)


def _describe_decision(figure: Figure, evidence: Evidence, pairing: Pairing | None, decision: Decision) -> str | None:
    if decision.rule is None:
        return None
    parts = [f"{evidence.item_count} {'paired' if pairing else 'unpaired'}"]
    if decision.rule == "collapse":
        collapses = evidence.collapses
        loss = f"{collapses.largest_loss:.3g} {figure.metric['units']}".strip()
        location = f" in {pairing.reference_rows[collapses.worst_pair]['trial']}" if pairing else ""
        parts.append(f"{format_count(collapses.trial_count, 'trial')} collapsed, by up to {loss}{location}")
    if decision.rule == "perfect":
        parts.append("the reference was perfect")
    if evidence.deterministic:
        parts.append("a retest gave the same scores")
    elif evidence.retest_count:
        parts.append(f"mean of {evidence.retest_count + 1} attempts")
    return "; ".join(parts)
