from pathlib import Path

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from skimage import data
from support import AS_STOCK, OPTIONS, checkpoint, same_tensors

from csd_basicsr import CSDError, load_network
from csd_basicsr.geometry.thumbnails_torch import to_thumbnail
from csd_basicsr.networks.catalogue import build_network
from csd_basicsr.networks.fast import FastCSDNet
from csd_basicsr.networks.light_grid import LightGrid

PHOTO = OPTIONS / "train_weights_photo.yml"
sizes = st.tuples(st.integers(1, 130), st.integers(1, 130))


def scrambled():
    torch.manual_seed(0)
    network = FastCSDNet().eval()
    for parameter in network.parameters():
        torch.nn.init.normal_(parameter, std=0.1)
    return network


def test_it_is_small():
    assert sum(parameter.numel() for parameter in FastCSDNet().parameters()) <= 300_000


@given(sizes)
def test_whatever_its_weights_the_division_cannot_clip_and_white_stays_white(size):
    image = torch.rand(2, 3, *size, generator=torch.Generator().manual_seed(0)) ** 4
    image[..., 0, 0] = 1
    parts = scrambled()(image, decompose=True)
    assert parts.enhanced.shape == image.shape and parts.enhanced.isfinite().all()
    assert (parts.illumination >= image.amax(dim=1, keepdim=True) - 1e-6).all()
    assert torch.allclose(parts.enhanced[..., 0, 0], torch.ones(()))


@pytest.mark.parametrize("chained", [False, True])
def test_a_crop_with_its_thumbnail_looks_as_it_does_in_the_photo(chained):
    stages = [{"network": {"type": "FastCSDNet"}, "weights": "photo"}]
    network = build_network({"type": "CSDChain", "stages": stages}).eval() if chained else load_network("photo")
    image = torch.rand(1, 3, 64, 320, generator=torch.Generator().manual_seed(0)) * torch.linspace(0.05, 0.6, 320)
    in_photo = network(image)[..., :64]
    whole = {"thumbnail": to_thumbnail(image), "place": torch.tensor([[0, 0, 1, 128 / 320]])}
    assert torch.allclose(network(image[..., :128], **whole)[..., :64], in_photo, atol=1e-4)
    assert not torch.allclose(network(image[..., :128])[..., :64], in_photo, atol=0.02)


def test_the_grids_light_jumps_at_an_edge_and_nowhere_near_it():
    grid = LightGrid(4)
    grid.head.bias.data[1] = 3  # lighter pixels get more light than darker ones
    peak = torch.full((1, 1, 96, 192), 0.05)
    peak[..., 101:] = 0.7
    whole, one = (to_thumbnail(peak.expand(1, 3, -1, -1)), torch.tensor([[0.0, 0, 1, 1]])), torch.ones(1, 1, 1, 1)
    row = grid(peak**2, *whole, one, one, 0 * one)[0, 0, 48].log()
    assert row[101] - row[100] > 1.5 and row.diff().abs().sort().values[-2] < 0.3


def test_photo_raises_a_dark_region_and_leaves_the_lit_one_beside_it_its_contrast():
    image = torch.from_numpy(data.stereo_motorcycle()[0][::2, ::2]).permute(2, 0, 1)[None] / 255
    lit = image[..., :80, :120].clone()
    image = image / 8
    image[..., :80, :120] = lit
    result = load_network("photo")(image).detach()
    assert result[..., 100:, :].mean() > 2.5 * image[..., 100:, :].mean()
    assert result[..., :72, :112].std() == pytest.approx(lit[..., :72, :112].std().item(), rel=0.25)


@pytest.mark.usefixtures("lol")
class TestTraining:
    def test_it_learns_on_the_mixture_and_resumes_exactly(self, basicsr):
        basicsr.train("name=whole", "logger:save_checkpoint_freq=3", file=PHOTO)
        Path("experiments/whole/training_states/6.state").unlink()
        unbroken = checkpoint("whole").rename("unbroken.pth")
        basicsr.resume("name=whole", "logger:save_checkpoint_freq=3", file=PHOTO)
        assert same_tensors(checkpoint("whole"), unbroken) and load_network(unbroken).head.weight.any()

    def test_shipped_weights_can_be_fine_tuned_on_well_lit_photos_alone(self, basicsr):
        Path("my_photos").symlink_to("LOLdataset/our485/high")
        basicsr.train(file=OPTIONS / "train_my_photos.yml")
        change = load_network(checkpoint()).head.weight - load_network("photo").head.weight
        assert 0 < change.abs().max() < 0.01

    def test_it_works_under_the_stock_model_and_shows_its_decomposition(self, basicsr):
        basicsr.train(*AS_STOCK, "network_g:type=FastCSDNet")
        basicsr.test("network_g:type=FastCSDNet", "val:save_decomposition=true")
        assert list(Path("results/run/visualization/decomposition").rglob("*_illumination.png"))

    @pytest.mark.parametrize(
        ("source", "problem"),
        [
            ("{kind: night, dataroot_gt: LOLdataset}", "'nights'"),
            ("{kind: pairs, dataroot_gt: LOLdataset}", "dataroot_lq: is required for pairs"),
            ("{kind: keep, dataroot_gt: absent}", "does not exist"),
            ("{kind: keep, dataroot_gt: LOLdataset, shore: 1}", "did you mean share?"),
        ],
    )
    def test_a_bad_source_is_explained(self, source, problem, basicsr):
        assert problem in basicsr.train(f"datasets:train:sources=[{source}]", file=PHOTO, status=1).err


@pytest.mark.parametrize("setting", [{"glare_side": 4}, {"glare_side": 49}, {"glare_ratio": 0.5}])
def test_an_impossible_glare_is_refused(setting):
    with pytest.raises(CSDError, match=next(iter(setting))):
        FastCSDNet(**setting)
