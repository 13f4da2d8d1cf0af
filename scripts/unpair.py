"""Turn a paired training set into an unpaired one: dark photos of half its scenes, normal photos of the others."""

import argparse
from pathlib import Path

import cv2
import numpy as np

from csd_basicsr.media.pixels import Pixels
from csd_basicsr.preparation.splits import hold_out, rank_descriptor
from csd_basicsr.storage.pairs import find_pairs


def as_png(pixels: Pixels) -> bytes:
    """Encode BGR pixels as a PNG. Floats, which a PNG cannot hold, become 16 bits."""
    if pixels.dtype.kind == "f":
        pixels = (pixels.clip(0, 1) * np.iinfo(np.uint16).max).round().astype(np.uint16)
    _, content = cv2.imencode(".png", pixels)
    return content.tobytes()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", type=Path, help="a prepared split of pairs, such as datasets/lmdb/LOL/train")
    parser.add_argument("output", type=Path, help="gets the new folders dark and normal")
    flags = parser.parse_args()
    for side in ("dark", "normal"):
        if (flags.output / side).exists():
            parser.error(f"{flags.output / side} exists already. Choose another output.")

    pairs = find_pairs(flags.pairs / "low.lmdb", flags.pairs / "high.lmdb")
    names = [pair.low.name for pair in pairs]
    descriptors = np.array([rank_descriptor(pair.high.pixels()) for pair in pairs])
    normal_indices = hold_out(names, descriptors, wanted=len(pairs) // 2)
    sides = {
        "dark": [pair.low for index, pair in enumerate(pairs) if index not in normal_indices],
        "normal": [pair.high for index, pair in enumerate(pairs) if index in normal_indices],
    }

    for side in sides:
        (flags.output / side).mkdir(parents=True)
    for side, images in sides.items():
        for image in images:
            name = image.name.replace("/", "_")  # `prepare unpaired` reads no sub-folders
            with (flags.output / side / f"{name}.png").open("xb") as file:
                file.write(as_png(image.pixels()))
    print(f"{len(sides['dark'])} dark and {len(sides['normal'])} normal photos are in {flags.output}")


if __name__ == "__main__":
    main()
