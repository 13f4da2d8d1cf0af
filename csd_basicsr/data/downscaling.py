from dataclasses import dataclass

import cv2

from csd_basicsr.errors import CSDError
from csd_basicsr.host.images import StoredImage


@dataclass(frozen=True)
class ScaledImage(StoredImage):
    """One side of a pair for upscaling: trimmed to a multiple of the factor, and on the dark side shrunk by it."""

    original: StoredImage
    factor: int
    shrunk: bool

    def content(self) -> bytes:
        pixels = self.original.pixels()
        height, width = (side // self.factor for side in pixels.shape[:2])
        if not (height and width):
            raise CSDError(f"{self} is too small to shrink by {self.factor}.")
        pixels = pixels[: height * self.factor, : width * self.factor]
        if self.shrunk:
            pixels = cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA)
        return cv2.imencode(".tiff" if pixels.dtype.kind == "f" else ".png", pixels)[1].tobytes()
