"""Prints rows as a table, CSV or JSON."""

import io
import json
import math
import re
import signal
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Any

from rich import box
from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderResult
from rich.segment import Segment
from rich.style import Style
from rich.table import Table

from lab.formatting import write_csv

UNWRAPPED_WIDTH = 10_000  # columns, when stdout is not a terminal
MAX_WRAPPED_ROWS = 300  # rows; the lines of a longer table are wrapped by the terminal


def _prepare_output() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")  # on Windows a pipe gets the local code page
    # Terminate on SIGPIPE, as other tools do under `head`. Python would exit with 1, which means a failed limit.
    if hasattr(signal, "SIGPIPE"):
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)


def create_console() -> Console:
    """Return a console for stdout that prints text literally, never as markup."""
    _prepare_output()
    width = None if sys.stdout.isatty() else UNWRAPPED_WIDTH
    return Console(markup=False, highlight=False, emoji=False, width=width)


def replace_control_characters(text: str) -> str:
    """Return `text` with each control character except newline replaced by a space."""
    return text if text.isprintable() else re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", text)


@dataclass(frozen=True)
class PlainTable:
    """A table that uses Rich's layout only if cells must wrap, since Rich lays out a few thousand cells a second."""

    columns: list[str]
    rows: list[list[str]]
    right_aligned: Sequence[bool]

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        widths = [max(map(cell_len, column)) for column in zip(self.columns, *self.rows, strict=True)]
        total_width = sum(widths) + 2 * (len(widths) - 1)
        fits = total_width <= options.max_width and not any("\n" in cell for row in self.rows for cell in row)
        if not fits and len(self.rows) <= MAX_WRAPPED_ROWS:
            yield self._build_wrapped_table()
            return
        yield Segment(self._format_line(self.columns, widths), Style(bold=True))
        yield Segment("\u2500" * min(total_width, options.max_width) + "\n")
        yield from (Segment(self._format_line(row, widths)) for row in self.rows)

    def _format_line(self, row: list[str], widths: list[int]) -> str:
        cells = []
        for cell, width, right_aligned in zip(row, widths, self.right_aligned, strict=True):
            padding = " " * (width - cell_len(cell))  # a wide character occupies two columns
            cells.append(padding + cell if right_aligned else cell + padding)
        return "  ".join(cells).replace("\n", " ").rstrip() + "\n"

    def _build_wrapped_table(self) -> Table:
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        for column, numeric in zip(self.columns, self.right_aligned, strict=True):
            table.add_column(column, justify="right" if numeric else "left", overflow="fold", no_wrap=numeric)
        for row in self.rows:
            table.add_row(*row)
        return table


def build_plain_table(
    columns: Sequence[str], rows: Sequence[Sequence[str]], right_aligned: Sequence[bool]
) -> PlainTable:
    """Return a table of the cells without control characters. `right_aligned` has one flag for each column."""
    return PlainTable(
        list(map(replace_control_characters, columns)),
        [list(map(replace_control_characters, row)) for row in rows],
        right_aligned,
    )


def print_rows(columns: Sequence[str], rows: Sequence[Sequence[Any]], output_format: str) -> None:
    """Print `rows` to stdout in `output_format`: 'table', 'csv' or 'json'."""
    _prepare_output()
    if output_format == "csv":
        write_csv(sys.stdout, columns, rows)
    elif output_format == "json":
        objects = (json.dumps(dict(zip(columns, map(_convert_to_json, row), strict=True)), default=str) for row in rows)
        print("[", ",\n ".join(objects), "]", sep="")
    else:
        right_aligned = [any(isinstance(row[index], int | float) for row in rows) for index in range(len(columns))]
        create_console().print(
            build_plain_table(columns, [list(map(_format_cell, row)) for row in rows], right_aligned), crop=False
        )


def _convert_to_json(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _convert_to_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_convert_to_json(item) for item in value]
    if isinstance(value, float | Decimal):
        return float(value) if math.isfinite(value) else None
    return value.isoformat() if isinstance(value, datetime) else value


def _format_cell(value: Any) -> str:
    if isinstance(value, datetime):
        return value.isoformat(" ", "seconds")
    if isinstance(value, float):
        return f"{value:.6g}"
    return "" if value is None else str(value)
