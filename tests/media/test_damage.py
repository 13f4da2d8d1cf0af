"""Damage and values that are not finite, on every path that loads."""

import io
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
import tifffile
import torch
from clips import write_clip
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from support import checkpoint, night, saved, scene, write_image, write_pairs

from csd_basicsr import CSDError, load_network
from csd_basicsr.media.codecs import jpeg, jpeg_damage

NOISY = np.random.default_rng(0).integers(0, 60, (600, 800, 3), np.uint8)


def zeroed(path, share, length):
    content = bytearray(Path(path).read_bytes())
    start = int(share * len(content))
    content[start : start + length] = bytes(length)
    Path(path).write_bytes(content)


@pytest.fixture(params=["simplejpeg", "av"])
def jpeg_checker(request, monkeypatch):
    pytest.importorskip(request.param)
    monkeypatch.setattr(jpeg_damage, "HAS_SIMPLEJPEG", request.param == "simplejpeg")


@pytest.mark.usefixtures("jpeg_checker")
@pytest.mark.parametrize("share", [0.2, 0.5])
@pytest.mark.parametrize("options", [{}, {"optimize": True}, {"progressive": True}, {"restart_marker_rows": 1}])
def test_a_jpeg_with_lost_sectors(options, share, basicsr):
    Path("in").mkdir()
    Image.fromarray(NOISY).save("in/a.jpg", quality=92, **options)
    zeroed("in/a.jpg", share, 2**14)
    for command in (["enhance"], ["prepare", "photos"]):
        assert "damaged" in basicsr(*command, "in", status=1).err


@given(
    size=st.tuples(st.integers(1, 70), st.integers(1, 70)),
    flat_rows=st.integers(0, 70),
    mode=st.sampled_from(["L", "RGB", "CMYK"]),
    options=st.fixed_dictionaries(
        {
            "quality": st.sampled_from([5, 75, 100]),
            "subsampling": st.integers(0, 2),
            "progressive": st.booleans(),
            "restart_marker_blocks": st.integers(0, 2),
        }
    ),
)
@settings(max_examples=200)
def test_ffmpeg_passes_every_whole_jpeg(size, flat_rows, mode, options):
    pixels = NOISY[: size[0], : size[1]].copy()
    pixels[flat_rows:] = 128
    Image.fromarray(pixels).convert(mode).save(file := io.BytesIO(), "JPEG", **options)
    with patch.object(jpeg_damage, "HAS_SIMPLEJPEG", False):
        assert next(jpeg.read(file, 10**6)).pixels.shape[:2] == size


@pytest.mark.usefixtures("jpeg_checker")
@pytest.mark.parametrize(
    ("marker", "stray"), [(b"\xff\xd9", bytes(3000)), (b"\xff\xd9", b"stray bytes " * 3), (b"\xff\xdb", b"ab")]
)
def test_a_cameras_stray_bytes_are_no_damage(marker, stray, basicsr):
    content = write_image("clean.jpg", night(0)).read_bytes()
    Path("odd.jpg").write_bytes(content.replace(marker, stray + marker))
    basicsr("enhance", "clean.jpg", "odd.jpg", "-o", "out")
    assert Path("out/odd.jpg").read_bytes() == Path("out/clean.jpg").read_bytes()


ODDITIES = {
    "stray bytes in the header": (b"\xff\xdb", b"ab\xff\xdb"),
    "an unknown version": (b"JFIF\0\1", b"JFIF\0\3"),
    "a phone's zeros in the scan's header": (b"\3\x11\0\x3f\0", b"\3\x11\0\0\0"),
    "padding before a restart": (b"\xff\xd0", bytes(40) + b"\xff\xd0"),
}


