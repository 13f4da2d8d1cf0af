"""What phones and camcorders record, through `basicsr enhance`."""

from pathlib import Path

import av
import numpy as np
import pytest
from clips import STILL, frames, write_clip

from csd_basicsr.media.hdr import HLG, PQ, REFERENCE_WHITE, enhance_hdr

BT2020 = 9


def luma(frame):
    [plane, *_], depth = frame.planes, frame.format.components[0].bits
    return np.frombuffer(plane, "u1" if depth == 8 else "<u2").reshape(frame.height, -1)[:, : frame.width] / 2**depth


def write_video(name, pictures, codec_options=None, tags=None, stills=0, chapters=()):
    with av.open(name, "w", container_options={"movflags": "use_metadata_tags"} if tags else {}) as clip:
        clip.metadata.update(tags or {})
        clip.set_chapters(list(chapters))
        tracks = [[STILL] * stills, pictures] if stills else [pictures]
        streams = [
            clip.add_stream("libx264", 25, {"crf": "10"} | (codec_options or {}), width=96, height=64) for _ in tracks
        ]
        for stream, track in zip(streams, tracks, strict=True):
            for picture in track:
                clip.mux(stream.encode(av.VideoFrame.from_ndarray(picture)))
            clip.mux(stream.encode())


@pytest.mark.parametrize("transfer", [HLG, PQ])
def test_hdr_stays_hdr_and_hevc_and_its_highlights_stay_as_they_are(transfer, basicsr):
    picture = STILL // 2 + 10
    picture[:16, :16] = 220
    colour = {"color_trc": transfer, "color_primaries": BT2020, "colorspace": BT2020}
    write_clip("a.mov", [picture] * 3, pix_fmt="yuv420p10le", video="libx265", **colour)
    basicsr("enhance", "a.mov", "-o", "out")
    with av.open("out/a.mov") as clip:
        assert (clip.streams.video[0].codec_context.name, clip.streams.video[0].codec_context.codec_tag) == (
            "hevc",
            "hvc1",
        )
    before, after = frames("a.mov")[-1], frames("out/a.mov")[-1]
    assert after.format.name == "yuv420p10le" and {key: getattr(after, key) for key in colour} == colour
    assert (
        luma(after)[32:].mean() > luma(before)[32:].mean() + 0.05
        and luma(after)[32:].max() < REFERENCE_WHITE[transfer] + 0.03
    )
    assert luma(after)[4:12, 4:12].mean() == pytest.approx(luma(before)[4:12, 4:12].mean(), abs=0.005)
    assert "AVI cannot hold" in basicsr("enhance", "a.mov", "-o", "a.avi", status=1).err


@pytest.mark.parametrize("transfer", [HLG, PQ])
def test_the_way_through_sdr_changes_no_level_of_ten_bits(transfer):
    levels = np.arange(0, 65536, 64, np.uint16).reshape(32, 32, 1)
    assert np.abs(enhance_hdr(lambda sdr: sdr, levels, transfer).astype(int) - levels).max() < 32


def test_a_track_of_stills_is_left_out_but_a_second_clip_is_refused(basicsr):
    write_video("a.mp4", [STILL] * 12, stills=2)
    write_video("b.mp4", [STILL] * 12, stills=12)
    told = basicsr("enhance", "?.mp4", "-o", "out", status=1)
    assert len(frames("out/a.mp4")) == 12 and "still pictures (1 file)" in told.out and "2 video streams" in told.err


@pytest.mark.parametrize("name", ["a.mov", "a.mp4"])
def test_place_camera_date_capture_rate_chapters_and_xmp_are_kept(name, basicsr):
    tags = {
        "com.apple.quicktime.location.ISO6709": "+51.5334-000.1255/",
        "com.apple.quicktime.model": "Lumen 3",
        "com.apple.quicktime.creationdate": "2023-05-09T12:41:46+0100",
        "com.android.capture.fps": "240.000000",
    }
    chapter = {"id": 0, "start": 0, "end": 2, "time_base": av.AVRational(1, 25), "metadata": {"title": "Dusk"}}
    write_video(name, [STILL] * 2, tags=tags, chapters=[chapter])
    box = b"uuid" + bytes.fromhex("be7acfcb97a942e89c71999491e3afac") + "<x>été</x>".encode()
    Path(name).write_bytes(Path(name).read_bytes() + (len(box) + 4).to_bytes(4, "big") + box)
    basicsr("enhance", name, "-o", "out")
    with av.open(f"out/{name}", options={"export_xmp": "1"}) as clip:
        assert (tags | {"xmp": "<x>été</x>"}).items() <= clip.metadata.items()
        assert [each["metadata"]["title"] for each in clip.chapters()] == ["Dusk"]


def test_an_interlaced_clip_is_deinterlaced_and_keeps_its_times_and_its_camcorders_data(basicsr):
    combed = [STILL.copy() for _ in range(6)]
    for number, picture in enumerate(combed):
        picture[::2, 16 * number :][:, :8] = picture[1::2, 16 * number + 8 :][:, :8] = 70
    write_video("plain.mts", combed, {"x264-params": "tff=1"})
    with av.open("plain.mts") as plain, av.open("a.mts", "w") as clip:
        stream = clip.add_stream_from_template(plain.streams.video[0])
        marker = "h264_metadata=sei_user_data=17ee8c60-f84d-11d9-8cd6-0800200c9a66+MDPM"
        marking = av.BitStreamFilterContext(marker, plain.streams.video[0], stream)
        for packet in (each for whole in plain.demux() if whole.size for each in marking.filter(whole)):
            packet.stream = stream
            clip.mux(packet)
    assert "interlacing (1 file)" in basicsr("enhance", "a.mts", "-o", "out").out
    before, after = frames("a.mts"), frames("out/a.mts")
    assert np.allclose(*(np.diff([frame.time for frame in each]) for each in (before, after)))
    comb_before, comb_after = (
        np.abs(np.diff(luma(each[3]), axis=0)).mean() / luma(each[3]).mean() for each in (before, after)
    )
    assert comb_after < comb_before / 2 and b"MDPM" in Path("out/a.mts").read_bytes()
