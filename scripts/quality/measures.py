"""The measures. Each takes an enhancer and some photos, and returns a few named figures.

Every picture is an (H, W, 3) array of 8-bit RGB, so levels run from 0 to 255. A photo's "grey" is the mean of its
three channels. The thresholds are part of each measure's definition: with others, the figures are not comparable.
"""

from collections.abc import Callable, Iterable, Iterator, Sized
from typing import NamedTuple

import cv2
import numpy as np

from csd_basicsr.media.pixels import Pixels

# isort: split
# BasicSR can be imported only after csd_basicsr.
from basicsr.metrics import calculate_niqe, calculate_psnr, calculate_ssim

type Enhance = Callable[[Pixels], Pixels]
type Scores = dict[str, float]

KEPT_CAP = 40  # in dB; an unchanged photo would score infinity
NOISY_MEAN = 25  # noisy photos are darkened to this mean level
DEEP_NIGHT_MEAN = 15  # a deep night is darker than this
EVERYDAY_MEAN = 70  # an everyday photo is at least this bright
DARK_SCREEN_MEAN = 80  # a dark screenshot is darker than this
VISIBLE_CHANGE = 10  # in levels, on average over a picture
ANY_CHANGE = 1.5  # below this, `basicsr enhance` copies the file


class NoSuitablePhoto(Exception):
    """None of the photos is of the kind that a measure looks at."""


class PhotoPair(NamedTuple):
    """A dark or noisy photo, and what it should look like."""

    photo: Pixels
    reference: Pixels


class MaskedPhoto(NamedTuple):
    """A photo, and an (H, W) mask that is true on its subject."""

    photo: Pixels
    subject: Pixels


class Framing(NamedTuple):
    """A photo with a border or a stamp, and a part that is the same in it and in the bare photo."""

    picture: Pixels
    part_of_picture: tuple[slice, slice]
    part_of_photo: tuple[slice, slice]


# Against a reference


def paired(enhance: Enhance, pairs: Iterable[PhotoPair]) -> Scores:
    """Return the mean PSNR and SSIM of the results against their references."""
    return _psnr_and_ssim(PhotoPair(enhance(photo), reference) for photo, reference in pairs)


def noise(enhance: Enhance, pairs: Iterable[PhotoPair]) -> Scores:
    """Return the PSNR and SSIM of darkened noisy photos' results, with their exposure and colour cast forgiven.

    What still counts against a result is noise, blotches and blur.
    """

    def toned_results() -> Iterator[PhotoPair]:
        for noisy, clean in pairs:
            factor = min(1, NOISY_MEAN / noisy.mean())
            darkened = (noisy * factor).round().astype(np.uint8)
            yield PhotoPair(_toned_like(enhance(darkened), clean), clean)

    return _psnr_and_ssim(toned_results())


def _psnr_and_ssim(pairs: Iterable[PhotoPair]) -> Scores:
    psnrs = []
    ssims = []
    for result, reference in pairs:
        psnrs.append(calculate_psnr(result, reference, crop_border=0))
        ssims.append(calculate_ssim(result, reference, crop_border=0))
    _require(psnrs, "has a reference")
    return {"psnr": _mean(psnrs), "ssim": _mean(ssims)}


def _toned_like(result: Pixels, clean: Pixels) -> Pixels:
    """Give a result the clean photo's overall colour, and then its smooth light. Adding 1 avoids dividing by 0."""
    colour_gain = (clean.mean(axis=(0, 1)) + 1) / (result.mean(axis=(0, 1)) + 1)
    coloured = result * colour_gain
    light_gain = (_blurred(_grey(clean), 16) + 1) / (_blurred(_grey(coloured), 16) + 1)
    return (coloured * light_gain[..., None]).clip(0, 255)


# What should get brighter


