"""Reading the photos that are scored, and the fixed validation and test parts of the public sets.

Each function yields 8-bit RGB pictures one at a time. docs/data.md says where each set comes from.
"""

import csv
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import cv2
import numpy as np

from csd_basicsr import CSDError
from csd_basicsr.media.pixels import Pixels
from csd_basicsr.storage.images import list_images
from csd_basicsr.storage.pairs import find_pairs
from quality.measures import MaskedPhoto, PhotoPair

type Split = Literal["val", "test"]

SICE_SCENES = Path(__file__).resolve().parents[2] / "options" / "sice_scenes.csv"
RENOIR_BATCHES = {
    "val": (4, 14, 25, 34),
    "test": (1, 3, 6, 8, 11, 13, 15, 17, 19, 20, 22, 24, 26, 28, 31, 33, 35, 37, 39, 40),
}
DARK_FACE_STREETS = {"val": range(1, 101, 4), "test": range(2, 101, 2)}
DUTS_PARTS = {"val": "DUTS-TR", "test": "DUTS-TE"}
DUTS_STEPS = {"val": 8, "test": 1}  # the rest of DUTS-TR is free for training
DUTS_SAMPLE_SIZE = 500
ALTERNATE_FILES = {"val": slice(1, None, 2), "test": slice(0, None, 2)}
BACKLIT_SIDE = 512


def photos_in(*folders: Path) -> Iterator[Pixels]:
    """Yield every photo of some folders or LMDBs."""
    for folder in folders:
        for image in list_images(folder):
            yield _as_rgb(image.pixels())


def pairs_in(dark_folder: Path, reference_folder: Path) -> Iterator[PhotoPair]:
    """Yield every pair of two folders or LMDBs."""
    for pair in find_pairs(dark_folder, reference_folder):
        yield PhotoPair(_as_rgb(pair.low.pixels()), _as_rgb(pair.high.pixels()))


def sice(folder: Path, split: Split) -> Iterator[PhotoPair]:
    """Yield each dark frame of SICE's brackets, with the exposure fusion of its whole scene as the reference."""
    with SICE_SCENES.open(encoding="utf-8", newline="") as table:
        scenes = [row for row in csv.DictReader(table) if row["split"] == split]
    for scene in scenes:
        frames = [_read(folder / name) for name in scene["frames"].split()]
        reference = _exposure_fusion(frames)
        for frame in frames:
            if 6 <= frame.mean() <= 60:
                yield PhotoPair(frame, reference)


def _exposure_fusion(frames: list[Pixels]) -> Pixels:
    """Merge a bracket by Mertens, Kautz and Van Reeth's method."""
    merger = cv2.createMergeMertens(contrast_weight=1, saturation_weight=1, exposure_weight=1)
    fused = merger.process(frames).clip(0, 1)
    return (fused * 255).round().astype(np.uint8)


def renoir(folder: Path, split: Split) -> Iterator[PhotoPair]:
    """Yield RENOIR's noisy photos, each with its clean twin."""
    for number in RENOIR_BATCHES[split]:
        batch = folder / f"batch{number}"
        yield PhotoPair(_read(batch / "noisy.bmp"), _read(batch / "reference.bmp"))


def dark_face(folder: Path, split: Split) -> Iterator[Pixels]:
    """Yield DARK FACE's streets at night."""
    for number in DARK_FACE_STREETS[split]:
        yield _read(folder / f"{number}.png")


def duts_sample(folder: Path, split: Split) -> Iterator[Pixels]:
    """Yield about 500 of DUTS's everyday photos, evenly spaced."""
    files = _duts_files(folder, split)
    step = max(len(files) // DUTS_SAMPLE_SIZE, 1)
    for file in files[::step]:
        yield _read(file)


def duts_with_masks(folder: Path, split: Split) -> Iterator[MaskedPhoto]:
    """Yield DUTS's photos, each with the mask that the set's annotators drew of its subject."""
    part = DUTS_PARTS[split]
    for file in _duts_files(folder, split):
        mask = _read(folder / part / f"{part}-Mask" / f"{file.stem}.png")
        yield MaskedPhoto(_read(file), subject=mask[..., 0] > 128)


def _duts_files(folder: Path, split: Split) -> list[Path]:
    part = DUTS_PARTS[split]
    files = _sorted_files(folder / part / f"{part}-Image")
    return files[:: DUTS_STEPS[split]]


def backlit(folder: Path, split: Split) -> Iterator[Pixels]:
    """Yield every other backlit photo, shrunk to at most 512 pixels."""
    for file in _sorted_files(folder)[ALTERNATE_FILES[split]]:
        photo = _read(file)
        factor = BACKLIT_SIDE / max(photo.shape)
        if factor < 1:
            photo = cv2.resize(photo, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)
        yield photo


def screenshots(folder: Path, split: Split) -> Iterator[Pixels]:
    """Yield a fourth of the split's half of the screenshots, since they are large and much alike."""
    files = _sorted_files(folder, "*.png")[ALTERNATE_FILES[split]]
    for file in files[::4]:
        yield _read(file)


def _sorted_files(folder: Path, pattern: str = "*") -> list[Path]:
    """List a folder without its hidden files, one of which would move every photo to the other split."""
    files = sorted(file for file in folder.glob(pattern) if not file.name.startswith("."))
    if not files:
        raise CSDError(f"{folder} is missing, or holds no pictures.")
    return files


def _read(file: Path) -> Pixels:
    """Read a public set's file with OpenCV, which gives 8 bits and three channels whatever the file has."""
    bgr = cv2.imread(str(file)) if file.is_file() else None
    if bgr is None:
        raise CSDError(f"{file} is missing, or is not a picture.")
    return _as_rgb(bgr)


def _as_rgb(bgr: Pixels) -> Pixels:
    return cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)
