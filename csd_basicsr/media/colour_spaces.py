"""Colour spaces other than sRGB: showing their pixels to a network that knows only sRGB, and making ICC profiles."""

from functools import lru_cache
from typing import Any

import numpy as np

from csd_basicsr.errors import CSDError
from csd_basicsr.media.pixels import UINT16_WHITE, Pixels, white_of

type Chromaticities = tuple[float, ...]  # x and y of white, red, green and blue, as in a PNG

D65 = (0.3127, 0.329)
ILLUMINANT_C = (0.31, 0.316)
SRGB = (*D65, 0.64, 0.33, 0.3, 0.6, 0.15, 0.06)
SMPTE_C = (*D65, 0.63, 0.34, 0.31, 0.595, 0.155, 0.07)

# Primaries and transfers go by their numbers in ITU-T H.273.
# Viewers show what is not listed, such as video's curve, as sRGB.
UNSPECIFIED = 2
LINEAR_TRANSFER = 8
LOG_AND_CINEMA_TRANSFERS = (9, 10, 17)
GAMMA_BY_TRANSFER = {4: 2.2, 5: 2.8, LINEAR_TRANSFER: 1.0}
XYZ_PRIMARIES = 10
PRIMARIES: dict[int, Chromaticities] = {
    4: (*ILLUMINANT_C, 0.67, 0.33, 0.21, 0.71, 0.14, 0.08),  # BT.470 M
    5: (*D65, 0.64, 0.33, 0.29, 0.6, 0.15, 0.06),  # BT.470 B and G
    6: SMPTE_C,
    7: SMPTE_C,
    8: (*ILLUMINANT_C, 0.681, 0.319, 0.243, 0.692, 0.145, 0.049),  # film
    9: (*D65, 0.708, 0.292, 0.17, 0.797, 0.131, 0.046),  # BT.2020
    11: (0.314, 0.351, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06),  # DCI-P3
    12: (*D65, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06),  # Display P3
    22: (*D65, 0.63, 0.34, 0.295, 0.605, 0.155, 0.077),  # EBU 3213
}

MEASURED_CURVE_POINTS = 4097  # in the tone curve that we read from a profile
WRITTEN_CURVE_POINTS = 1024  # in that of a profile that we make
CURVE_TOLERANCE = 0.5 / 255  # a curve that is this near to sRGB's counts as sRGB's


class ColourSpace:
    """The space of an ICC profile, which converts pixels to sRGB's tone curve and back.

    A picture keeps its primaries throughout, and so loses no colour that lies outside sRGB.
    """

    def __init__(self, profile: bytes) -> None:
        self.profile = profile
        self.is_grey = colour_model_of(profile) == b"GRAY"

        # The curve is measured by converting a ramp of greys: `own_levels[i]` looks like `srgb_levels[i]` in sRGB.
        self.own_levels = np.linspace(0, 1, MEASURED_CURVE_POINTS, dtype=np.float32)
        ramp = np.repeat(self.own_levels[None, :, None], 1 if self.is_grey else 3, axis=2)
        green = self._to_srgb(ramp)[0, :, 1]
        if not (np.diff(green[::16]) > 0).all():
            raise ValueError("Its greys are not in order.")
        self.srgb_levels = (green - green[0]) / (green[-1] - green[0])
        self.has_srgb_curve = np.abs(self.srgb_levels - self.own_levels).max() < CURVE_TOLERANCE

    def with_srgb_curve(self, pixels: Pixels) -> Pixels:
        """Return the pixels under sRGB's tone curve. If that changes them, they come in 16 bits."""
        if self.has_srgb_curve:
            return pixels
        return _through_curve(pixels, self.own_levels, self.srgb_levels, np.dtype(np.uint16))

    def with_own_curve(self, pixels: Pixels, dtype: np.dtype[Any]) -> Pixels:
        """Undo `with_srgb_curve`, for a picture whose type was `dtype`."""
        if self.has_srgb_curve:
            return pixels
        return _through_curve(pixels, self.srgb_levels, self.own_levels, dtype)

    def with_srgb_primaries(self, thumbnail: Pixels) -> Pixels:
        """Return floats that have sRGB's curve already as true sRGB, which is how a viewer shows them."""
        if thumbnail.shape[2] != 3 or self.is_grey:
            return thumbnail
        with_own_curve = np.interp(thumbnail, self.srgb_levels, self.own_levels).astype(np.float32)
        return self._to_srgb(with_own_curve).clip(0, 1)

    def _to_srgb(self, floats: Pixels) -> Pixels:
        import imagecodecs

        if self.is_grey:
            floats = floats[..., 0]
        model = "gray" if self.is_grey else "rgb"
        srgb = imagecodecs.cms_profile("srgb")
        return imagecodecs.cms_transform(floats, self.profile, srgb, colorspace=model, outcolorspace="rgb")


