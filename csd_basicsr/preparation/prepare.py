"""From downloaded or home-made photos to the LMDBs that option files name."""

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import NamedTuple

import numpy as np

from csd_basicsr.errors import CSDError, listing
from csd_basicsr.media.bit_depth import SENSOR_BITS
from csd_basicsr.media.pixels import Pixels
from csd_basicsr.preparation import brackets, leaks, scenes
from csd_basicsr.preparation.archives import open_source
from csd_basicsr.preparation.downscaling import ScaledImage
from csd_basicsr.preparation.layouts import LAYOUTS, MAY_REPEAT_PHOTOS, Part, find_part
from csd_basicsr.preparation.scene_tables import scenes_listed
from csd_basicsr.storage.depths import at_depth, depth_of
from csd_basicsr.storage.fingerprints import pixel_digest
from csd_basicsr.storage.images import Location, StoredImage, is_image, list_images, list_images_below, lmdb_key
from csd_basicsr.storage.lmdb_writer import LONGEST_KEY, claiming, write_dataset
from csd_basicsr.storage.names import NOT_INSIDE, stays_inside
from csd_basicsr.storage.pairs import Pair, check_sizes, depth_of_pairs, examine, match, pair_all

VAL_SHARE, MOST_VAL = 0.05, 100
Sample = tuple[StoredImage, ...]  # a pair, or one image


class Inspected(NamedTuple):
    path: str  # of the sample's first image
    digest: str  # of that image's pixels
    fingerprint: Pixels  # of the scene


