"""Making ICC profiles: for colour spaces that a file names in another way, and for pixels that change their kind."""

from functools import lru_cache

import numpy as np

from csd_basicsr.errors import CSDError
from csd_basicsr.media.encodings import colour_space_of
from csd_basicsr.media.pixels import Pixels

type Chromaticities = tuple[float, ...]  # x and y of white, red, green and blue, as in a PNG

# These go by their numbers in ITU-T H.273. Viewers show what is not listed, such as video's curve, as sRGB.
UNSPECIFIED, LINEAR = 2, 8
GAMMAS = {4: 2.2, 5: 2.8, LINEAR: 1.0}
D65, ILLUMINANT_C = (0.3127, 0.329), (0.31, 0.316)
SRGB = (*D65, 0.64, 0.33, 0.3, 0.6, 0.15, 0.06)
SMPTE_C = (*D65, 0.63, 0.34, 0.31, 0.595, 0.155, 0.07)
PRIMARIES: dict[int, Chromaticities] = {
    4: (*ILLUMINANT_C, 0.67, 0.33, 0.21, 0.71, 0.14, 0.08),
    5: (*D65, 0.64, 0.33, 0.29, 0.6, 0.15, 0.06),
    6: SMPTE_C,
    7: SMPTE_C,
    8: (*ILLUMINANT_C, 0.681, 0.319, 0.243, 0.692, 0.145, 0.049),
    9: (*D65, 0.708, 0.292, 0.17, 0.797, 0.131, 0.046),
    11: (0.314, 0.351, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06),
    12: (*D65, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06),
    22: (*D65, 0.63, 0.34, 0.295, 0.605, 0.155, 0.077),
}
XYZ_PRIMARIES, LOG_AND_CINEMA_TRANSFERS = 10, (9, 10, 17)
CURVE_STEPS = 1024


def profile_for(primaries: int, transfer: int) -> bytes | None:
    """Return the profile of a file that names its colour space by these numbers, or None for sRGB."""
    if primaries == XYZ_PRIMARIES or transfer in LOG_AND_CINEMA_TRANSFERS:
        raise CSDError("its colours are logarithmic, or coded for cinema; convert it to sRGB first")
    return profile_of(PRIMARIES.get(primaries, SRGB), GAMMAS.get(transfer))


@lru_cache
def profile_of(chromaticities: Chromaticities, gamma: float | None) -> bytes | None:
    """Without a gamma the curve is sRGB's. Return None if the colours are sRGB's as well."""
    if gamma is None and np.allclose(chromaticities, SRGB, atol=0.001):
        return None
    levels = np.linspace(0, 1, CURVE_STEPS, dtype=np.float32)
    return _built(chromaticities, _srgb_light(levels) if gamma is None else levels**gamma, is_grey=False)


def fitted(profile: bytes, is_grey: bool) -> bytes | None:
    """Return a profile for grey, or for RGB, pixels under which greys look as they do under this one.

    Viewers ignore a profile of the other kind. Return None for such a one that is damaged too.
    """
    if profile[16:20] != (b"RGB " if is_grey else b"GRAY"):
        return profile
    space = colour_space_of(profile)
    return _built(SRGB, _srgb_light(space.srgb), is_grey) if space else None


def _srgb_light(levels: Pixels) -> Pixels:
    return np.where(levels <= 0.04045, levels / 12.92, ((levels + 0.055) / 1.055) ** 2.4)


def _built(chromaticities: Chromaticities, light: Pixels, is_grey: bool) -> bytes:
    """`light` is what evenly spaced levels stand for."""
    import imagecodecs

    white, red, green, blue = ((x, y, 1) for x, y in zip(chromaticities[::2], chromaticities[1::2], strict=True))
    curve = light.astype(np.float32)
    if is_grey:
        return imagecodecs.cms_profile("gray", whitepoint=white, transferfunction=curve)
    return imagecodecs.cms_profile("rgb", whitepoint=white, primaries=(*red, *green, *blue), transferfunction=curve)
