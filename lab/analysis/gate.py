"""The regression gate: from each figure's evidence to its verdict. docs/verdicts.md states the rules."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from lab.analysis.evidence import EQUALITY_TOLERANCE, Evidence
from lab.analysis.verdicts import FAMILYWISE_ALPHA, apply_holm

SUSPICIOUS_P = 0.05
MAX_REPRODUCED_P = 0.125
"""Three decisions that all turned wrong, with none that turned right."""
MIN_FAMILY_SIZE = 4
LARGE_LOSS_FACTOR = 5
"""Times the smallest change."""

GateVerdict = Literal["worse", "maybe worse", "too few", "better", "same"]
Rule = Literal["items", "reproduced", "collapse", "perfect"]


@dataclass(frozen=True)
class Decision:
    verdict: GateVerdict
    rule: Rule | None = None
    """The rule that a `worse` or `maybe worse` verdict rests on."""


def classify_evidence(figures: Sequence[Evidence]) -> list[Decision]:
    """Return a decision for each figure of one comparison. Figures that did not change cost the others no power."""
    family_size = max(1, sum(not figure.equal for figure in figures))
    significant_losses = apply_holm([figure.p_loss for figure in figures], family_size)
    significant_gains = apply_holm([figure.p_gain for figure in figures], family_size)
    return [
        _classify_figure(figure, family_size, is_loss=index in significant_losses, is_gain=index in significant_gains)
        for index, figure in enumerate(figures)
    ]


def _classify_figure(figure: Evidence, family_size: int, *, is_loss: bool, is_gain: bool) -> Decision:
    if figure.equal:
        return Decision("same")
    threshold = figure.smallest_change * (1 - EQUALITY_TOLERANCE)
    matters = figure.loss > 0 and figure.loss >= threshold
    if figure.lost_perfection:
        return Decision("worse", "perfect")
    if matters and is_loss:
        return Decision("worse", "items")

    collapses = figure.collapses
    if collapses.trial_count and (collapses.recurs or collapses.others_identical or figure.deterministic):
        return Decision("worse", "collapse")
    is_convincing = figure.widespread or figure.p_pooled <= _get_reproduced_threshold(figure, family_size)
    retest_threshold = FAMILYWISE_ALPHA / max(family_size, MIN_FAMILY_SIZE) / 2  # halved for the repeated looks
    reproduces = figure.deterministic or (figure.retest_count and figure.p_retest <= retest_threshold)
    if matters and figure.may_reproduce and is_convincing and reproduces:
        return Decision("worse", "reproduced")

    if collapses.trial_count:
        return Decision("maybe worse", "collapse")
    is_large = figure.loss >= LARGE_LOSS_FACTOR * figure.smallest_change > 0
    is_suspicious = (figure.may_reproduce and (is_convincing or is_large)) or min(
        figure.p_loss, figure.p_pooled
    ) <= SUSPICIOUS_P
    is_noise = figure.retest_count and not figure.deterministic and figure.p_retest > MAX_REPRODUCED_P
    if matters and is_suspicious and not is_noise:
        return Decision("maybe worse", "items")
    if is_gain and -figure.loss >= threshold:
        return Decision("better")
    return Decision("too few" if _allows_large_loss(figure, matters) else "same")


def _get_reproduced_threshold(figure: Evidence, family_size: int) -> float:
    """Return the p-value under which a loss that reproduces is a regression.

    A harmless change, such as dither, moves a few items either way and reproduces too. It seldom moves a figure
    far, so the threshold rises from Bonferroni's with the size of the loss.
    """
    if figure.smallest_change == 0:
        return MAX_REPRODUCED_P
    size = max(figure.loss, 0) / figure.smallest_change
    return float(min(MAX_REPRODUCED_P, FAMILYWISE_ALPHA / max(family_size, MIN_FAMILY_SIZE) * size**1.5))


def _allows_large_loss(figure: Evidence, matters: bool) -> bool:
    """Return whether the 95 % interval reaches a large loss.

    Exact pairs measure the suite itself, so they need an observed loss that `matters`, and twice that reach.
    """
    if figure.exact and not matters:
        return False
    if figure.interval is None:
        return True
    half_width = (figure.interval[1] - figure.interval[0]) / 2
    factor = 2 * LARGE_LOSS_FACTOR if figure.exact else LARGE_LOSS_FACTOR
    return figure.loss + half_width > factor * figure.smallest_change