class Preparation(NamedTuple):
    output: Path
    val_count: int | None  # None leaves it to the size of the data set
    overwrite: bool
    say: Callable[[str], None]
    downscale: int = 1  # of the dark side of pairs

    def public(self, kind: str, source: Path) -> None:
        """A known data set, of which a part will do."""
        root = open_source(source)
        found = {
            name: {split: folders for split, part in parts.items() if (folders := find_part(root, part))}
            for name, parts in LAYOUTS[kind].items()
        }
        if not any(found.values()):
            parts = [part for dataset in LAYOUTS[kind].values() for part in dataset.values()]
            expected = [f"{part.folder}/{side}" for part in parts for side in (part.low, part.high)]
            raise CSDError(listing(f"{source} is not {kind}: it has none of these folders:", expected))
        with ExitStack() as claims:
            for name in filter(found.get, found):
                claims.enter_context(self._claiming(name, source))
            for name, present in found.items():
                splits = {
                    split: self._available_pairs(f"{name}'s {split} set", part, present.get(split))
                    for split, part in LAYOUTS[kind][name].items()
                }
                if any(splits.values()):
                    self._write_pairs(name, splits["train"], splits["test"])
                elif present:
                    raise CSDError(f"{source} holds no whole pair of {name}.")

    def paired(self, name: str, low: Path, high: Path) -> None:
        with self._claiming(name, low, high):
            self._mention_strays(low, high)
            self._write_pairs(name, pair_all(list_images(low), list_images(high)), [])

    def unpaired(self, name: str, dark: Path, normal: Path) -> None:
        with self._claiming(name, dark, normal):
            self._mention_strays(dark, normal)
            sides = list_images(dark), list_images(normal)
            bits = depth_of(lit=sides[1], dark=sides[0])
            darks, normals = ([(at_depth(image, bits),) for image in side] for side in sides)
            inspected = examine(_inspect, darks + normals)
            train, val = self._split(darks, [each.fingerprint for each in inspected[: len(darks)]])
            self._write(name, {"train/low": train, "train/high": normals, "val/low": val}, bits)

    def brackets(self, name: str, folder: Path, table: Path | None = None) -> None:
        with self._claiming(name, folder):
            found, others = (scenes_listed(folder, table), []) if table else brackets.scenes_in(folder)
            self._mention(folder, others, "not being a scene's images")
            bits = depth_of([frame for scene in found for frame in scene.frames])
            found = [scene._replace(frames=tuple(at_depth(frame, bits) for frame in scene.frames)) for scene in found]
            inspected = list(zip(found, examine(brackets.inspect, found), strict=True))
            if left_out := [f"{scene.name}: {bracket.problem}" for scene, bracket in inspected if bracket.problem]:
                self.say(listing("Left out these scenes:", left_out))
            pairs = [(pair, scene.split, each.fingerprint) for scene, each in inspected for pair in each.pairs]
            if not pairs:
                raise CSDError(f"{folder} holds no scene that gives a pair.")
            if table:
                used = [(scene, bracket) for scene, bracket in inspected if bracket.pairs]
                leaks.check_scenes_apart(
                    [leaks.PlacedScene(scene.name, scene.split, each.view) for scene, each in used]
                )
            examine(_check_name, samples := [pair for pair, _, _ in pairs])
            splits: dict[str, Sequence[Sample]] = {
                split: [pair for pair, listed, _ in pairs if listed == split] for split in brackets.SPLITS
            }
            if not table:
                splits["train"], splits["val"] = self._split(samples, [fingerprint for _, _, fingerprint in pairs])
            self._write_splits(name, splits, bits)

    def photos(self, name: str, folder: Path) -> None:
        """A test set without references."""
        with self._claiming(name, folder):
            images, others = list_images_below(folder)
            self._mention(folder, others)
            bits = depth_of(dark=images)
            samples: list[Sample] = [(at_depth(image, bits),) for image in images]
            examine(_inspect, samples)
            self._write(name, {"test/low": samples}, bits)

    def _destination(self, name: str) -> Path:
        return self.output / (name if self.downscale == 1 else f"{name}-x{self.downscale}")

    def _claiming(self, name: str, *sources: Path) -> AbstractContextManager[None]:
        if not stays_inside(name):
            raise CSDError(f"--name {NOT_INSIDE}.")
        return claiming(self._destination(name), sources, self.overwrite)

    def _mention_strays(self, *folders: Location) -> None:
        for folder in (folder for folder in folders if folder.is_dir()):
            names = [item.name for item in folder.iterdir() if item.is_dir() or not is_image(item.name)]
            self._mention(folder, [name for name in names if not name.startswith(".")])

    def _mention(self, folder: Location, strays: list[str], reason: str = "not being images that we read") -> None:
        if strays:
            self.say(listing(f"Left out of {folder}, {reason}:", sorted(strays)))

    def _available_pairs(self, label: str, part: Part, folders: tuple[Location, Location] | None) -> list[Pair]:
        if not folders:
            self.say(f"This is a partial copy: {label} ({part.folder}) is absent.")
            return []
        self._mention_strays(*folders)
        pairs, unmatched = match(list_images(folders[0]), list_images(folders[1]))
        if unmatched:
            self.say(listing(f"This is a partial copy: left out of {label} for want of a partner:", unmatched))
        if part.pairs not in (None, len(pairs)):
            found = f"This is a partial or altered copy: {label} has {len(pairs)} pairs, not {part.pairs}."
            self.say(f"{found} Scores will not be comparable with published ones.")
        return pairs

    def _write_pairs(self, name: str, pairs: list[Pair], test: list[Pair]) -> None:
        bits = depth_of_pairs(pairs + test)
        pairs, test = _at_depth(pairs, bits), _at_depth(test, bits)
        inspected = examine(_inspect, pairs + test)
        self._check_test_is_unseen(name, inspected[: len(pairs)], inspected[len(pairs) :])
        train, val = self._split(pairs, [each.fingerprint for each in inspected[: len(pairs)]])
        self._write_splits(name, {"train": train, "val": val, "test": test}, bits)

    def _check_test_is_unseen(self, name: str, train: list[Inspected], test: list[Inspected]) -> None:
        """Only equal pixels count, because the published splits repeat scenes at other exposures."""
        digests = ({each.path: each.digest for each in side} for side in (train, test))
        if repeated := leaks.repeated_photos(*digests):
            message = listing(f"These dark photos are in both the test set and the training set of {name}:", repeated)
            if name not in MAY_REPEAT_PHOTOS:
                raise CSDError(message)
            self.say(message)

    def _write_splits(self, name: str, splits: dict[str, Sequence[Sample]], bits: int | None) -> None:
        databases = {f"{split}/{side}": samples for split, samples in splits.items() for side in Pair._fields}
        self._write(name, databases, bits)

    def _split(self, samples: Sequence[Sample], fingerprints: list[Pixels]) -> tuple[list[Sample], list[Sample]]:
        wanted = min(math.ceil(VAL_SHARE * len(samples)), MOST_VAL) if self.val_count is None else self.val_count
        held = scenes.hold_out([sample[0].name for sample in samples], np.array(fingerprints), wanted)
        if samples and wanted and not held:
            self.say("There are too few scenes to set one aside for validation. Train with --force_yml val=none")
        train = [sample for index, sample in enumerate(samples) if index not in held]
        return train, [samples[index] for index in sorted(held)]

    def _write(self, name: str, databases: dict[str, Sequence[Sample]], bits: int | None) -> None:
        """A pair goes by the dark image's name in both of its databases, as BasicSR needs."""
        contents = {
            database: {sample[0].name: self._side(sample, database.endswith("low")) for sample in samples}
            for database, samples in databases.items()
            if samples
        }
        write_dataset(self._destination(name), contents, bits)
        if bits in SENSOR_BITS:
            self.say(f"The 16-bit pictures use only {bits} of their bits, and were scaled to fill all 16.")
        sizes = [f"{database}.lmdb: {len(images)} images" for database, images in contents.items()]
        self.say(listing(f"Wrote {self._destination(name)}:", sizes))

    def _side(self, sample: Sample, is_low: bool) -> StoredImage:
        image = sample[0 if is_low else -1]
        return image if self.downscale == 1 else ScaledImage(image.name, image.path, image, self.downscale, is_low)


def _at_depth(pairs: list[Pair], bits: int | None) -> list[Pair]:
    return [Pair(at_depth(low, bits), at_depth(high, bits)) for low, high in pairs]


def _check_name(sample: Sample) -> None:
    if len(lmdb_key(sample[0].name)) > LONGEST_KEY:
        raise CSDError(f"{sample[0]} has too long a name for an LMDB")


def _inspect(sample: Sample) -> Inspected:
    """Refuse a sample that training could not use, and fingerprint its scene."""
    _check_name(sample)
    pixels = [image.pixels() for image in sample]
    if isinstance(sample, Pair):
        check_sizes(sample, pixels[0].shape, pixels[1].shape)
    return Inspected(str(sample[0]), pixel_digest(pixels[0]), scenes.fingerprint(pixels[-1]))
