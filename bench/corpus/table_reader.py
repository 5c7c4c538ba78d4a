"""Reading user-supplied tables: CSV with any common delimiter, or xlsx."""

import csv
import io
import itertools
import unicodedata
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from lab.errors import UserError

MAX_BYTES = 100_000_000  # of the file, and of a workbook's uncompressed contents
MAX_CELLS = 10_000_000
MAX_HEADER_ROWS = 100  # the header must be among this many non-empty rows
DELIMITERS = ",;\t|"

Row = tuple[int, list[str]]


def read_table(path: Path, required_columns: Sequence[Sequence[str]]) -> list[tuple[int, dict[str, str]]]:
    """Return the line number and the cells of each non-empty row, keyed by lower-case column name.

    Each entry of `required_columns` lists alternative names for one column. The header is the first row with all those
    columns.
    """
    try:
        _check_size(path, path.stat().st_size)
        # Only the header identifies the delimiter, since titles and transcripts contain commas of their own.
        parse = _parse_worksheets if _is_workbook(path) else _parse_delimited
        candidates = [
            (header, rows) for rows in map(_clean_rows, parse(path)) if (header := _find_header(rows, required_columns))
        ]
        if not candidates:
            expected = " and ".join(f"'{names[0]}'" for names in required_columns)
            first_rows = [first[1] for rows in map(_clean_rows, parse(path)) if (first := _find_header(rows, []))]
            actual = ", ".join(max(first_rows, key=lambda names: len(names)))[:200] if first_rows else "nothing"
            noun = "columns" if len(required_columns) > 1 else "column"
            raise UserError(f"{path}:1: the header needs the {noun} {expected}; the first row has {actual}")
        # A one-cell title can match as a header, so a candidate with several columns takes precedence.
        header, rows = min(candidates, key=lambda candidate: sum(map(bool, candidate[0][1])) < 2)
        return _read_records(path, header, rows)
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeError:
        raise UserError(f"{path} is not UTF-8 text; save it as 'CSV UTF-8' or as .xlsx") from None


def _is_workbook(path: Path) -> bool:
    return path.suffix.lower() == ".xlsx"


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise UserError(f"{path} has {size / 1e6:,.0f} MB, and the limit for a table is {MAX_BYTES / 1e6:.0f} MB")


def _clean_rows(rows: Iterable[Row]) -> Iterator[Row]:
    for line, row in rows:
        cells = [unicodedata.normalize("NFC", cell).strip() for cell in row]
        if any(cells):
            yield line, cells


def _find_header(rows: Iterator[Row], required_columns: Sequence[Sequence[str]]) -> Row | None:
    """Consume `rows` up to the header, and return it in lower case, or None if there is none."""
    try:
        for line, row in itertools.islice(rows, MAX_HEADER_ROWS):
            columns = [name.lower() for name in row]
            if all({*names} & {*columns} for names in required_columns):
                return line, columns
    except csv.Error:  # quoting is invalid under the wrong delimiter
        pass
    return None


def _read_records(path: Path, header: Row, rows: Iterator[Row]) -> list[tuple[int, dict[str, str]]]:
    line, columns = header
    if duplicates := [name for name, count in Counter(columns).items() if name and count > 1]:
        raise UserError(f"{path}:{line}: there are two columns called '{duplicates[0]}'")
    records: list[tuple[int, dict[str, str]]] = []
    try:
        for line, row in rows:
            # Extra cells in a workbook are comments, but in CSV they may mean that a delimiter shifted the values.
            if any(row[len(columns) :]) and not _is_workbook(path):
                raise UserError(f"{path}:{line}: more values than the header has columns")
            if len(records) * len(columns) > MAX_CELLS:
                raise UserError(f"{path}:{line}: a table may have at most {MAX_CELLS:,} cells")
            records.append((line, {k: v for k, v in itertools.zip_longest(columns, row, fillvalue="") if k}))
    except csv.Error as error:
        raise UserError(f"{path}:{line + 1}: a quotation mark is misplaced or never closed ({error})") from None
    return records


def _parse_delimited(path: Path) -> list[Iterator[Row]]:
    """Return the rows of a CSV file as parsed with each of DELIMITERS."""
    text = path.read_text(encoding="utf-8-sig")

    def parse_rows(delimiter: str) -> Iterator[Row]:
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
        return ((reader.line_num, row) for row in reader)

    return [parse_rows(delimiter) for delimiter in DELIMITERS]


def _parse_worksheets(path: Path) -> list[Iterator[Row]]:
    """Return the rows of each worksheet of an xlsx file."""
    import openpyxl

    def format_cell(cell: object) -> str:
        return "" if cell is None else str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)

    sheets = []
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        try:
            _check_size(path, sum(part.file_size for part in zipfile.ZipFile(file).infolist()))
            for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
                # One formatted cell at a distant position can raise the declared size to billions of empty cells.
                sheet.reset_dimensions()
                rows = enumerate(sheet.iter_rows(values_only=True), 1)
                sheets.append(iter(list(_clean_rows((line, [*map(format_cell, row)]) for line, row in rows))))
        except UserError:
            raise
        except Exception as error:  # openpyxl propagates whatever its zip and XML readers raise
            raise UserError(f"{path} is damaged, has a password, or is not a workbook ({error})") from None
    return sheets