def colour_model_of(profile: bytes) -> bytes:
    """Return the four letters by which an ICC profile's header names its channels, such as `GRAY` or `CMYK`."""
    return profile[16:20]


@lru_cache(8)
def colour_space_of(profile: bytes | None) -> ColourSpace | None:
    """Return an ICC profile's space, or None if it is missing, damaged or for inks. A viewer would then show sRGB."""
    if not profile or colour_model_of(profile) not in (b"RGB ", b"GRAY"):
        return None
    try:
        return ColourSpace(profile)
    except RuntimeError, ValueError:
        return None


def profile_from_tags(primaries: int, transfer: int) -> bytes | None:
    """Return the profile of a file that names its colour space by these numbers, or None for sRGB."""
    if primaries == XYZ_PRIMARIES or transfer in LOG_AND_CINEMA_TRANSFERS:
        raise CSDError("its colours are logarithmic, or coded for cinema; convert it to sRGB first")
    return profile_from_chromaticities(PRIMARIES.get(primaries, SRGB), GAMMA_BY_TRANSFER.get(transfer))


@lru_cache
def profile_from_chromaticities(chromaticities: Chromaticities, gamma: float | None) -> bytes | None:
    """Return an RGB profile with these primaries, or None if it would be sRGB. Without a gamma the curve is sRGB's."""
    if gamma is None and np.allclose(chromaticities, SRGB, atol=0.001):
        return None
    levels = np.linspace(0, 1, WRITTEN_CURVE_POINTS, dtype=np.float32)
    light = _srgb_to_linear(levels) if gamma is None else levels**gamma
    return _build_profile(chromaticities, light, is_grey=False)


def profile_for_channels(profile: bytes, is_grey: bool) -> bytes | None:
    """Return a profile for grey, or for RGB, pixels under which greys look as they do under this one.

    Viewers ignore a profile of the other kind. Return None if it is of the other kind, and damaged too.
    """
    other_kind = b"RGB " if is_grey else b"GRAY"
    if colour_model_of(profile) != other_kind:
        return profile
    space = colour_space_of(profile)
    if space is None:
        return None
    return _build_profile(SRGB, _srgb_to_linear(space.srgb_levels), is_grey)


def _through_curve(pixels: Pixels, before: Pixels, after: Pixels, dtype: np.dtype[Any]) -> Pixels:
    """Map each level of `before` to the one of `after`, through a look-up table of type `dtype`."""
    if pixels.dtype.kind == "f":
        pixels = (pixels.clip(0, 1) * UINT16_WHITE).round().astype(np.uint16)
    levels = np.linspace(0, 1, white_of(pixels) + 1)
    table = np.interp(levels, before, after)
    if dtype.kind != "f":
        table = (table * np.iinfo(dtype).max).round()
    return table.astype(dtype)[pixels]


def _srgb_to_linear(levels: Pixels) -> Pixels:
    return np.where(levels <= 0.04045, levels / 12.92, ((levels + 0.055) / 1.055) ** 2.4)


def _build_profile(chromaticities: Chromaticities, light: Pixels, is_grey: bool) -> bytes:
    """Return an ICC profile. `light` is its tone curve: the linear light of evenly spaced levels."""
    import imagecodecs

    points = zip(chromaticities[::2], chromaticities[1::2], strict=True)
    white, red, green, blue = ((x, y, 1) for x, y in points)
    curve = light.astype(np.float32)
    if is_grey:
        return imagecodecs.cms_profile("gray", whitepoint=white, transferfunction=curve)
    return imagecodecs.cms_profile("rgb", whitepoint=white, primaries=(*red, *green, *blue), transferfunction=curve)
