"""The kinds of picture that programs have, as arrays and back."""

import sys
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from csd_basicsr.errors import CSDError
from csd_basicsr.media.formats import read_frames
from csd_basicsr.media.frames import MOST_PIXELS
from csd_basicsr.media.pil_modes import from_pil, plain_mode
from csd_basicsr.media.pixels import Pixels, to_bytes, without_lone_channel

if TYPE_CHECKING:
    from torch import Tensor

type Picture = Pixels | Image.Image | Tensor | str | PathLike[str]
type EnhanceArray = Callable[[Pixels, bytes | None], Pixels]  # it takes pixels and their ICC profile


def through_arrays(enhance: EnhanceArray, picture: Picture) -> Picture:
    """Apply a function of arrays to any kind of picture, and return the same kind. A path gives a PIL image."""
    if isinstance(picture, np.ndarray):
        return enhance(picture, None)
    if isinstance(picture, Image.Image):
        return _enhance_pil_image(enhance, picture)
    if isinstance(picture, str | PathLike):
        return _enhance_file(enhance, Path(picture))
    torch = sys.modules.get("torch")  # whoever has a tensor has imported it
    if torch and isinstance(picture, torch.Tensor):
        return _enhance_tensor(enhance, picture)
    raise CSDError(f"Expected a NumPy array, a PIL image, a tensor or a path, got {type(picture).__name__}.")


def _enhance_pil_image(enhance: EnhanceArray, image: Image.Image) -> Image.Image:
    plain = plain_mode(image)
    result = enhance(from_pil(plain), plain.info.get("icc_profile"))
    return _to_pil(result, plain.info)


def _enhance_file(enhance: EnhanceArray, path: Path) -> Image.Image:
    """Return the file's first frame enhanced, upright and in 8 bits, with its profile, EXIF and XMP."""
    try:
        with path.expanduser().open("rb") as file:
            frame = next(read_frames(file, MOST_PIXELS))
    except (CSDError, OSError) as error:
        reason = getattr(error, "strerror", None) or error
        raise CSDError(f"Cannot read {path}: {reason}.") from error
    result = to_bytes(enhance(frame.pixels, frame.profile))
    metadata = {"icc_profile": frame.profile, "exif": frame.info.get("exif"), "xmp": frame.info.get("xmp")}
    info = {key: value for key, value in metadata.items() if value}
    return _to_pil(without_lone_channel(np.atleast_3d(result)), info)


def _enhance_tensor(enhance: EnhanceArray, tensor: Tensor) -> Tensor:
    """Return a tensor of the same type, on the same device. A batch is enhanced one picture at a time."""
    import torch

    if tensor.ndim not in (3, 4) or tensor.shape[-3] > 4 or not tensor.numel():
        raise CSDError(f"Expected a tensor (C, H, W) or (N, C, H, W) with 1 to 4 channels, got {tuple(tensor.shape)}.")
    if tensor.ndim == 4:
        return torch.stack([_enhance_tensor(enhance, picture) for picture in tensor])
    planes = tensor.float() if tensor.is_floating_point() else tensor  # NumPy has no bf16
    pixels = planes.permute(1, 2, 0).numpy(force=True)
    result = torch.from_numpy(enhance(pixels, None))
    return result.permute(2, 0, 1).to(tensor).contiguous()


def _to_pil(pixels: Pixels, info: dict[Any, Any]) -> Image.Image:
    image = Image.fromarray(pixels)
    image.info = info.copy()
    return image