@pytest.mark.usefixtures("jpeg_checker")
@pytest.mark.parametrize("oddity", ODDITIES)
def test_a_harmless_oddity_hides_no_damage(oddity, basicsr, monkeypatch):
    if "restart" not in oddity:
        monkeypatch.setattr(jpeg_damage, "find_spec", lambda _: None, raising=False)  # as without the extra for video
    Image.fromarray(NOISY[:200, :200]).save(file := io.BytesIO(), "JPEG", restart_marker_rows=int("restart" in oddity))
    usual, odd = ODDITIES[oddity]
    assert usual in file.getvalue()
    Path("a.jpg").write_bytes(file.getvalue().replace(usual, odd, 1))
    basicsr("enhance", "a.jpg")
    zeroed("a.jpg", 0.5, 4096)
    assert "damaged" in basicsr("enhance", "a.jpg", status=1).err


def test_a_png_with_a_wrong_checksum(basicsr):
    content = bytearray(write_image("a.png", night(0)).read_bytes())
    content[-13] ^= 1  # in the last of the pixels' chunks
    Path("a.png").write_bytes(content)
    assert "damaged" in basicsr("enhance", "a.png", status=1).err


@pytest.mark.parametrize("kept", [0.3, 0.6, 0.9])
def test_a_cut_off_live_recording(kept, basicsr):
    write_clip("a.mkv", [night(seed) for seed in range(60)], options={"live": "1"})
    basicsr("enhance", "a.mkv", "-o", "whole")
    content = Path("a.mkv").read_bytes()
    Path("a.mkv").write_bytes(content[: int(kept * len(content))])
    assert "cut off or damaged" in basicsr("enhance", "a.mkv", status=1).err


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.webm", "a.avi", "a.mts"])
def test_a_clip_with_lost_sectors(name, basicsr):
    write_clip(name, [np.roll(NOISY, 7 * step, axis=0)[:96, :128] + scene(step, (96, 128)) // 2 for step in range(20)])
    zeroed(name, 0.4, 2**14)
    assert "damaged" in basicsr("enhance", name, status=1).err


def test_a_checkpoint_with_a_wrong_checksum(basicsr):
    network = load_network("lite-lol")
    weight = network.reflectance_head.weight.detach().numpy().tobytes()
    (file := saved(network)).write_bytes(file.read_bytes().replace(weight, bytes([weight[0] ^ 1]) + weight[1:]))
    with pytest.raises(CSDError, match="damaged: its checksum"):
        load_network(file)


def test_a_checkpoint_that_was_saved_without_checksums_loads(basicsr):
    torch.serialization.set_crc32_options(False)
    try:
        file = saved(load_network("lite-lol"))
    finally:
        torch.serialization.set_crc32_options(True)
    assert type(load_network(file)).__name__ == "LiteCSDNet"


@pytest.mark.parametrize(
    ("value", "words"), [(np.nan, "running_var is not finite"), (-1, "result for 0 is not finite")]
)
@pytest.mark.parametrize("model", ["CSDNetModel", "SRModel"])
def test_broken_weights_get_no_scores(model, value, words, basicsr, lol):
    network = load_network("lite-lol")
    network.reflectance_encoder.bottleneck[0].norm.running_var[0] = value
    assert words in basicsr.test(f"model_type={model}", f"path:pretrain_network_g={saved(network)}", status=1).err


def test_statistics_that_are_not_finite_are_never_saved(basicsr, lol):
    assert (
        "running_var is no longer finite"
        in basicsr.train("train:optim_g:lr=1e6", "train:total_iter=3", "val=none", status=1).err
        and not checkpoint().exists()
    )


@pytest.mark.parametrize("value", [255, np.nan])
def test_floats_outside_their_range_are_no_data(value, basicsr):
    write_pairs(".", 2)
    Path("high/1.png").unlink()
    tifffile.imwrite("high/1.tif", np.full((40, 48, 3), value, np.float32), photometric="rgb")
    assert "must lie in 0..1" in basicsr("prepare", "paired", "low", "high", status=1).err
    for kind in ("CSDPairedDataset", "PairedImageDataset"):
        folders = f"datasets={{test: {{name: mine, type: {kind}, dataroot_lq: low, dataroot_gt: high}}}}"
        assert "must lie in 0..1" in basicsr.test(folders, "path:pretrain_network_g=lite-lol", status=1).err
