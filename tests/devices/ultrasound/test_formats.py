import contextlib
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pydicom
import pytest
import soundfile
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy.ndimage import map_coordinates, uniform_filter1d

from devices.ultrasound.capture import CaptureError
from devices.ultrasound.formats import open_capture
from devices.ultrasound.labels import find_label_file
from devices.ultrasound.scan_conversion import FanGeometry, scan_convert
from tests.test_docs import read_examples

AAA = "aaa-patkit/complete/File009.ult"
CINE = "dicom-us/examples_ybr_color.dcm"
fuzz_settings = settings(max_examples=60, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))


def read_all_frames(capture):
    return np.concatenate(list(capture.read_frames()))


@pytest.mark.parametrize(
    ("name", "count", "shape", "first", "rate", "seconds"),
    [
        (AAA, 250, (240, 320), 1.01619, 122.541, 2.926),
        ("dlc-tongue/video/Ultrax_TD_001.avi", 674, (240, 320), 0, 121.49, 5.543),
        ("dlc-tongue/video/Ultrax_TD_002.avi", 1554, (240, 320), 0, 121.49, 12.791),
        ("dlc-tongue/video/ArticulateAnonymized_11.avi", 394, (240, 320), 0, 81.55, None),
        ("dlc-tongue/video/video10.avi", 41, (240, 320), 0, 59.94, None),
        (CINE, 30, (240, 320), 0, 30, None),
        ("dicom-us/OBXXXX1A_2frame.dcm", 2, (459, 680), 0, 50, None),
        ("dicom-us/OBXXXX1A_rle_2frame.dcm", 2, (459, 680), 0, 50, None),
        ("dicom-us/US1_J2KR.dcm", 1, (480, 640), 0, 50, None),
        ("dlc-tongue/frames/video10", 20, (240, 320), 0, 50, None),
    ],
)
def test_real_captures_have_expected_shape_and_timing(data_directory, name, count, shape, first, rate, seconds):
    capture = open_capture(data_directory / name, frame_rate=50)
    assert read_all_frames(capture).shape == (count, *shape) == (len(capture.times), *capture.shape)
    assert capture.times == pytest.approx(first + np.arange(count) / rate, abs=1e-3)
    track = capture.read_audio()
    assert (track and round(len(track.samples) / track.rate, 3)) == seconds


def test_real_image_directories_yield_one_frame_per_file(data_directory):
    for directory in {path.parent for path in data_directory.rglob("*.png")}:
        assert len(read_all_frames(open_capture(directory, frame_rate=60))) == len(list(directory.glob("*.png")))


def test_open_capture_does_not_import_numba_or_scipy(data_directory):
    script = (
        "import sys, pathlib, devices.ultrasound.labels, devices.ultrasound.view\n"
        "from devices.ultrasound.formats import open_capture\n"
        "[open_capture(pathlib.Path(name)) for name in sys.argv[1:]]\n"
        "assert not {'numba', 'scipy'} & set(sys.modules)"
    )
    subprocess.run(
        [
            sys.executable,
            "-c",
            script,
            data_directory / AAA,
            data_directory / CINE,
            *data_directory.rglob("video10.avi"),
        ],
        check=True,
    )


def test_incomplete_aaa_export_error_names_missing_file(data_directory, tmp_path):
    sidecars = [path for path in data_directory.glob("aaa-*/no-ult/*") if path.suffix in (".wav", ".txt", ".param")]
    assert len(sidecars) > 30
    for sidecar in sidecars:
        with pytest.raises(CaptureError, match=r"(File0\d\d|P1_01|sample|sample_01)\.ult, is missing"):
            open_capture(sidecar)
    assert open_capture((data_directory / AAA).with_name("File009US.txt")).prompt == "007   na"
    with pytest.raises(CaptureError, match=r"File009\.param or File009US\.txt"):
        open_capture(tmp_path / shutil.copy(data_directory / AAA, tmp_path))