def night(enhance: Enhance, photos: Iterable[Pixels]) -> Scores:
    """Return the gain of night photos' shadows, the results' NIQE, and how many pixels are clipped or dimmed."""
    lifts = []
    niqes = []
    percents_clipped = []
    lights = 0
    dimmed_lights = 0
    for photo in photos:
        result = enhance(photo)
        shadows = _between(_grey(photo), 8, 50)
        if shadows.any():
            lifts.append(result[shadows].mean() / photo[shadows].mean())
        niqes.append(calculate_niqe(result[..., ::-1], crop_border=0))  # BasicSR takes BGR
        clipped = (photo.max(axis=2) < 230) & (result.max(axis=2) >= 250)
        percents_clipped.append(_percent(clipped))
        white = photo.min(axis=2) >= 245
        lights += int(white.sum())
        dimmed_lights += int(np.sum(result[white].min(axis=1) < 225))
    return {
        "lift": _median(lifts),
        "niqe": _mean(niqes),
        "percent_clipped": _mean(percents_clipped),
        "most_percent_clipped": max(percents_clipped),
        "percent_of_lights_dimmed": 100 * dimmed_lights / max(lights, 1),
    }


def deep_nights(enhance: Enhance, photos: Iterable[Pixels]) -> Scores:
    """Return how bright the darkest nights become, and how pale their blacks, each in the worst tenth of photos."""
    levels = []
    hazes = []
    for photo in photos:
        if photo.mean() >= DEEP_NIGHT_MEAN:
            continue
        result = enhance(photo)
        light = _blurred(_grey(photo), 3)
        blackest = light <= np.quantile(light, 0.02)
        levels.append(result.mean())
        hazes.append(result[blackest].mean())
    _require(levels, f"has a mean under {DEEP_NIGHT_MEAN}")
    return {"level": _percentile(levels, 10), "haze": _percentile(hazes, 90)}


def regions(enhance: Enhance, photos: Iterable[Pixels]) -> Scores:
    """Return the gain of dark regions, and how well lit regions keep their contrast, in photos that have both.

    The gain is that of the level or of the detail, whichever is less, so that a grey veil earns nothing.
    The contrast is 1 if it stays as it was, and less if it falls or rises.
    """
    lifts = []
    contrasts = []
    for photo in photos:
        before = _grey(photo)
        sigma = max(photo.shape) / 100
        light = _blurred(before, sigma)
        dark = _between(light, 4, 40)
        lit = _between(light, 120, 220)
        if dark.mean() < 0.15 or lit.mean() < 0.02:
            continue

        after = _grey(enhance(photo))
        detail_before = _detail(before, sigma)
        detail_after = _detail(after, sigma)
        level_gain = after[dark].mean() / before[dark].mean()
        detail_gain = detail_after[dark].mean() / detail_before[dark].mean()
        lifts.append(min(level_gain, detail_gain))
        lit_details = detail_before[lit].mean(), detail_after[lit].mean()
        contrasts.append(min(lit_details) / max(lit_details))
    _require(lifts, "has both dark and lit regions")
    return {"dark_lift": _median(lifts), "lit_contrast": _median(contrasts)}


def _detail(grey: Pixels, sigma: float) -> Pixels:
    """Return the strength of what is coarser than grain, but finer than a region of size `sigma`."""
    return np.abs(_blurred(grey, 1) - _blurred(grey, sigma / 2 + 1))


# What should stay as it is


def kept(enhance: Enhance, photos: Iterable[Pixels]) -> Scores:
    """Return the mean PSNR of well-lit photos' results against the photos themselves, and the share at 25 dB."""
    psnrs = [min(calculate_psnr(enhance(photo), photo, crop_border=0), KEPT_CAP) for photo in photos]
    return {"psnr": _mean(psnrs), "percent_at_25": _percent(np.array(psnrs) >= 25)}


def highlights(enhance: Enhance, photos: Iterable[Pixels]) -> Scores:
    """Return the share of all the photos' highlights, with a grey above 200, that come out below 150."""
    levels = [_grey(enhance(photo))[_grey(photo) > 200] for photo in photos]
    return {"percent_below_150": _percent(np.concatenate(levels) < 150)}


def everyday(enhance: Enhance, photos: Iterable[Pixels]) -> Scores:
    """Return the shares of ordinary photos that change visibly, and that change too much to be copied."""
    changes = [_change(enhance(photo), photo).mean() for photo in photos if photo.mean() >= EVERYDAY_MEAN]
    _require(changes, f"has a mean of {EVERYDAY_MEAN} or more")
    return {
        "percent_over_10": _percent(np.array(changes) > VISIBLE_CHANGE),
        "percent_changed": _percent(np.array(changes) > ANY_CHANGE),
    }


