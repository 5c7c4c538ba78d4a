"""Formatting of values for display and for CSV."""

import csv
import json
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TextIO

_DECIMALS = {"": 3, "degrees": 1, "count": 0}
_FORMULA_PREFIXES = frozenset("=+-@")


def format_value(value: float | None, units: str = "") -> str:
    """Return `value` with the precision that suits `units`, or "-" if it is None or NaN."""
    if value is None or math.isnan(value):
        return "-"
    if units == "bytes":
        for scale, prefix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
            if abs(value) >= scale:
                return f"{value / scale:.3g}{prefix}"
        return f"{value:.3g}"
    return f"{value:z.{_DECIMALS.get(units, 2)}f}"


def format_with_interval(row: Mapping[str, Any], units: str) -> str:
    """Return `value [low, high]`, or only the value if the interval is missing or has no width."""
    value, low, high = (format_value(row[key], units) for key in ("value", "low", "high"))
    return value if low == high else f"{value} [{low}, {high}]"


def format_metric_heading(metric: Mapping[str, Any]) -> str:
    """Return a metric's name, with its units unless the name contains them."""
    units = metric["units"]
    return f"{metric['metric']} ({units})" if units and units not in metric["metric"] else str(metric["metric"])


def format_algorithm_name(row: Mapping[str, Any]) -> str:
    """Return the algorithm's name, followed by "(oracle)" if it used the ground truth."""
    return f"{row['algorithm']} (oracle)" if row["oracle"] else str(row["algorithm"])


def write_csv(file: TextIO, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Write a header and `rows`. Text that a spreadsheet would run as a formula is prefixed with an apostrophe."""

    def format_cell(value: Any) -> Any:
        if isinstance(value, (list, dict)):
            return json.dumps(value, ensure_ascii=False, default=str)
        is_formula = isinstance(value, str) and (value.lstrip()[:1] in _FORMULA_PREFIXES or value[:1] in ("\t", "\r"))
        return f"'{value}" if is_formula else value

    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(map(format_cell, columns))
    writer.writerows(map(format_cell, row) for row in rows)
