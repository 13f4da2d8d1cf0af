"""Setting aside validation images so that no scene is on both sides of the split."""

import hashlib
from collections.abc import Sequence

import numpy as np
from scipy.stats import rankdata

from csd_basicsr.geometry.thumbnails import thumbnail
from csd_basicsr.media.pixels import Pixels

# The rank correlation from which two photos count as one scene. Exposures of one LOL scene mostly reach 0.99;
# a low bar only makes the groups larger, which is the safe side.
SAME_SCENE = 0.75


def fingerprint(pixels: Pixels) -> Pixels:
    """A unit vector of the order of brightness in a 16x16 thumbnail, which a change of exposure keeps."""
    ranks = rankdata(thumbnail(pixels, 16).mean(axis=2))
    ranks -= ranks.mean()
    return (ranks / max(np.linalg.norm(ranks), 1)).astype(np.float32)


def hold_out(names: Sequence[str], fingerprints: Pixels, wanted: int) -> set[int]:
    """Indices of whole scenes that make about `wanted` images, and never more than half of them all."""
    held: set[int] = set()
    too_large: set[int] = set()
    # Ordered by a hash of the name, so that the choice is the same on every machine.
    for first in sorted(range(len(names)), key=lambda index: hashlib.sha256(ascii(names[index]).encode()).digest()):
        if len(held) >= wanted:
            break
        if first in held or first in too_large:
            continue
        capacity = min(max(2 * wanted, 20), len(names) // 2) - len(held)
        scene, unexplored = {first}, [first]
        while unexplored and len(scene) <= capacity:
            alike = set(np.flatnonzero(fingerprints @ fingerprints[unexplored.pop()] > SAME_SCENE).tolist())
            unexplored += alike - scene
            scene |= alike
        (held if len(scene) <= capacity else too_large).update(scene)
    return held