def screens(enhance: Enhance, screenshots: Iterable[Pixels]) -> Scores:
    """Return the share of dark screenshots that change too much to be copied."""
    changes = [_change(enhance(screen), screen).mean() for screen in screenshots if screen.mean() < DARK_SCREEN_MEAN]
    _require(changes, f"has a mean under {DARK_SCREEN_MEAN}")
    return {"percent_changed": _percent(np.array(changes) > ANY_CHANGE)}


def lit_subjects(enhance: Enhance, photos: Iterable[MaskedPhoto]) -> Scores:
    """Return how far a lit subject before a dark background moves, as under a flash, and the background's gain."""
    shifts = []
    gains = []
    for photo, subject in photos:
        if not _has_lit_subject(photo, subject):
            continue
        result = enhance(photo)
        shifts.append(_change(result, photo)[subject].mean())
        gains.append((result[~subject].mean() + 1) / (photo[~subject].mean() + 1))
    _require(shifts, "has a lit subject before a dark background")
    return {"shift": _median(shifts), "worst_tenth": _percentile(shifts, 90), "background": _median(gains)}


def _has_lit_subject(photo: Pixels, subject: Pixels) -> bool:
    if not 0.05 < subject.mean() < 0.7:
        return False
    return 90 <= photo[subject].mean() <= 190 and photo[~subject].mean() < 50


def framed(enhance: Enhance, photos: Iterable[Pixels]) -> Scores:
    """Return the levels by which a border or a time stamp moves the rest of the result, in the worst tenth of cases."""
    shifts = []
    for photo in photos:
        bare_result = enhance(photo)
        for framing in _framings(photo):
            with_frame = enhance(framing.picture)[framing.part_of_picture].mean()
            without = bare_result[framing.part_of_photo].mean()
            shifts.append(abs(with_frame - without))
    _require(shifts, "is there to frame")
    return {"shift": _percentile(shifts, 90)}


def _framings(photo: Pixels) -> Iterator[Framing]:
    """Yield the photo with black bars above and below, with black bars at its sides, with a white margin, and dated."""
    height, width = photo.shape[:2]
    yield _with_border(photo, rows=height // 6, columns=0, level=0)
    yield _with_border(photo, rows=0, columns=width, level=0)
    yield _with_border(photo, rows=height // 30, columns=height // 30, level=255)
    yield _with_time_stamp(photo)


def _with_border(photo: Pixels, rows: int, columns: int, level: int) -> Framing:
    height, width = photo.shape[:2]
    picture = np.pad(photo, ((rows, rows), (columns, columns), (0, 0)), constant_values=level)
    inside = np.s_[rows : rows + height, columns : columns + width]
    return Framing(picture, part_of_picture=inside, part_of_photo=np.s_[:, :])


def _with_time_stamp(photo: Pixels) -> Framing:
    height = len(photo)
    picture = photo.copy()
    cv2.putText(
        picture,
        "2026-03-14 02:41:07",
        org=(5, height // 12),
        fontFace=cv2.FONT_HERSHEY_SIMPLEX,
        fontScale=height / 500,
        color=(255, 255, 255),
        thickness=2,
    )
    below_stamp = np.s_[height // 5 :, :]
    return Framing(picture, part_of_picture=below_stamp, part_of_photo=below_stamp)


# Shared steps


def _grey(picture: Pixels) -> Pixels:
    return picture.mean(axis=2)


def _blurred(grey: Pixels, sigma: float) -> Pixels:
    return cv2.GaussianBlur(grey.astype(np.float32), (0, 0), sigma)


def _between(levels: Pixels, lowest: int, highest: int) -> Pixels:
    return (levels >= lowest) & (levels <= highest)


def _change(result: Pixels, photo: Pixels) -> Pixels:
    return np.abs(result.astype(int) - photo)


def _require(figures: Sized, condition: str) -> None:
    """Refuse to summarise no figures at all."""
    if not len(figures):
        raise NoSuitablePhoto(f"no picture {condition}")


def _mean(figures: list[float]) -> float:
    return float(np.mean(figures))


def _median(figures: list[float]) -> float:
    return float(np.median(figures))


def _percentile(figures: list[float], percent: int) -> float:
    return float(np.percentile(figures, percent))


def _percent(conditions: Pixels) -> float:
    """Return the share of the conditions that hold, from 0 to 100."""
    return float(100 * np.mean(conditions))
