"""VGG-16, for the perceptual loss, LPIPS and DISTS, and where its weights come from."""

from pathlib import Path

import torch
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn
from torchvision.models import vgg

from csd_basicsr.checkpoints.reading import naming_file, read_weights
from csd_basicsr.errors import CSDError
from csd_basicsr.paths import user_path

HUB_MODEL = "timm/vgg16.tv_in1k"
HUB_FILE = "model.safetensors"
IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_DEVIATION = (0.229, 0.224, 0.225)

# The places of three layers in torchvision's `features`.
POOL4 = 23
RELU5_1 = 25
RELU5_3 = 29


class Standardise(nn.Module):
    """Applies ImageNet's statistics. torchvision's `Normalize` would copy them to the device at every call."""

    mean: Tensor
    deviation: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(IMAGENET_MEAN).view(3, 1, 1), persistent=False)
        self.register_buffer("deviation", torch.tensor(IMAGENET_DEVIATION).view(3, 1, 1), persistent=False)

    def forward(self, image: Tensor) -> Tensor:
        return (image - self.mean) / self.deviation


def load_vgg16(local_file: str | None, last: int = RELU5_3) -> nn.Sequential:
    """Return the frozen convolutional layers, up to the `last`."""
    layers = vgg.make_layers(vgg.cfgs["D"])[: last + 1]
    file = user_path(local_file) if local_file else _download()
    weights = _read_features(file)
    with naming_file(file):
        layers.load_state_dict({key: weights[f"features.{key}"] for key in layers.state_dict()})
    return layers.requires_grad_(False)


def load_vgg16_features(local_file: str | None) -> nn.Module:
    """Return the layers from RGB in 0..1 to relu5_1. As in the authors' release, block 5 has no pooling before it."""
    layers = load_vgg16(local_file, RELU5_1)
    layers[POOL4] = nn.Identity()
    return nn.Sequential(Standardise(), layers)


def _read_features(file: Path) -> dict[str, Tensor]:
    if file.suffix != ".safetensors":
        return read_weights(file, None)
    try:
        with safe_open(file, "pt") as tensors:
            return {key: tensors.get_tensor(key) for key in tensors.keys() if key.startswith("features.")}  # noqa: SIM118
    except (OSError, SafetensorError) as error:
        raise CSDError(f"Cannot load {file}: {error}.") from error


def _download() -> Path:
    # Even for a cached file, hf_hub_download would ask the hub, and wait on a node with no network.
    cached = try_to_load_from_cache(HUB_MODEL, HUB_FILE)
    if isinstance(cached, str):
        return Path(cached)
    try:
        return Path(hf_hub_download(HUB_MODEL, HUB_FILE))
    except Exception as error:  # the hub's client passes on the errors of whichever HTTP library it uses
        raise CSDError(
            f"VGG-16 could not be downloaded ({type(error).__name__}). Copy "
            f"https://huggingface.co/{HUB_MODEL}/resolve/main/{HUB_FILE} here, and name it as vgg_weights of the loss "
            "or the metric, such as train:perceptual_opt. Or do without it: --force_yml train:perceptual_opt=none"
        ) from error
