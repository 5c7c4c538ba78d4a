import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from devices.ultrasound.capture import CaptureError
from devices.ultrasound.formats import open_capture
from devices.ultrasound.resize import resize_frames
from devices.ultrasound.standard import standardise
from devices.ultrasound.view import View, check_view

shapes = st.tuples(st.integers(1, 200), st.integers(1, 200))


def list_retained_indices(capture):
    times = np.concatenate([times for times, _ in standardise(capture, View(size=capture.shape))])
    return np.searchsorted(capture.times, times).tolist()


def generate_noise(*shape):
    return np.random.default_rng(0).integers(0, 256, shape, np.uint8)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(shapes, shapes, st.booleans())
def test_resizing_agrees_with_pillow(source, target, sharp):
    images = generate_noise(2, *source) // 128 * 255 if sharp else generate_noise(2, *source)
    expected = [np.asarray(Image.fromarray(p).resize(target[::-1], Image.Resampling.BICUBIC)) for p in images]
    assert np.abs(resize_frames(images, target).astype(int) - expected).max() <= 1


def test_crop_precedes_mirror_and_flip(build_capture):
    capture = build_capture(generate_noise(3, 20, 30))
    [(times, images)] = standardise(capture, View(crop=(2, 1, 12, 9), mirror=True, flip=True, offset=0.5, size=(8, 10)))
    assert np.array_equal(images, capture.images[:, 8:0:-1, 11:1:-1])
    assert np.array_equal(times, capture.times + 0.5)
    with pytest.raises(CaptureError, match="30 wide and 20 high"):
        check_view(capture, View((0, 0, 20, 30)))


@pytest.mark.parametrize("block_size", [1, 2, 7, 100])
def test_duplicates_are_dropped_despite_moving_cursor_for_any_block_size(build_capture, block_size):
    source = np.repeat(np.arange(10), [2, 1, 3, 2, 2, 1, 4, 2, 2, 1])
    images = 100 + generate_noise(10, 120, 160)[source] // 64
    for index, image in enumerate(images):
        image[10:22, 7 * index : 7 * index + 8] = 255
    assert (
        list_retained_indices(build_capture(images, block_size=block_size))
        == np.unique(source, return_index=True)[1].tolist()
    )


def test_static_intervals_are_retained(build_capture):
    moving = generate_noise(10, 48, 64)
    images = np.concatenate([moving, moving[-1:].repeat(20, 0), moving, 100 + generate_noise(20, 48, 64) // 64, moving])
    assert list_retained_indices(build_capture(images)) == list(range(70))
    assert list_retained_indices(build_capture(images[:1])) == [0]


def test_only_duplicates_are_dropped_from_real_videos(data_directory):
    assert set(range(41)) - set(
        list_retained_indices(open_capture(data_directory / "dlc-tongue/video/video10.avi"))
    ) == {5, 29}
    assert len(list_retained_indices(open_capture(data_directory / "dlc-tongue/video/Ultrax_TD_001.avi"))) == 674


@pytest.mark.parametrize(("crf", "max_missed"), [(18, 0), (23, 3), (26, 13)])
def test_duplicates_are_detected_after_lossy_coding(data_directory, encode_video, tmp_path, crf, max_missed):
    """Coarse coding spreads a change into the next duplicate, which is then retained. No unique frame is dropped."""
    source = (np.arange(59) * 0.55).astype(int)
    images = next(open_capture(data_directory / "dlc-tongue/video/Ultrax_TD_001.avi").read_frames())[source]
    retained = list_retained_indices(open_capture(encode_video(tmp_path / "a.mp4", images, crf)))
    unique_indices = {*np.unique(source, return_index=True)[1].tolist(), 58}
    assert unique_indices <= set(retained)
    assert len(retained) - len(unique_indices) <= max_missed
