"""The `@bench.metric` decorator."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

from bench.interfaces.results import MetricItem
from lab.errors import UserError
from lab.notebook.records import Metric, Score

Direction = Literal["higher", "lower", "unchanged", "neither"]
ItemReducer = Literal["mean", "ratio", "sum"]
OptionalInput = Literal["reference", "input", "transcript"]


@dataclass(frozen=True)
class ItemMetric:
    """A function of one MetricItem, with its declaration."""

    declaration: Metric
    function: Callable[[MetricItem], Any]
    requires: Sequence[OptionalInput]

    def __call__(self, item: MetricItem) -> Any:
        return self.function(item)

    def score_items(self, name: str, items: Iterable[MetricItem], trial_name: str) -> list[Score]:
        """Return a score called `name` for each item that has the required inputs."""
        scores = []
        for item in items:
            if any(getattr(item, field) is None for field in self.requires):
                continue
            value, weight = self._parse_value(name, self.function(item))
            unit = item.unit or trial_name
            scores.append(Score(name, value, unit, item.subject, weight, item=item.digest, talker=item.talker))
        return scores

    def _parse_value(self, name: str, returned: Any) -> tuple[float | None, float]:
        value, weight = returned if isinstance(returned, tuple) and len(returned) == 2 else (returned, 1)
        try:
            return None if value is None else float(value), float(weight)
        except (TypeError, ValueError):
            expected = "a number, a (value, weight) pair or None"
            raise UserError(f"the metric '{name}' should return {expected}, got {returned!r:.60}") from None


def metric(
    *,
    better: Direction,
    smallest_change: float,
    units: str = "",
    reducer: ItemReducer = "mean",
    range: tuple[float | None, float | None] = (None, None),
    requires: OptionalInput | Sequence[OptionalInput] = (),
    item_tolerance: float | None = None,
    host_dependent: bool = False,
    version: int = 1,
) -> Callable[[Callable[[MetricItem], Any]], ItemMetric]:
    """Declare a function of one item as a metric. docs/your-metric.md describes the arguments."""
    required_inputs = (requires,) if isinstance(requires, str) else tuple(requires)
    _require_choices("better", [better], get_args(Direction))
    _require_choices("reducer", [reducer], get_args(ItemReducer))
    _require_choices("requires", required_inputs, get_args(OptionalInput))
    if not 0 <= smallest_change < math.inf:
        raise ValueError(f"smallest_change should be 0 or more, got {smallest_change}")

    def declare_metric(function: Callable[[MetricItem], Any]) -> ItemMetric:
        declaration = Metric(
            name=getattr(function, "__name__", "metric"),
            units=units,
            better=better,
            smallest_change=float(smallest_change),
            reducer=reducer,
            minimum=range[0],
            maximum=range[1],
            item_tolerance=item_tolerance,
            host_dependent=host_dependent,
            version=version,
        )
        return ItemMetric(declaration, function, required_inputs)

    return declare_metric


def _require_choices(parameter: str, values: Iterable[str], choices: Sequence[str]) -> None:
    for value in values:
        if value not in choices:
            raise ValueError(f"{parameter} should be one of {', '.join(choices)}, got {value!r}")
