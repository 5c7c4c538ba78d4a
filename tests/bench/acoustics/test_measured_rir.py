import h5py
import numpy as np
import pytest
import soundfile
import typer
from PIL import Image, ImageColor
from scipy.signal import oaconvolve
from typer.testing import CliRunner

from bench.acoustics.measured_rir import load_measured_responses
from bench.acoustics.response_files import list_path_sources, read_sources
from bench.acoustics.reverberation import analyse_reverberation, remove_dc_offset
from bench.acoustics.shoebox import DELAY_SAMPLES
from bench.acoustics.simulated_rir import simulate_responses
from bench.cli.measure import measure_room
from bench.rig import swept_sine
from bench.scenario.scene_schema import Measurement, Node, Room
from devices.kinds.soundcard import driver
from lab.errors import UserError
from tests.bench.signal_path.test_simulated_room import compute_energy_ratio_db, simulate_scene

MEASURED = "room={responses: office}", "speakers=[{seconds: 1}, {seconds: 1}]"


def build_responses(rt60, rate, channels, seed=0):
    """Return a direct sound that reaches each channel 3 samples after the last, and a tail with half its energy."""
    tails = np.random.default_rng(seed).normal(size=(channels, rate)) * 10 ** (-3 * np.arange(rate) / rate / rt60)
    tails[:, : rate // 100] = 0
    tails *= np.sqrt(0.5 / (tails**2).sum(axis=1, keepdims=True))
    tails[range(channels), 30 + 3 * np.arange(channels)] = 1
    return tails / 4


def analyse_path(path):
    return [
        analyse_reverberation(remove_dc_offset(responses), rate)
        for responses, rate in read_sources(list_path_sources(path))
    ]


@pytest.fixture
def office(workspace):
    (directory := workspace.directory / "office").mkdir()
    for n in range(3):
        floor = np.random.default_rng(9).normal(0.01, 1e-4, (10, 48000))
        soundfile.write(directory / f"seat{n}.wav", (build_responses(0.4, 48000, 10, n) + floor).T, 48000, "FLOAT")
    return directory


@pytest.mark.parametrize("rt60", [0.2, 0.6])
def test_sweep_recovers_rt60_of_simulated_room(rt60):
    mics = np.array([[1, 1, 1.2], [3, 3.5, 1.4], [4, 1, 2]])
    (responses,), expected_rt60 = simulate_responses(
        Room(size=(5, 4, 3), rt60=rt60), np.array([[2, 2.2, 1.5]]), mics, 16000, 0
    )
    played = 0.03 * swept_sine.generate_sweep(3, 16000)
    distorted = np.pad(played + played**2, (1234, 16000))
    recording = oaconvolve(distorted[None], responses, axes=1)
    recording += np.random.default_rng(0).normal(0.01, recording.std() / 30, recording.shape)
    analysis = analyse_reverberation(
        remove_dc_offset(swept_sine.trim_to_arrival(swept_sine.deconvolve_sweep(recording, played), 1.5, 16000)), 16000
    )
    assert analysis.rt60 == pytest.approx(expected_rt60, rel=0.05)
    assert analysis.drr == pytest.approx(analyse_reverberation(responses, 16000).drr, abs=0.7)


@pytest.mark.parametrize("floor", [0, 1e-5, 1e-4, 5e-4])
def test_noise_floor_does_not_change_rt60_or_drr(floor):
    analysis = analyse_reverberation(
        build_responses(0.5, 16000, 2) + np.random.default_rng(1).normal(0, floor, (2, 16000)), 16000
    )
    assert (analysis.rt60, analysis.drr) == (pytest.approx(0.5, rel=0.05), pytest.approx(3, abs=0.3))


def test_a_response_without_reflections_has_no_rt60():
    response = np.random.default_rng(0).normal(0, 1e-4, (1, 16000))
    response[0, 50] = 1
    analysis = analyse_reverberation(response, 16000)
    assert (analysis.rt60, analysis.floor_index < 400, analysis.drr > 40) == (0, True, True)


@pytest.mark.parametrize("rate", [16000, 48000])
def test_ringing_of_the_sweep_is_not_reported_as_reverberation(rate):
    played = 0.03 * swept_sine.generate_sweep(5, rate)
    recording = np.pad(played, (1234, 2 * rate))[None]
    recording = recording + np.random.default_rng(0).normal(0, 1e-6, recording.shape)
    assert (
        analyse_reverberation(
            remove_dc_offset(swept_sine.trim_to_arrival(swept_sine.deconvolve_sweep(recording, played), 1.5, rate)),
            rate,
        ).rt60
        == 0
    )


def test_rt60_that_cannot_be_fitted_is_not_stored_as_zero(tmp_path):
    noisy = build_responses(0.5, 16000, 1) + np.random.default_rng(1).normal(0, 0.01, (1, 16000))
    soundfile.write(tmp_path / "noisy.wav", noisy.T, 16000, "FLOAT")
    _, conditions = load_measured_responses(
        [Measurement(path=tmp_path)], np.array([[0, np.nan, np.nan]]), [Node(at=(0, 0, 0))], 16000
    )
    assert list(conditions) == ["drr"]


def test_published_rooms_have_expected_rt60(shared):
    assert all(0.27 < analysis.rt60 < 0.34 for analysis in analyse_path(shared / "data/audio/surrey-brir/Room_A"))
    assert all(analysis.rt60 == 0 for analysis in analyse_path(shared / "data/audio/surrey-brir/Anechoic"))
    for analysis in analyse_path(shared / "data/audio/polimi-estick-rir"):
        assert 0.35 < analysis.rt60 < 0.55
        assert 0.1 < analysis.floor_index / 48000 < 0.25


def test_talkers_are_drawn_from_distinct_measured_sources(workspace, office):
    positions = np.array([trial.seats[:, 0] for trial in workspace.check(*MEASURED, "repeats=40").points[0].trials])
    assert {tuple(pair) for pair in positions} == {(a, b) for a in range(3) for b in range(3) if a != b}
    received = simulate_scene(workspace, *MEASURED, "speakers.0.source=seat2")
    assert compute_energy_ratio_db(received.images[:, 0].sum(axis=0), received.noise[0]) == pytest.approx(30, abs=0.01)
    assert received.images[0].std() == pytest.approx(0.03, rel=0.4)


def test_preprocessing_removes_dc_and_noise_floor_and_preserves_delays(office):
    nodes = [Node(at=(0, 0, 0), receivers=[6]), Node(at=(0, 0, 0)), Node(at=(0, 0, 0), receivers=[0])]
    (responses,), conditions = load_measured_responses(
        [Measurement(path=office)], np.array([[1, np.nan, np.nan]]), nodes, 16000
    )
    assert (responses.argmax(axis=1) - DELAY_SAMPLES).tolist() == [16, 17, 10]
    assert 0.15 < responses.shape[1] / 16000 < 0.35
    assert abs(responses[:, 1000:].mean()) < 1e-3
    assert conditions == {"rt60": pytest.approx(0.4, rel=0.05), "drr": pytest.approx(3, abs=0.3)}


def test_sofa_file_provides_source_positions(workspace):
    with h5py.File(workspace.directory / "hall.sofa", "w") as file:
        file["Data.IR"] = np.array([build_responses(0.2, 16000, 8, n) for n in range(3)])
        file["Data.SamplingRate"], file["Data.Delay"] = [16000.0], [[5] + [0] * 7]
        file["SourcePosition"] = [[0, 0, 2], [90, 0, 2], [180, 90, 1]]
        file["SourcePosition"].attrs["Type"] = np.bytes_("spherical")
    options = (
        "room={responses: hall.sofa}",
        "speakers.0.at=[0, 2, 0]",
        "speakers.1.at={within: [[-1, -1, 0], [1, 1, 2]]}",
    )
    np.testing.assert_allclose(workspace.check(*options).points[0].trials[0].seats, [[0, 2, 0], [0, 0, 1]])
    assert next(read_sources(list_path_sources(workspace.directory / "hall.sofa")))[0].argmax(axis=1)[:2].tolist() == [
        35,
        33,
    ]
    assert simulate_scene(workspace, *options).mixture.shape == (8, 24000)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"Data.IR": np.ones((1, 1, 31_000)), "Data.SamplingRate": [1000]}, "lasts 31 s"),
        ({"Data.SamplingRate": [48]}, "is 48; expected 1,000 to 1,000,000 Hz"),
        ({"Data.SamplingRate": np.zeros(0)}, "damaged, or not a SOFA file"),
        ({"SourcePosition": [[0, np.nan, 0]]}, "SourcePosition holds NaN or infinite values"),
    ],
)
def test_invalid_sofa_header_is_rejected(tmp_path, changes, message):
    with h5py.File(tmp_path / "a.sofa", "w") as file:
        valid = {"Data.IR": np.ones((1, 1, 9)), "Data.SamplingRate": 48000, "SourcePosition": [[1, 0, 0]]}
        file.update(valid | changes)
        file["SourcePosition"].attrs["Type"] = "cartesian"
    with pytest.raises(UserError, match=message):
        list_path_sources(tmp_path / "a.sofa")


