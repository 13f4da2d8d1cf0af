"""Making pairs for upscaling, whose dark side is smaller than its reference."""

from dataclasses import dataclass

from csd_basicsr.errors import CSDError
from csd_basicsr.media.pixels import resized
from csd_basicsr.storage.images import StoredImage, encode


@dataclass(frozen=True)
class ScaledImage(StoredImage):
    """One side of a pair for upscaling: trimmed to a multiple of the factor, and on the dark side shrunk by it."""

    original: StoredImage
    factor: int
    is_low: bool

    def content(self) -> bytes:
        pixels = self.original.pixels()
        height = pixels.shape[0] // self.factor
        width = pixels.shape[1] // self.factor
        if not (height and width):
            raise CSDError(f"{self} is too small to shrink by {self.factor}.")
        pixels = pixels[: height * self.factor, : width * self.factor]
        return encode(resized(pixels, height, width) if self.is_low else pixels)