SETTINGS = {
    "NumVectors": "4",
    "PixPerVector": "8",
    "ZeroOffset": "3",
    "BitsPerPixel": "8",
    "Angle": "0,4",
    "FramesPerSec": "80,0",
    "TimeInSecsOfFirstFrame": "-0,5",
}


def write_aaa_export(directory, changes, size=64):
    (directory / "a.param").write_bytes("\r\n".join(f"{k}={v}" for k, v in (SETTINGS | changes).items()).encode())
    (directory / "a.ult").write_bytes(bytes(size))
    return directory / "a.ult"


def test_aaa_export_accepts_decimal_commas_and_non_utf8_prompt(tmp_path):
    (tmp_path / "a.txt").write_bytes(b"b\xe4r\r\n7/5/2019")
    capture = open_capture(write_aaa_export(tmp_path, {}))
    assert (capture.times.tolist(), capture.prompt) == ([-0.5, -0.4875], r"b\xe4r")
    with pytest.raises(CaptureError, match="truncated"):
        open_capture(write_aaa_export(tmp_path, {}, 63))


def test_sidecar_lookup_tries_case_variants(tmp_path):
    write_aaa_export(tmp_path, {}).rename(tmp_path / "a.ULT")
    (tmp_path / "a.param").rename(tmp_path / "aUS.TXT")
    (tmp_path / "a.TXT").write_text("ba")
    (tmp_path / "a.Textgrid").touch()
    soundfile.write(tmp_path / "a_Track0.WAV", np.full((80, 2), [0.5, 0]), 8000)
    capture = open_capture(tmp_path / "aUS.TXT")
    assert (capture.prompt, capture.read_audio().samples.tolist()) == ("ba", [0.25] * 80)
    assert find_label_file(tmp_path / "a.ULT").samefile(tmp_path / "a.Textgrid")


def test_documented_example_runs(tmp_path, capsys):
    exec(
        read_examples("captures.md", "python")[0].replace('"File009.ult"', repr(str(write_aaa_export(tmp_path, {})))),
        {},
    )
    assert capsys.readouterr().out == "-0.5 (2, 128, 160)\n"


@fuzz_settings
@given(st.sampled_from(list(SETTINGS)), st.text() | st.floats() | st.integers(-1, 17))
def test_fuzzed_aaa_setting_decodes_or_raises_capture_error(tmp_path, key, value):
    with contextlib.suppress(CaptureError):
        capture = open_capture(write_aaa_export(tmp_path, {key: value}))
        assert len(read_all_frames(capture)) == len(capture.times)


@pytest.mark.parametrize(
    "fan",
    [
        FanGeometry(line_count=63, depth=100, apex=32, angle=0.038),
        FanGeometry(line_count=64, depth=600, apex=120, angle=0.025),
    ],
)
def test_scan_conversion_is_bilinear_after_averaging(fan):
    scanlines = np.random.default_rng(0).integers(0, 256, (1, fan.line_count, fan.depth), np.uint8)
    line, sample, pitch = fan.locate_pixels()
    smooth = uniform_filter1d(scanlines[0].astype(float), max(1, round(pitch)))
    inside = (line > 0) & (line < fan.line_count - 1) & (sample > 2) & (sample < fan.depth - 3)
    error = scan_convert(scanlines, fan)[0] - map_coordinates(smooth, [line, sample], order=1)
    assert np.abs(error[inside]).max() < 1.5


def test_scan_conversion_puts_probe_at_bottom_and_first_scanline_left():
    scanlines = np.zeros((2, 63, 256), np.uint8)
    scanlines[0, :5], scanlines[1, :, :5] = 255, 255
    first, shallow = scan_convert(scanlines, FanGeometry(line_count=63, depth=256, apex=32, angle=0.038))
    assert first.nonzero()[1].max() < 160
    assert shallow.nonzero()[0].min() > 180


