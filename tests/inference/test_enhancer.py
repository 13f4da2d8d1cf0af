from concurrent.futures import ThreadPoolExecutor
from functools import cache
from unittest.mock import Mock

import cv2
import numpy as np
import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st
from PIL import Image
from support import needs_cuda, night, saved

from csd_basicsr import CSDError, Enhancer, load_network
from csd_basicsr.geometry.thumbnails import thumbnail
from csd_basicsr.geometry.thumbnails_torch import to_thumbnail
from csd_basicsr.inference.tiling import tiles
from csd_basicsr.networks.catalogue import build_network
from csd_basicsr.networks.description import Description
from csd_basicsr.networks.generator import Generator
from csd_basicsr.networks.settings import CHOICES, FastSettings
from csd_basicsr.tuning.allocator import keep_freed_memory
from csd_basicsr.weights import locate

exact = cache(lambda model="photo", tile=None: Enhancer(model, full_precision=True, device="cpu", tile=tile))
WHITE = {np.uint8: 255, np.uint16: 65535, np.float16: 1, np.float32: 1, np.float64: 1}


def untiled(model, pixels):
    with torch.no_grad():
        result = load_network(model)(torch.from_numpy(pixels.copy()).permute(2, 0, 1)[None] / 255)
    return 255 * result[0].permute(1, 2, 0).clamp(0, 1).numpy()


@given(
    size=st.tuples(st.integers(1, 150), st.integers(1, 150)),
    channels=st.sampled_from([(), (1,), (2,), (3,), (4,)]),
    dtype=st.sampled_from(list(WHITE)),
    tile=st.integers(24, 90),
    model=st.sampled_from(["photo", locate("photo"), "slite-lol"]),
)
def test_any_shape_type_and_tile_gives_the_untiled_picture(size, channels, dtype, tile, model):
    picture = (np.random.default_rng(0).random(size + channels) * 0.2 * WHITE[dtype]).astype(dtype)
    picture.flags.writeable = False
    whole, tiled = exact(model, 1000)(picture), exact(model, tile)(picture)
    assert (tiled.shape, tiled.dtype) == (picture.shape, picture.dtype)
    assert np.abs(whole.astype(float) - tiled).max() <= WHITE[dtype] / 255
    if channels in ((2,), (4,)):
        assert np.array_equal(tiled[..., -1], picture[..., -1])


@given(st.integers(1, 3000), st.integers(1, 3000), st.integers(30, 900))
def test_tiles_cover_every_pixel_once_and_stay_small(height, width, side):
    covered = np.zeros((height, width), np.uint8)
    for rows, columns in tiles(height, width, side, overlap=40, multiple=16):
        covered[rows.kept, columns.kept] += 1
        assert covered[rows.read, columns.read].size <= 2 * (side + 128) ** 2
    assert (covered == 1).all()


@pytest.mark.parametrize("name", ["LiteCSDNet", "SLiteCSDNet", "CSDNet", "CSDGAN"])
def test_tiles_leave_no_seam_with_the_authors_files(name, releases):
    picture = night(0, (21, 701) if name.startswith("CSD") else (301, 333))
    assert np.abs(exact(releases[name], 112)(picture) - untiled(releases[name], picture)).max() <= 0.55


@example({"type": "FastCSDNet"})
@example({"type": "FastCSDNet", "half_kernel": 3})
@example({"type": "LiteCSDNet"})
@example({"type": "SLiteCSDNet"})
@example({"type": "CSDNet", "widths": [4] * 5})
@given(
    st.fixed_dictionaries(
        {
            "type": st.just("CSDNet"),
            "widths": st.integers(2, 5).map(lambda levels: [4] * levels),
            "encoder_units": st.integers(1, 3),
            "head_kernel": st.sampled_from([1, 3, 7, 15]),
            "layout": st.sampled_from(CHOICES["layout"]),
            "guidance": st.sampled_from(CHOICES["guidance"]),
        }
    )
)
def test_no_network_sees_past_its_overlap(options):
    torch.manual_seed(0)
    network = build_network(options).eval().double()
    for parameter in network.parameters():
        torch.nn.init.normal_(parameter, std=0.1)
    image = torch.rand(4, 3, 16, 512, dtype=torch.double, requires_grad=True)
    view = {"thumbnail": torch.rand(4, 3, 48, 48).double(), "place": torch.rand(4, 4).double()}
    context = view if options["type"] == "FastCSDNet" else {}
    network(image, **context)[..., 256 : 256 + network.description.multiple].sum().backward()
    seen = image.grad.abs().sum(dim=(0, 1, 2)).nonzero()
    assert (
        network.description.overlap / 2
        < max(256 - seen.min(), seen.max() - 255 - network.description.multiple)
        <= network.description.overlap
    )


