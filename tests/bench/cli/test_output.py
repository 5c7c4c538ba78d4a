import io
import json

import pytest
from rich.cells import cell_len
from rich.console import Console

from bench.cli.output import build_plain_table, print_rows


def render_table_lines(rows, width):
    Console(file=(file := io.StringIO()), width=width).print(build_plain_table(["name", "n"], rows, [False, True]))
    return file.getvalue().splitlines()


def test_table_aligns_columns_and_wraps_only_when_too_wide():
    assert {cell_len(line) for line in render_table_lines([["名字名字", "1"], ["[b]\x1b", "22"]], 80)} == {12}
    wrapped = render_table_lines([["x" * 50, "1"]], 30)
    assert max(map(len, wrapped)) <= 30 and "".join(wrapped).count("x") == 50


@pytest.mark.parametrize("output_format", ["table", "csv", "json"])
def test_piped_output_is_utf8_regardless_of_code_page(monkeypatch, output_format):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr("sys.stdout", pipe := io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True))
    print_rows(["name", "value"], [["名", float("nan")]], output_format)
    text = pipe.buffer.getvalue().decode()
    assert json.loads(text) == [{"name": "名", "value": None}] if output_format == "json" else "名" in text