def test_image_directory_uses_natural_order_and_requires_frame_rate(tmp_path):
    for number in (10, 2, 1):
        Image.fromarray(np.full((4, 6), number * 257, np.uint16)).save(tmp_path / f"img{number}.png")
    (tmp_path / "._img1.png").write_text("a Mac's resource fork")
    assert read_all_frames(open_capture(tmp_path, frame_rate=25))[:, 0, 0].tolist() == [1, 2, 10]
    with pytest.raises(CaptureError, match="'frame_rate'"):
        open_capture(tmp_path)
    Image.new("L", (5, 5)).save(tmp_path / "img3.png")
    with pytest.raises(CaptureError, match=r"img3\.png is 5 x 5"):
        read_all_frames(open_capture(tmp_path, frame_rate=25))


@pytest.mark.parametrize(("name", "compression"), [("a.png", None), ("a.tif", None), ("a.tif", "tiff_lzw")])
def test_exif_orientation_is_applied(tmp_path, name, compression):
    stored, tags = np.arange(24, dtype=np.uint8).reshape(4, 6), Image.Exif()
    tags[0x0112] = 6
    Image.fromarray(stored).save(tmp_path / name, exif=tags, compression=compression)
    np.testing.assert_array_equal(read_all_frames(open_capture(tmp_path, frame_rate=1))[0], np.rot90(stored, -1))


def test_dicom_decodes_or_error_names_transfer_syntax(tmp_path):
    bundled = Path(pydicom.__file__).parent / "data" / "test_files"
    header = pydicom.dcmread(bundled / "image_dfl.dcm")
    np.testing.assert_array_equal(
        read_all_frames(open_capture(bundled / "image_dfl.dcm", frame_rate=1))[0], header.pixel_array
    )
    with pytest.raises(CaptureError, match=r"JPEG Extended.* install pylibjpeg"):
        open_capture(bundled / "JPGExtended.dcm", frame_rate=1)
    header = pydicom.dcmread(bundled / "examples_ybr_color.dcm")
    header.file_meta.TransferSyntaxUID = pydicom.uid.MPEG4HP41
    header.save_as(tmp_path / "a.dcm")
    with pytest.raises(CaptureError, match=r"stored as MPEG-4 .* as a video file"):
        open_capture(tmp_path / "a.dcm")


def test_dicom_reads_frame_times_and_exposes_no_header_values(data_directory, tmp_path):
    header = pydicom.dcmread(data_directory / "dicom-us/OBXXXX1A_rle_2frame.dcm")
    header.PatientName = header.PatientID = "Secret"
    header.save_as(tmp_path / "IM0001")
    with pytest.raises(CaptureError, match="'frame_rate'"):
        open_capture(tmp_path / "IM0001")
    header.FrameTimeVector = [0, 12.5]
    header.save_as(tmp_path / "IM0001")
    capture = open_capture(tmp_path / "IM0001")
    read_all_frames(capture)
    assert capture.times.tolist() == [0, 0.0125]
    assert "Secret" not in repr(vars(capture))
    header.PhotometricInterpretation = "SECRET"
    header.save_as(tmp_path / "IM0001")
    with pytest.raises(CaptureError) as error:
        read_all_frames(open_capture(tmp_path / "IM0001"))
    assert "SECRET" not in str(error.value)


@pytest.mark.parametrize("name", ["dicom-us/OBXXXX1A_rle_2frame.dcm", "dlc-tongue/video/video10.avi"])
@fuzz_settings
@given(st.dictionaries(st.integers(0, 6500), st.integers(0, 255), max_size=8), st.none() | st.integers(0, 90_000))
def test_corrupted_file_decodes_or_raises_capture_error(data_directory, tmp_path, name, changes, length):
    corrupted = bytearray((data_directory / name).read_bytes())
    for index, value in changes.items():
        corrupted[index] = value
    path = tmp_path / (data_directory / name).name
    path.write_bytes(corrupted[:length])
    with contextlib.suppress(CaptureError):
        capture = open_capture(path, frame_rate=30)
        assert read_all_frames(capture).shape == (len(capture.times), *capture.shape)
        capture.read_audio()