def test_a_chain_is_tiled_stage_by_stage_and_may_enlarge(tmp_path):
    upscaler = {"type": "MSRResNet", "upscale": 2, "num_feat": 4, "num_block": 1}
    stages = [{"network": upscaler}, {"network": {"type": "FastCSDNet"}, "weights": "photo"}]
    file = saved(build_network({"type": "CSDChain", "stages": stages}), tmp_path / "chain.pth")
    picture = night(0, (150, 171))
    assert np.abs(exact(file, 64)(picture) - untiled(file, picture)).max() <= 0.55
    with_alpha = exact(file, 64)(np.dstack([picture, np.full((150, 171), 200, np.uint8)]), strength=0.5)
    assert with_alpha.shape == (300, 342, 4) and (with_alpha[..., 3] == 200).all()


@given(st.integers(1, 1500), st.integers(1, 1500))
def test_an_arrays_thumbnail_is_the_one_that_the_network_makes(height, width):
    picture = np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)[::-1]
    in_the_network = to_thumbnail(torch.from_numpy(picture / 255).permute(2, 0, 1)).permute(1, 2, 0)
    np.testing.assert_allclose(thumbnail(picture, 48), in_the_network, atol=2e-4)


def test_every_type_gives_the_same_picture():
    picture = night(1)
    expected = untiled("photo", picture)
    assert expected.mean() > 2 * picture.mean()
    assert np.abs(exact()(picture) - expected).max() <= 0.51
    assert np.abs(exact()(picture.astype(">u2") * 257) / 257 - expected).max() < 0.02
    assert np.abs(exact()(np.asfortranarray(picture / 255)) * 255 - expected).max() < 0.02
    assert np.array_equal(exact()(Image.fromarray(picture)), exact()(picture))


@pytest.mark.parametrize(
    ("mode", "expected"), {"1": "L", "L": "L", "LA": "LA", "P": "RGB", "RGBA": "RGBA", "CMYK": "RGB"}.items()
)
def test_a_pil_image_gives_one(mode, expected):
    assert exact()(Image.fromarray(night(1)).convert(mode)).mode == expected