@pytest.mark.parametrize(
    ("name", "rate", "file_format", "subtype"),
    [("A.WAV", 44100, "WAV", "PCM_16"), ("房间 1.wav", 96000, "WAVEX", "PCM_24"), ("a.flac", 8000, "FLAC", "PCM_24")],
)
def test_analysis_is_independent_of_file_format(tmp_path, name, rate, file_format, subtype):
    soundfile.write(tmp_path / name, build_responses(0.3, rate, 3).T, rate, subtype, format=file_format)
    (tmp_path / f"._{name}").write_text("a Mac's resource fork")
    (analysis,) = analyse_path(tmp_path)
    assert (analysis.rt60, analysis.drr) == (pytest.approx(0.3, rel=0.05), pytest.approx(3, abs=0.3))


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("sweep={room.rt60: [0.2, 0.4]}", "cannot be set or swept"),
        ("nodes.west.receivers=[7, 8, 9, 10]", "needs channel 10"),
        ("nodes.west.receivers=[3, 4, 5, 6]", "channel 3 .* already"),
        ("speakers.0.source=seat7", "no measured source is called"),
        ("speakers.0.at=[1, 1, 1]", "no source was measured at"),
        ("speakers.*.source=seat1", "no free position"),
        ("room.responses=small.yaml", "small.yaml: damaged, or not audio"),
    ],
)
def test_scene_that_does_not_match_measurements_is_rejected(workspace, office, option, message):
    with pytest.raises(UserError, match=message):
        workspace.check(*MEASURED, option)


