import pytest
import torch
import torch.nn.functional as F
from basicsr.losses import build_loss
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file
from support import needs_public_data, scene
from torchvision.models import vgg

from csd_basicsr import CSDError
from csd_basicsr.losses.basic_loss import CSDMatchedL1Loss
from csd_basicsr.losses.ssim_loss import CSDSSIMLoss
from csd_basicsr.losses.vgg import load_vgg16


def test_pixel_loss_is_on_the_signed_scale():
    result, reference = torch.rand(2, 2, 3, 5, 5)
    loss = build_loss({"type": "CSDPixelLoss", "loss_weight": 3})(result, reference)
    torch.testing.assert_close(loss, 3 * ((2 * result - 1) - (2 * reference - 1)).square().mean())


def test_illumination_loss_compares_with_the_inputs_grey():
    green = torch.tensor([0.0, 1.0, 0.0]).reshape(1, 3, 1, 1)
    loss = build_loss({"type": "CSDIlluminationLoss"})(torch.full((1, 1, 1, 1), 0.087), green)
    assert loss.item() == pytest.approx(0.5 * 0.5**2)


@pytest.mark.parametrize("suffix", [".safetensors", ".pth"])
def test_perceptual_loss_uses_normalised_relu5_1_without_the_last_pooling(suffix, random_vgg, tmp_path):
    weights, layers = load_file(random_vgg), vgg.make_layers(vgg.cfgs["D"])
    layers.load_state_dict({key.removeprefix("features."): value for key, value in weights.items()})
    torch.save(weights, tmp_path / "vgg.pth")

    def features(image):
        mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
        return F.instance_norm(layers[24](layers[:23]((image - mean) / deviation)).relu())

    file = tmp_path / "vgg.pth" if suffix == ".pth" else random_vgg
    perceptual = build_loss({"type": "CSDPerceptualLoss", "vgg_weights": str(file)})
    result, reference = torch.rand(2, 1, 3, 32, 32)
    loss, style = perceptual(result.requires_grad_(), reference)
    torch.testing.assert_close(loss, F.mse_loss(features(result), features(reference)))
    loss.backward()
    assert style is None and result.grad.any() and all(weight.grad is None for weight in perceptual.parameters())


@needs_public_data  # which marks a machine that is set up for the large downloads too
def test_the_hubs_vgg_sees_structure_more_than_brightness():
    from skimage.data import astronaut

    photo = torch.from_numpy(astronaut()[::4, ::4].copy()).permute(2, 0, 1)[None] / 255
    perceptual = build_loss({"type": "CSDPerceptualLoss"})
    assert perceptual(0.7 * photo, photo)[0] < 0.1 * perceptual(photo.flip(2), photo)[0]


def test_a_wrong_vgg_file_is_named(releases, tmp_path):
    (tmp_path / "cut.safetensors").write_bytes(b"12345678{")
    for file in (releases["LiteCSDNet"], tmp_path / "cut.safetensors"):
        with pytest.raises(CSDError, match=file.name):
            build_loss({"type": "CSDPerceptualLoss", "vgg_weights": str(file)})


def test_a_cached_vgg_needs_no_network(random_vgg, tmp_path, monkeypatch):
    model, commit = tmp_path / "models--timm--vgg16.tv_in1k", "0" * 40
    for folder in ("refs", f"snapshots/{commit}"):
        (model / folder).mkdir(parents=True)
    (model / "refs/main").write_text(commit)
    (model / "snapshots" / commit / "model.safetensors").symlink_to(random_vgg)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("csd_basicsr.losses.vgg.hf_hub_download", lambda *_: pytest.fail("It asked the hub."))
    assert torch.equal(load_vgg16(None)[0].weight, load_file(random_vgg)["features.0.weight"])


def test_without_vgg_training_does_not_start(basicsr, lol, monkeypatch):
    def offline(*_):
        raise ConnectionError

    monkeypatch.setattr("csd_basicsr.losses.vgg.hf_hub_download", offline)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", "empty")
    message = basicsr.train("train:perceptual_opt={type: CSDPerceptualLoss}", status=1).err
    assert "vgg_weights" in message.splitlines()[-1] and "Start training" not in message


