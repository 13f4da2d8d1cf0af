"""Enhancing 16-bit HDR frames with a network that knows only SDR."""

from collections.abc import Callable
from functools import cache

import numpy as np

from csd_basicsr.media.pixels import UINT16_WHITE, Pixels

# The two HDR transfers, by their numbers in ITU-T H.273.
PQ = 16
HLG = 18
HDR_TRANSFERS = (PQ, HLG)

REFERENCE_WHITE = {PQ: 0.58, HLG: 0.75}  # the signal of a white sheet of paper, by ITU-R BT.2408
SDR_GAMMA = 2.2


def enhance_hdr(enhance: Callable[[Pixels], Pixels], frame: Pixels, transfer: int) -> Pixels:
    """Enhance what is darker than reference white as if it were an SDR picture, and add the highlights back."""
    to_sdr, to_hdr = _lookup_tables(transfer)
    result = to_hdr[enhance(to_sdr[frame])]
    if result.shape != frame.shape:
        scale = len(result) // len(frame)
        frame = frame.repeat(scale, axis=0).repeat(scale, axis=1)
    reference_white = to_hdr[-1]
    highlights = np.maximum(frame, reference_white) - reference_white
    return result + highlights


@cache
def _lookup_tables(transfer: int) -> tuple[Pixels, Pixels]:
    """Return the 16-bit tables from HDR to SDR and back. Reference white becomes SDR's white."""
    levels = np.linspace(0, 1, UINT16_WHITE + 1)
    hdr = REFERENCE_WHITE[transfer] * levels
    light = _pq_to_light(hdr) if transfer == PQ else _hlg_to_light(hdr)
    sdr = (light / light[-1]) ** (1 / SDR_GAMMA)

    def table(before: Pixels, after: Pixels) -> Pixels:
        return (UINT16_WHITE * np.interp(levels, before, after)).round().astype(np.uint16)

    return table(hdr, sdr), table(sdr, hdr)


def _pq_to_light(signal: Pixels) -> Pixels:
    """Return the light that a PQ signal stands for, by table 4 of ITU-R BT.2100, which names the constants."""
    m1 = 0.1593017578125
    m2 = 78.84375
    c1 = 0.8359375
    c2 = 18.8515625
    c3 = 18.6875
    root = signal ** (1 / m2)
    return ((root - c1).clip(0) / (c2 - c3 * root)) ** (1 / m1)


def _hlg_to_light(signal: Pixels) -> Pixels:
    """Return the light that a grey HLG signal stands for, by table 5 of ITU-R BT.2100, which names the constants."""
    a = 0.17883277
    b = 0.28466892
    c = 0.55991073
    system_gamma = 1.2  # of a display of 1,000 nits
    shadows = signal**2 / 3
    highlights = (np.exp((signal - c) / a) + b) / 12
    return np.where(signal <= 0.5, shadows, highlights) ** system_gamma
