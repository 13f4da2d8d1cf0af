"""Score weights on LOL and FiveK, on well-lit photos that should stay as they are, and on night photos."""

import argparse
import json
from collections.abc import Callable
from pathlib import Path

import numpy as np

from csd_basicsr import Enhancer
from csd_basicsr.media.pixels import Pixels
from csd_basicsr.storage.images import list_images
from csd_basicsr.storage.pairs import find_pairs

# isort: split
from basicsr.metrics import calculate_niqe, calculate_psnr, calculate_ssim

KEPT_CAP = 40
Enhance = Callable[[Pixels], Pixels]  # BGR, as BasicSR's metrics take it


def paired_scores(enhance: Enhance, low: Path, high: Path) -> dict[str, float]:
    results = ((enhance(pair.low.pixels()), pair.high.pixels()) for pair in find_pairs(low, high))
    psnr, ssim = np.mean([(calculate_psnr(*pair, 0), calculate_ssim(*pair, 0)) for pair in results], axis=0)
    return {"psnr": psnr, "ssim": ssim}


def kept_scores(enhance: Enhance, folder: Path) -> dict[str, float]:
    photos = (image.pixels() for image in list_images(folder))
    scores = np.minimum([calculate_psnr(enhance(photo), photo, 0) for photo in photos], KEPT_CAP)
    return {"psnr": scores.mean(), "percent_at_25": 100 * np.mean(scores >= 25)}


def night_scores(enhance: Enhance, folder: Path) -> dict[str, float]:
    lifts, niqes, clipped, lights, dimmed = [], [], [], 0, 0
    for image in list_images(folder):
        after = enhance(before := image.pixels())
        shadows = (before.mean(axis=2) >= 8) & (before.mean(axis=2) <= 50)
        if shadows.any():
            lifts.append(after[shadows].mean() / before[shadows].mean())
        niqes.append(calculate_niqe(after, 0))
        clipped.append(100 * np.mean((before.max(axis=2) < 230) & (after.max(axis=2) >= 250)))
        white = before.min(axis=2) >= 245
        lights += int(white.sum())
        dimmed += int(np.sum(after[white].min(axis=1) < 225))
    return {
        "lift": float(np.median(lifts)),
        "niqe": float(np.mean(niqes)),
        "percent_clipped": float(np.mean(clipped)),
        "most_percent_clipped": max(clipped),
        "percent_of_lights_dimmed": 100 * dimmed / max(lights, 1),
    }


def highlight_scores(enhance: Enhance, folders: list[Path]) -> dict[str, float]:
    """Over all the folders' pixels of a mean value above 200."""
    photos = (image.pixels() for folder in folders for image in list_images(folder))
    highlights = np.concatenate([enhance(photo)[photo.mean(axis=2) > 200].mean(axis=1) for photo in photos])
    return {"percent_below_150": 100 * np.mean(highlights < 150)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a shipped name or a checkpoint")
    parser.add_argument("--lol", type=Path, nargs=2, metavar=("LOW", "HIGH"), help="folders or LMDBs")
    parser.add_argument("--fivek", type=Path, nargs=2, metavar=("INPUT", "TARGET"), help="the targets also give 'kept'")
    parser.add_argument("--night", type=Path, metavar="FOLDER", help="photos without references, such as LIME's")
    parser.add_argument("--highlights", type=Path, nargs="+", metavar="FOLDER", help="such as LIME's and NPE's")
    flags = parser.parse_args()
    enhancer = Enhancer(flags.model, full_precision=True)

    def enhance(bgr: Pixels) -> Pixels:
        return enhancer(bgr[..., ::-1])[..., ::-1]

    scores = {}
    if flags.lol:
        scores["lol"] = paired_scores(enhance, *flags.lol)
    if flags.fivek:
        scores |= {"fivek": paired_scores(enhance, *flags.fivek), "kept": kept_scores(enhance, flags.fivek[1])}
    if flags.night:
        scores["night"] = night_scores(enhance, flags.night)
    if flags.highlights:
        scores["highlights"] = highlight_scores(enhance, flags.highlights)
    print(
        json.dumps({name: {key: round(float(value), 3) for key, value in row.items()} for name, row in scores.items()})
    )


if __name__ == "__main__":
    main()