def test_reconstruction_loss():
    reflectance, illumination, dark = (torch.full((1, 3, 2, 2), value) for value in (0.5, 0.2, 0.25))
    loss = build_loss({"type": "CSDReconstructionLoss"})(reflectance, illumination, dark)
    assert loss.item() == pytest.approx(0.25 - 0.75 * 0.2)


@pytest.mark.parametrize(
    ("relativistic", "discriminator", "generator"),
    # Relative to the other kind's mean, the real scores are 0 and 2 and the fake ones -1 and -1.
    [(True, (1 + 1) / 2, 10 * (2 + 4) / 2), (False, (2 + 1) / 2, 0)],
)
def test_least_squares_gan_loss(relativistic, discriminator, generator):
    loss = build_loss({"type": "CSDLeastSquaresGANLoss", "loss_weight": 10, "relativistic": relativistic})
    real, fake = torch.tensor([1.0, 3.0]), torch.tensor([1.0, 1.0])
    assert (loss(real, fake, is_disc=True), loss(real, fake, is_disc=False)) == (discriminator, generator)


def test_the_ssim_loss_is_zero_for_the_reference_and_grows_with_noise():
    image = torch.from_numpy(scene(0)).permute(2, 0, 1)[None] / 255
    noise = torch.randn(image.shape, generator=torch.Generator().manual_seed(0))
    none, some, much = (CSDSSIMLoss()(image + level * noise, image) for level in (0, 0.02, 0.2))
    assert none.item() == pytest.approx(0, abs=1e-4) and 0.01 < some < much < 1


@given(st.lists(st.floats(0.1, 3), min_size=2, max_size=2))
def test_the_matched_loss_ignores_each_crops_exposure_and_nothing_else(gains):
    result, reference = torch.rand(2, 2, 3, 8, 8, generator=torch.Generator().manual_seed(0))
    loss, gains = CSDMatchedL1Loss(3), torch.tensor(gains).view(2, 1, 1, 1)
    assert loss(reference * gains, reference) < 1e-5
    assert loss(result * gains, reference) == pytest.approx(loss(result, reference).item(), rel=1e-4)
    grey, tinted = torch.full((1, 3, 2, 2), 0.5), torch.tensor([0.1, 0.2, 0.3]).view(1, 3, 1, 1).expand(1, 3, 2, 2)
    assert loss(tinted, grey) == pytest.approx(3 * (0.25 + 0 + 0.25) / 3)


@pytest.mark.parametrize(("result", "reference"), [(0, 0.5), (-0.3, 0.5), (0.5, 0), (0, 0)])
def test_the_matched_loss_is_finite_on_black(result, reference):
    image = torch.full((1, 3, 4, 4), float(result), requires_grad=True)
    (loss := CSDMatchedL1Loss()(image, torch.full_like(image, reference))).backward()
    assert loss.isfinite() and image.grad.isfinite().all()


def test_matching_each_channel_forgives_a_colour_cast():
    reference = torch.rand(2, 3, 12, 12, generator=torch.Generator().manual_seed(0))
    tinted = reference * torch.tensor([0.5, 0.8, 1.1]).view(1, 3, 1, 1)
    assert (
        max(CSDMatchedL1Loss(per_channel=True)(tinted, reference), CSDSSIMLoss(matched=True)(tinted, reference)) < 1e-5
    )
    assert min(CSDMatchedL1Loss()(tinted, reference), CSDSSIMLoss()(tinted, reference)) > 0.05


def test_only_detail_that_was_lit_counts_as_lost_contrast():
    loss = build_loss({"type": "CSDLitContrastLoss"})
    stripes = 0.1 * torch.arange(64).div(2).sin().expand(1, 3, 64, 64)
    lit, dark, flat = 0.7 + stripes, 0.15 + stripes, torch.full_like(stripes, 0.8)
    assert loss(flat, lit) > 0.02 and loss(lit + 0.1, lit) < 1e-6 and loss(flat, dark) == 0
