import pytest

from lab.notebook import artefacts
from lab.notebook.records import Artefact
from lab.report.export import sanitise_file_name
from tests.lab.report.test_redaction import build_point, read_csv, write_outputs, write_run

KINDS = ("audio", "capture", "frames", "transcript", "table")


def export_kinds(directory, personal=False, device="remote", **point_overrides):
    trial_artefacts = [
        Artefact(kind, kind, {}, b"data", ".bin", ("anon01",), always_retained=True)
        for kind in KINDS
        if kind != "transcript"
    ]
    trial_artefacts.append(artefacts.build_transcript("transcript", "  0.100000 > 00ff\n", ["anon01"]))
    point = build_point({}, **point_overrides)
    point["algorithms"][0]["device"] = device
    write_run(directory, "run", [point], trial_artefacts=trial_artefacts)
    write_outputs(directory, "run", personal=personal)
    listed = {row["kind"] for row in read_csv(directory / "output/artefacts.csv")}
    assert {path.name.split("-")[1].split(".")[0] for path in (directory / "output").rglob("a0-*")} == listed
    return listed


def test_exported_names_are_not_windows_devices():
    assert [sanitise_file_name(name) for name in ("aux", "COM1.x", "auxiliary")] == ["_aux", "_COM1.x", "auxiliary"]


@pytest.mark.parametrize(
    "point_overrides",
    [
        {"synthetic": False},
        {"settings": {"interferers": {"corpus": "librispeech"}}},
        {"settings": {"noise": [{"kind": "file", "path": "babble.wav"}]}},
        {"path_kind": "hardware"},
    ],
)
def test_export_omits_real_voices_and_says_how_to_get_them(tmp_path, caplog, point_overrides):
    assert export_kinds(tmp_path, **point_overrides) == {"table"}
    assert "2 audio, 2 capture, 2 frames, 2 transcript). --personal adds them" in caplog.text


@pytest.mark.parametrize(("synthetic", "personal"), [(True, False), (False, True)])
def test_export_writes_synthetic_or_requested_voices(tmp_path, caplog, synthetic, personal):
    assert export_kinds(tmp_path, personal, synthetic=synthetic) == set(KINDS)
    assert not caplog.text


def test_export_writes_a_console_transcript_which_holds_no_audio(tmp_path):
    assert export_kinds(tmp_path, device=None, synthetic=False) == {"table", "transcript"}