def test_measure_writes_loadable_responses_and_never_overwrites(tmp_path, monkeypatch):
    def fake_play_and_record(device, signal, rate, outputs, inputs):
        assert np.abs(signal).max() < 0.04
        received = oaconvolve(np.pad(signal, ((0, 0), (2000, 0))), build_responses(0.3, rate, 3), axes=1) * [
            [1],
            [1],
            [0],
        ]
        return (received + np.random.default_rng(0).normal(0, 1e-4, received.shape))[inputs]

    def run_measure(name, *options):
        (app := typer.Typer()).command()(measure_room)
        arguments = [str(tmp_path / name), "--rate", "16000", "--seconds", "2", "--tail", "1", *options]
        return CliRunner().invoke(app, arguments, catch_exceptions=False).output

    monkeypatch.setattr(driver, "play_and_record", fake_play_and_record)
    monkeypatch.setattr("bench.cli.output._prepare_output", lambda: None)
    printed = run_measure("room/workspace.wav", "--input", "0", "--input", "1")
    (analysis,) = analyse_path(tmp_path / "room")
    assert analysis.rt60 == pytest.approx(0.3, rel=0.05)
    assert f"{round(analysis.rt60, 3)}" in printed
    assert run_measure("room", "--read") == printed
    with Image.open(tmp_path / "room/workspace.png") as plot:
        colours = {colour for _, colour in plot.convert("RGB").getcolors(2**24)}
    assert ImageColor.getrgb("royalblue") in colours
    with pytest.raises(UserError, match="never overwritten"):
        run_measure("room/workspace.wav")
    with pytest.raises(UserError, match="input 2 did not receive"):
        run_measure("room/silent.wav", "--input", "0", "--input", "2")
    assert len(list((tmp_path / "room").iterdir())) == 2