@pytest.mark.parametrize("dtype", [torch.uint8, torch.float32, torch.bfloat16])
def test_a_tensor_or_a_batch_gives_one(dtype):
    pictures, white = np.stack([night(1), night(2) // 2]), 255 if dtype == torch.uint8 else 1
    batch = (torch.from_numpy(pictures).permute(0, 3, 1, 2).double() * white / 255).to(dtype)
    result = exact()(batch.requires_grad_(dtype != torch.uint8))
    assert (result.shape, result.dtype) == (batch.shape, dtype) and torch.equal(exact()(batch[1]), result[1])
    wanted = np.stack([exact()(picture) for picture in pictures])
    assert np.abs(result.permute(0, 2, 3, 1).float().numpy() * 255 / white - wanted).max() < 2.5


def test_a_path_gives_an_upright_pil_image_and_so_does_a_pil_frame(tmp_path):
    (exif := Image.Exif()).update({0x0112: 3})
    Image.fromarray(night(1)).save(file := tmp_path / "a.png", exif=exif)
    assert np.array_equal(exact()(file), exact()(night(1)[::-1, ::-1])) and exact()(str(file)).getexif()[0x0112] == 1
    assert exact().for_video()(Image.fromarray(night(1)), 0) == exact()(Image.fromarray(night(1)))


@pytest.mark.parametrize("is_wanted", [True, False])
def test_the_allocator_can_be_left_alone(is_wanted, monkeypatch):
    monkeypatch.setattr("ctypes.CDLL", library := Mock())
    monkeypatch.setattr("platform.libc_ver", lambda: ("glibc", ""))
    keep_freed_memory.cache_clear()
    Enhancer(tune_allocator=is_wanted, device="cpu")(night(0))
    keep_freed_memory.cache_clear()
    assert library.return_value.mallopt.called == is_wanted


def test_strength_blends():
    picture = night(2)
    assert np.array_equal(Enhancer(strength=0)(picture), picture)
    assert np.abs(exact()(picture, 0.25) - (0.75 * picture + 0.25 * exact()(picture))).max() <= 0.5


def test_what_is_transparent_does_not_count_as_dark():
    cut_out = np.zeros((96, 96, 4), np.uint8)
    cut_out[30:60, 30:60] = 255
    cut_out[30:60, 30:60, :3] = night(0, (30, 30)) * 5
    assert np.abs(exact()(cut_out).astype(int) - cut_out)[30:60, 30:60].mean() < 6


def test_the_size_of_a_photo_does_not_change_its_brightness():
    large = night(3, (1500, 2000))
    small = cv2.resize(large, (400, 300), interpolation=cv2.INTER_AREA)
    assert exact()(large).mean() == pytest.approx(exact()(small).mean(), abs=1.5)


def test_threads_can_share_one():
    enhancer, pictures = Enhancer(), [night(seed, (60 + seed, 80)) for seed in range(12)]
    with ThreadPoolExecutor(4) as pool:
        for shared, picture in zip(pool.map(enhancer, pictures), pictures, strict=True):
            assert np.abs(shared.astype(int) - enhancer(picture)).max() <= 1


@pytest.mark.parametrize(
    ("model", "is_used"), {"photo": True, "lol": True, "slite-lol": True, "lite-lol": False}.items()
)
def test_bf16_is_used_where_it_gives_the_same_picture_and_only_there(model, is_used, monkeypatch):
    monkeypatch.setattr("csd_basicsr.inference.torch_runner.mixed_dtype", lambda *_: torch.bfloat16)
    enhancer, plain = Enhancer(locate(model), device="cpu"), exact(locate(model))
    for picture in (night(0, (64, 64)), night(1, (64, 64)) // 5):
        mixed, full = (each(picture / np.float32(255)) for each in (enhancer, plain))
        assert cv2.PSNR(mixed, full, 1) >= 45 and np.array_equal(mixed, full) != is_used


class MeanGain(Generator):
    """A whole-photo network of which inference has never heard: it brings the photo's mean to a half."""

    defaults, description = FastSettings(), Description(overlap=0, tile=20, has_context=True)

    def read_context(self, thumbnail):
        return 0.5 / thumbnail.mean(dim=(1, 2, 3), keepdim=True)

    def enhance(self, image, decompose, context, view):
        return image * context


def test_a_description_is_all_that_inference_needs(monkeypatch):
    monkeypatch.setattr("csd_basicsr.loading.load_network", lambda *_: MeanGain())
    picture, enhancer = night(0, (90, 70)) / np.float32(255), Enhancer("any", full_precision=True)
    np.testing.assert_allclose(enhancer(picture), picture * 0.5 / picture.mean(), atol=1e-4)
    steady = enhancer.for_video()
    assert [steady(gain * picture, 0).mean() for gain in (1, 1.1)] == pytest.approx([0.5, 0.55], abs=1e-3)


@needs_cuda
def test_a_gpu_gives_the_same_picture():
    picture = night(0, (300, 400))
    assert Enhancer().device == "cuda" and cv2.PSNR(Enhancer()(picture), exact()(picture)) >= 45


@pytest.mark.parametrize(
    ("picture", "cause"),
    [
        (np.zeros((3, 8, 8), np.uint8), "shape"),
        (np.zeros((0, 8, 3), np.uint8), "shape"),
        (np.zeros((8, 8), np.int64), "int64"),
        (np.full((8, 8), 255.0), "0..1"),
        (np.full((8, 8), np.nan), "nan"),
        ("night.jpg", "Cannot read night.jpg: No such file"),
        ([[0]], "got list"),
        (torch.zeros(8, 8, 3), "C, H, W"),
    ],
)
def test_a_bad_picture_is_explained(picture, cause):
    with pytest.raises(CSDError, match=cause):
        exact()(picture)


@pytest.mark.parametrize(
    ("choice", "cause"),
    [({"model": "foto"}, "photo, lol"), ({"strength": 2.1}, "0 to 2"), ({"device": "abacus"}, "abacus")],
)
def test_a_bad_choice_is_explained(choice, cause):
    with pytest.raises(CSDError, match=cause):
        Enhancer(**choice)
