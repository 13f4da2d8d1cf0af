"""Turn a paired training set into an unpaired one: dark photos of half its scenes, normal photos of the others."""

import argparse
from pathlib import Path

import numpy as np

from csd_basicsr.preparation import scenes
from csd_basicsr.storage.pairs import find_pairs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", type=Path, help="a prepared split of PNG photos, such as datasets/lmdb/LOL/train")
    parser.add_argument("output", type=Path, help="gets the new folders dark and normal")
    flags = parser.parse_args()

    pairs = find_pairs(flags.pairs / "low.lmdb", flags.pairs / "high.lmdb")
    fingerprints = np.array([scenes.fingerprint(pair.high.pixels()) for pair in pairs])
    normal = scenes.hold_out([pair.low.name for pair in pairs], fingerprints, len(pairs) // 2)
    for folder in ("dark", "normal"):
        (flags.output / folder).mkdir(parents=True)
    for index, pair in enumerate(pairs):
        folder, image = ("normal", pair.high) if index in normal else ("dark", pair.low)
        (flags.output / folder / f"{image.name}.png").write_bytes(image.content())
    print(f"{len(pairs) - len(normal)} dark and {len(normal)} normal photos are in {flags.output}")


if __name__ == "__main__":
    main()
