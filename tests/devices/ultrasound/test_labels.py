import contextlib
from itertools import pairwise

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from praatio import textgrid

from devices.ultrasound.capture import CaptureError, Segment
from devices.ultrasound.labels import find_label_file, read_labels, read_mlf

TEXTGRID = '''File type = "ooTextFile"
Object class = "TextGrid"

xmin = -0.5
xmax = 2
tiers? <exists>
size = 1
item []:
    item [1]:
        class = "IntervalTier"
        name = "Phones"
        xmin = -0.5
        xmax = 2
        intervals: size = 3
        intervals [1]:
            xmin = -0.5
            xmax = 1e-07
            text = ""
        intervals [2]:
            xmin = -0
            xmax = 1
            text = "a ""ʃ""
item [2]"
        intervals [3]:
            xmin = 1.0000001
            xmax = 2
            text = "7"'''
MLF = '#!MLF!#\n"*/a.lab"\n0 100000 sil-b+a -3.5 BA\n100000 100000 sp\n100000 300000 a\n.\n"C:\\x\\b.rec"\nb\na\n.\n'


def test_real_textgrids_match_praatio_or_raise_specific_error(data_directory):
    errors = {}
    for path in data_directory.rglob("*.TextGrid"):
        try:
            read_labels(path)
        except CaptureError as error:
            errors[path.stem] = str(error)
        # praatio rejects the overlaps in these two files.
        if path.stem in ("long_format", "short_format"):
            assert all(a.end <= b.start for a, b in pairwise(read_labels(path, "1")))
        elif path.stem != "empty_textgrid":
            tiers = textgrid.openTextgrid(str(path), False, "silence", "rename").tiers
            first = next(tier for tier in tiers if tier.tierType == "IntervalTier")
            assert [s.label for s in read_labels(path, "1") if s.label] == [entry.label for entry in first.entries]
    assert "is empty" in errors.pop("empty_textgrid")
    assert all("set 'tier'" in message for message in errors.values())
    assert not {"File009", "sample_01", "mary", "ipa", "bobby_phones_elan"} & set(errors)


def test_real_htk_and_esps_files_are_parsed(data_directory):
    phones = read_labels(data_directory / "labels/htk-arctic/arctic_a0009_phone.lab")
    assert phones[1] == Segment(0.13, 0.205, "hh")
    assert read_labels(data_directory / "labels/htk-arctic/arctic_a0009_state.lab") == phones
    assert [len(read_labels(path)) for path in sorted(data_directory.glob("labels/htk-merlin/*.lab"))] == [20, 71]
    assert read_labels(data_directory / "aaa-pyult/no-ult/sample_01.words")[2] == Segment(0.56, 0.77, "wir")
    assert read_labels(data_directory / "aaa-pyult/no-ult/sample_01.phoneswithQ")[6] == Segment(0.93, 0.98, "f")
    assert find_label_file(data_directory / "aaa-pyult/no-ult/sample_01.ult").suffix == ".TextGrid"
    assert find_label_file(data_directory / "dlc-tongue/video/video10.avi") is None


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_textgrid_parses_signs_exponents_quotes_and_rounding_gaps(tmp_path, encoding):
    (tmp_path / "a.TextGrid").write_text(TEXTGRID, encoding, newline="\r\n")
    expected = [Segment(-0.5, 1e-7, ""), Segment(1e-7, 1, 'a "ʃ"\nitem [2]'), Segment(1, 2, "7")]
    assert read_labels(tmp_path / "a.TextGrid") == expected


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.TextGrid", b"", "is empty"),
        ("a.TextGrid", TEXTGRID[:-30].encode(), "2 of its 3 entries"),
        ("a.lab", b"0 100000 \xe4", "UTF-8"),
        ("a.lab", b"0 200000 a\n100000 300000 b", "before the last label ends"),
        ("a.lab", b"0 200000 a\nb", r"a\.lab:2"),
    ],
)
def test_invalid_label_files_are_rejected(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(CaptureError, match=message):
        read_labels(tmp_path / name)


def test_master_label_files_and_times_in_seconds_are_parsed(tmp_path):
    (tmp_path / "a.mlf").write_text(MLF)
    assert read_mlf(tmp_path / "a.mlf") == {"a": [Segment(0, 0.01, "b"), Segment(0.01, 0.03, "a")], "b": ["b", "a"]}
    (tmp_path / "a.lab").write_text("0.5 2 Good morning\n")
    assert read_labels(tmp_path / "a.lab") == [Segment(0.5, 2, "Good morning")]


SEED_FILES = {
    ".TextGrid": TEXTGRID,
    ".mlf": MLF,
    ".lab": "0 50000 a[2]\n50000 90000 a[3]\n",
    ".words": "#\n0.1 1 a\n0.2 1 b\n",
}
TOKENS = st.sampled_from(['"', "\n", " ", "-", "1e999", "nan", '"TextTier"', '"IntervalTier"', "#", "///", ".", "9"])


@settings(max_examples=400, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(
    st.sampled_from(list(SEED_FILES)),
    st.lists(st.tuples(st.integers(0, 600), st.integers(0, 12), TOKENS | st.text(max_size=3)), max_size=4),
)
def test_fuzzed_label_file_gives_sorted_segments_or_capture_error(tmp_path, suffix, edits):
    text = SEED_FILES[suffix]
    for index, length, token in edits:
        index %= len(text) + 1
        text = text[:index] + token + text[index + length :]
    path = tmp_path / f"a{suffix}"
    path.write_text(text, "utf-8")
    with contextlib.suppress(CaptureError):
        for labels in read_mlf(path).values() if suffix == ".mlf" else [read_labels(path)]:
            timed = [label for label in labels if isinstance(label, Segment)]
            assert all(a.start < a.end <= b.start < b.end for a, b in pairwise(timed))


@pytest.mark.parametrize(
    "text", ["0,00 0,25 a\n0,25 0,5 b", "0.0,0.25,a\n0.25,0.5,b", "0;2500000;a\n2500000;5000000;b"]
)
def test_times_with_unsupported_separators_are_rejected(tmp_path, text):
    (tmp_path / "x.lab").write_text(text)
    with pytest.raises(CaptureError, match="a point in decimals"):
        read_labels(tmp_path / "x.lab")


def test_textgrid_with_decimal_commas_is_rejected(tmp_path):
    (tmp_path / "x.TextGrid").write_text('File type = "ooTextFile"\nObject class = "TextGrid"\nxmin = 0\nxmax = 1,5\n')
    with pytest.raises(CaptureError, match="decimal commas"):
        read_labels(tmp_path / "x.TextGrid")
