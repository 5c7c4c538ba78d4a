import contextlib
import csv
import io

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl.styles import Font

from bench.corpus.pattern import compile_pattern, match_files
from bench.corpus.subject_metadata import read_subject_metadata
from bench.corpus.subjects import get_natural_sort_key, load_corpus
from bench.corpus.table_reader import DELIMITERS, read_table
from bench.scenario.schema import MetadataTable, Subjects
from lab import UserError

TOKENS = ["path", "subject", "ID", *',;\t|"\r\n\0 ./\\', "é", "007", "x" * 300, "sep=", "\ufeff"]
RANDOM_TEXT = st.lists(st.sampled_from(TOKENS), max_size=30).map("".join)
CELLS = st.text("ab1 ,;|\t\"'\n语", max_size=6).map(str.strip)


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("tables")


@given(
    st.lists(st.tuples(CELLS.filter(bool), CELLS), max_size=5),
    st.sampled_from(DELIMITERS),
    st.sampled_from(["", "\ufeff", "sep=;\r\n", "Valid IDs, 2026; all\n\n", "IDs, age and sex\n"]),
)
def test_table_round_trips_with_any_delimiter_and_preamble(directory, rows, delimiter, preamble):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([["ID", "Age, in years; or so"], *rows])
    (directory / "t.csv").write_bytes((preamble + text.getvalue()).encode())
    records = [row for _, row in read_table(directory / "t.csv", [["id"]])]
    assert records == [{"id": name, "age, in years; or so": age} for name, age in rows]


@given(st.sampled_from(["", "path,subject\n", "path;subject;id\n"]), RANDOM_TEXT.map(str.encode) | st.binary())
def test_arbitrary_table_is_read_or_raises_user_error(directory, header, body):
    for name in ("t.csv", "t.xlsx"):
        (directory / name).write_bytes(header.encode() + body)
        with contextlib.suppress(UserError):
            read_subject_metadata(MetadataTable(path=name, key="ID"), directory, ["007", "é"])
        with pytest.raises(UserError):  # there is no audio to list
            load_corpus(Subjects(corpus=directory, manifest=name))


@given(st.lists(st.sampled_from([*"{}*/\\.(é ", "**/", "{subject}", "{take}", "{1}", "{²}", ".wav"])).map("".join))
def test_arbitrary_pattern_compiles_or_raises_user_error(pattern):
    with contextlib.suppress(UserError):
        assert "subject" in compile_pattern(pattern).groupindex


def test_natural_sort_handles_numbers_of_any_length():
    assert get_natural_sort_key("take 2") < get_natural_sort_key("take 10") < get_natural_sort_key("take " + "9" * 5000)


def test_directory_pattern_may_contain_a_dot(tmp_path):
    (tmp_path / "ann" / "take.1").mkdir(parents=True)
    for pattern in ("{subject}/take.1/", "{subject}\\take.1\\"):
        assert match_files(tmp_path, pattern, [".wav"]) == ({tmp_path / "ann" / "take.1": {"subject": "ann"}}, [])


def test_workbook_with_cover_sheet_comments_and_distant_formatting_is_read(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["About this study"])
    sheet = workbook.create_sheet()
    for row in (["ID", "Age"], [7, 61, None, "came late"], ["12.0", 70.5]):
        sheet.append(row)
    sheet["XFD50000"].font = Font(bold=True)
    workbook.save(tmp_path / "t.xlsx")
    metadata = read_subject_metadata(MetadataTable(path="t.xlsx", key="ID"), tmp_path, ["007", "12"])
    assert metadata == {"007": {"table.age": "61"}, "12": {"table.age": "70.5"}}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("ID\tAge\nZoë\t61\n".encode("utf-16"), "not UTF-8 text; save it as"),
        ("ID;Age\nZoë;61\n".encode("cp1252"), "not UTF-8 text; save it as"),
        (b'ID,Age\na,61\nb,"62\nc,63\n', "t.csv:3: a quotation mark"),
        (b"ID,Age\na,61,5\n", "t.csv:2: more values"),
    ],
)
def test_unreadable_table_error_names_the_cause(tmp_path, content, message):
    (tmp_path / "t.csv").write_bytes(content)
    with pytest.raises(UserError, match=message):
        read_table(tmp_path / "t.csv", [["id"]])


def test_oversized_table_is_rejected_before_reading(tmp_path):
    with (tmp_path / "t.csv").open("wb") as file:
        file.truncate(200_000_000)
    with pytest.raises(UserError, match="the limit for a table is 100"):
        read_table(tmp_path / "t.csv", [["id"]])
