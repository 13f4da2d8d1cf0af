"""Turn a paired training set into an unpaired one: dark photos of half its scenes, normal photos of the others."""

import argparse
from pathlib import Path

import cv2
import numpy as np

from csd_basicsr.media.pixels import Pixels
from csd_basicsr.preparation import scenes
from csd_basicsr.storage.pairs import find_pairs


def as_png(pixels: Pixels) -> bytes:
    if pixels.dtype.kind == "f":  # a PNG holds no floats
        pixels = (pixels.clip(0, 1) * np.iinfo(np.uint16).max).round().astype(np.uint16)
    return cv2.imencode(".png", pixels)[1].tobytes()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", type=Path, help="a prepared split of pairs, such as datasets/lmdb/LOL/train")
    parser.add_argument("output", type=Path, help="gets the new folders dark and normal")
    flags = parser.parse_args()

    pairs = find_pairs(flags.pairs / "low.lmdb", flags.pairs / "high.lmdb")
    fingerprints = np.array([scenes.fingerprint(pair.high.pixels()) for pair in pairs])
    normal = scenes.hold_out([pair.low.name for pair in pairs], fingerprints, len(pairs) // 2)
    for folder in ("dark", "normal"):
        (flags.output / folder).mkdir(parents=True)
    for index, pair in enumerate(pairs):
        folder, image = ("normal", pair.high) if index in normal else ("dark", pair.low)
        file = flags.output / folder / f"{image.name.replace('/', '_')}.png"  # prepare reads no sub-folders there
        with file.open("xb") as output:
            output.write(as_png(image.pixels()))
    print(f"{len(pairs) - len(normal)} dark and {len(normal)} normal photos are in {flags.output}")


if __name__ == "__main__":
    main()
