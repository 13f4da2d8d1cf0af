"""Pixels whose numbers are not what a network expects, since they are in another colour space."""

from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np

from csd_basicsr.media.pixels import Pixels, white_of

WHITE = 2**16 - 1
CURVE_STEPS, SAME_CURVE = 4097, 0.5 / 255


class ColourSpace:
    """A picture keeps its primaries, and so all of its colours. Only its tone curve becomes sRGB's for a while."""

    def __init__(self, profile: bytes) -> None:
        self.profile, self.is_grey = profile, profile[16:20] == b"GRAY"
        greys = np.linspace(0, 1, CURVE_STEPS, dtype=np.float32)
        seen = self._in_srgb(np.repeat(greys[None, :, None], 1 if self.is_grey else 3, axis=2))[0, :, 1]
        if not (np.diff(seen[::16]) > 0).all():
            raise ValueError("Its greys are not in order.")
        self.own, self.srgb = greys, (seen - seen[0]) / (seen[-1] - seen[0])
        self.has_srgb_curve = np.abs(self.srgb - self.own).max() < SAME_CURVE

    def with_srgb_curve(self, pixels: Pixels) -> Pixels:
        return pixels if self.has_srgb_curve else _mapped(pixels, self.own, self.srgb, np.dtype(np.uint16))

    def with_own_curve(self, pixels: Pixels, dtype: np.dtype[Any]) -> Pixels:
        return pixels if self.has_srgb_curve else _mapped(pixels, self.srgb, self.own, dtype)

    def as_seen(self, thumbnail: Pixels) -> Pixels:
        """Floats that have sRGB's curve already, with its primaries too."""
        if thumbnail.shape[2] != 3 or self.is_grey:
            return thumbnail
        return self._in_srgb(np.interp(thumbnail, self.srgb, self.own).astype(np.float32)).clip(0, 1)

    def _in_srgb(self, floats: Pixels) -> Pixels:
        import imagecodecs

        floats, space = (floats[..., 0], "gray") if self.is_grey else (floats, "rgb")
        srgb = imagecodecs.cms_profile("srgb")
        return imagecodecs.cms_transform(floats, self.profile, srgb, colorspace=space, outcolorspace="rgb")


@lru_cache(8)
def colour_space_of(profile: bytes | None) -> ColourSpace | None:
    """None for an ICC profile that is damaged or of inks: a viewer would show sRGB."""
    with suppress(RuntimeError, ValueError):
        if profile and profile[16:20] in (b"RGB ", b"GRAY"):
            return ColourSpace(profile)
    return None


def _mapped(pixels: Pixels, before: Pixels, after: Pixels, dtype: np.dtype[Any]) -> Pixels:
    if pixels.dtype.kind == "f":
        pixels = (pixels.clip(0, 1) * WHITE).round().astype(np.uint16)
    table = np.interp(np.linspace(0, 1, white_of(pixels) + 1), before, after)
    return (table if dtype.kind == "f" else (table * np.iinfo(dtype).max).round()).astype(dtype)[pixels]
