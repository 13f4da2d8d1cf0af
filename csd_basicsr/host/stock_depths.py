"""Giving BasicSR's own data sets the pixels that ours get from pictures with 10, 12 or 14 bits in 16."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from basicsr.utils import FileClient

from csd_basicsr.errors import CSDError
from csd_basicsr.media.bit_depth import SENSOR_BITS, with_all_bits
from csd_basicsr.storage.depths import depth_of, has_eight_bits
from csd_basicsr.storage.images import FileImage, StoredImage, decode, encode, is_image, list_images, list_images_below
from csd_basicsr.storage.walking import files_below


class ScalingClient:
    """Stands in for a data set's `FileClient`, and hands out pictures that fill all 16 bits."""

    def __init__(self, backend_options: dict[str, Any], bits: int, sides: set[str]) -> None:
        self.backend_options = backend_options
        self.bits = bits
        self.sides = sides  # which of "lq" and "gt" need scaling
        self.client: FileClient | None = None

    def get(self, path: str, client_key: str = "default") -> bytes:
        if self.client is None:  # as late as BasicSR makes its own, which is in the worker
            options = dict(self.backend_options)
            self.client = FileClient(options.pop("type"), **options)
        content: bytes = self.client.get(path, client_key)
        side = "gt" if client_key == "default" else client_key
        if side not in self.sides:
            return content
        scaled = with_all_bits(decode(content), self.bits)
        return encode(scaled)


def apply_depth(dataset: Any, opt: dict[str, Any]) -> None:
    """Have a stock data set scale its pictures, if they need it. A plugin's own way of reading is left alone."""
    if not type(dataset).__getitem__.__module__.startswith("basicsr."):
        return
    sides = {}
    for side in ("gt", "lq"):
        if root := opt.get(f"dataroot_{side}"):
            sides[side] = _images_in(Path(root))
    bits = depth_of(lit=sides.get("gt", []), dark=sides.get("lq", []))
    # An image with a record is from an LMDB that we prepared, and was scaled then.
    unscaled = {side for side, images in sides.items() if images and not images[0].record}
    if bits is None or bits not in SENSOR_BITS or not unscaled:
        return
    if not hasattr(dataset, "file_client") or type(dataset).__module__.endswith("video_test_dataset"):
        raise CSDError(
            f"The pictures of {opt['name']} use {bits} of their 16 bits, and {opt['type']} would read them as black. "
            "Scale them to fill all 16."
        )
    dataset.file_client = ScalingClient(dataset.io_backend_opt, bits, unscaled)


def _images_in(root: Path) -> list[StoredImage]:
    """Return the images of a folder or an LMDB, or else those of its sub-folders, as a video's frames are kept."""
    with suppress(CSDError, OSError):
        return list_images(root)
    files = files_below(root, lambda *_: None)
    first = next((file for file in files if is_image(file.name)), None)
    if first is None or has_eight_bits(FileImage(first.name, str(first), first)):
        return []  # which spares listing what may be a million frames
    images, *_ = list_images_below(root)
    return images
