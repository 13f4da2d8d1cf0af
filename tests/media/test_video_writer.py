"""With a network that changes nothing, a clip comes out as it went in, though it is encoded again."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from clips import STILL, frames, means, sound, write_clip

from csd_basicsr.media import formats

SUFFIXES = [".mp4", ".m4v", ".3gp", ".mov", ".mkv", ".mts", ".m2ts", ".avi", ".webm"]
PATCHES = np.array([(0, 0, 0), (9, 9, 9), (200, 60, 20), (30, 160, 90), (246, 246, 246)], np.uint8)
CHART = np.tile(PATCHES.repeat(32, axis=0), (48, 1, 1))


@pytest.fixture
def passed_through(basicsr, unchanging, monkeypatch):
    monkeypatch.setattr("csd_basicsr.cli.enhance.DEFAULT_MIN_CHANGE", 0)  # or it would be copied

    def run(name, status=0):
        outcome = basicsr("enhance", name, "-o", "out", "--model", unchanging, status=status)
        assert status or Path("out", name).read_bytes() != Path(name).read_bytes()
        return outcome.err if status else Path("out", name)

    return run


def patches(path):
    return np.array([means(path, slice(left + 8, left + 24))[0] for left in range(0, 160, 32)])


def test_every_container_is_tried():
    assert {suffix for suffix, kind in formats.BY_SUFFIX.items() if hasattr(kind, "muxer")} == set(SUFFIXES)


@pytest.mark.parametrize(("color_range", "colorspace"), [(1, 1), (2, 1), (2, 5)])
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_levels_shape_and_sound_are_kept(suffix, color_range, colorspace, passed_through):
    name, video = f"a{suffix}", "libvpx-vp9" if suffix == ".webm" else "libx264"
    tags = {"color_range": color_range, "colorspace": colorspace, "sample_aspect_ratio": Fraction(4, 3)}
    write_clip(name, [CHART] * 3, video=video, **tags)
    result = passed_through(name)
    assert np.abs(patches(result) - patches(name)).max() <= 3 and np.abs(patches(name) - PATCHES).max() <= 3
    assert sound(result) == sound(name) and len(frames(result)) == 3
    with av.open(name) as before, av.open(str(result)) as after:
        assert after.streams.video[0].display_aspect_ratio == before.streams.video[0].display_aspect_ratio


def test_a_cameras_full_range_mjpeg_keeps_its_shadows(passed_through):
    write_clip("a.avi", [CHART] * 3, video="mjpeg", pix_fmt="yuvj420p", color_range=2)
    assert np.abs(patches(passed_through("a.avi")) - PATCHES).max() <= 3


def test_a_time_base_that_the_encoder_cannot_count_in(passed_through):
    write_clip("a.avi", [STILL] * 9, video="mjpeg", pix_fmt="yuvj420p", rate=Fraction(1000000, 33333))
    before, after = frames("a.avi"), frames(passed_through("a.avi"))
    assert [frame.time for frame in after] == pytest.approx([frame.time for frame in before], abs=1e-5)


def test_an_encoders_error_does_not_blame_the_input(passed_through):
    write_clip("a.avi", [np.zeros((16, 8200, 3), np.uint8)], video="mjpeg", pix_fmt="yuvj420p")  # too wide for MPEG-4
    error = passed_through("a.avi", status=1)
    assert "cannot write its result as mpeg4" in error and "damaged" not in error


def test_a_camcorders_lpcm_sound_is_kept(passed_through):
    write_clip("a.mts", [STILL] * 8, audio="pcm_bluray", options={"mpegts_m2ts_mode": "1"})
    assert sound(passed_through("a.mts")) == sound("a.mts")


def test_sound_that_the_container_cannot_hold_is_named_with_a_remedy(passed_through):
    write_clip("a.mov", [STILL] * 2, audio="pcm_alaw")
    Path("a.mp4").write_bytes(Path("a.mov").read_bytes())
    assert "its pcm_alaw audio cannot be stored in mp4; rename it to .mov" in passed_through("a.mp4", status=1)
    assert sound(passed_through("a.mov")) == sound("a.mov")


@pytest.mark.parametrize("suffix", [".webm", ".avi"])
def test_ten_bits_are_written_as_eight_where_the_encoder_has_no_more(suffix, basicsr):
    write_clip("a.mkv", [CHART] * 2, pix_fmt="yuv420p10le", audio="libopus" if suffix == ".webm" else "mp3")
    told = basicsr("enhance", "a.mkv", "-o", f"b{suffix}", "--strength", "0").out
    depth = frames(f"b{suffix}")[0].format.components[0].bits
    assert ("bits beyond 8" in told) == (depth == 8)
    assert np.abs(patches(f"b{suffix}") - PATCHES).max() <= 4


def test_hdr_is_refused_where_the_encoder_has_only_eight_bits(basicsr):
    if "yuv420p10le" in [layout.name for layout in av.Codec("libvpx-vp9", "w").video_formats]:
        pytest.skip("this build of VP9 has 10 bits")
    write_clip("a.mkv", [STILL] * 2, pix_fmt="yuv420p10le", audio="libopus", color_trc=18)
    assert "it is HDR, which WEBM cannot hold in 8 bits" in basicsr("enhance", "a.mkv", "-o", "b.webm", status=1).err
