"""From downloaded or home-made photos to the LMDBs that option files name."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import NamedTuple

import numpy as np

from csd_basicsr.errors import CSDError, listing
from csd_basicsr.media.bit_depth import SENSOR_BITS
from csd_basicsr.media.pixels import Pixels
from csd_basicsr.preparation.archives import open_source
from csd_basicsr.preparation.brackets import BracketedScene, InspectedScene, inspect_scene, scenes_in
from csd_basicsr.preparation.downscaling import ScaledImage
from csd_basicsr.preparation.layouts import LAYOUTS, MAY_REPEAT_PHOTOS, SplitLayout, find_split
from csd_basicsr.preparation.scene_tables import scenes_listed
from csd_basicsr.preparation.splits import (
    SPLITS,
    SceneInSplit,
    check_scenes_apart,
    hold_out,
    rank_descriptor,
    repeated_photos,
)
from csd_basicsr.storage.depths import at_depth, depth_of
from csd_basicsr.storage.fingerprints import pixel_digest
from csd_basicsr.storage.images import Location, StoredImage, is_image, list_images, list_images_below, lmdb_key
from csd_basicsr.storage.lmdb_writer import LONGEST_KEY, claiming, write_dataset
from csd_basicsr.storage.names import NOT_INSIDE, stays_inside
from csd_basicsr.storage.pairs import Pair, check_sizes, depth_of_pairs, match, pair_all
from csd_basicsr.storage.parallel import examine

# Unless the user gives a count, this share of the training images is set aside for validation, up to a limit.
VAL_SHARE = 0.05
MOST_VAL = 100

type Sample = tuple[StoredImage, ...]  # a pair, or one image
type SplitFolders = dict[str, tuple[Location, Location]]  # the folders of the dark and the normal photos, by split


class InspectedSample(NamedTuple):
    """What a sample is compared with others by, to keep the splits apart."""

    path: str  # of the sample's first image
    digest: str  # of that image's pixels
    ranks: Pixels  # the `rank_descriptor` of its last image, which is the reference if it has one


class Preparation(NamedTuple):
    """The settings of `basicsr prepare`, with a public method for each kind of data that it takes."""

    output: Path
    val_count: int | None  # None leaves it to the size of the data set
    overwrite: bool
    say: Callable[[str], None]  # shows a message to the user
    downscale: int = 1  # of the dark side of pairs

    def public(self, kind: str, source: Path) -> None:
        """Prepare the known data sets that a download holds, such as LOL. A partial copy will do."""
        folders_by_set = _find_public_sets(kind, source)
        with ExitStack() as claims:
            for name, folders in folders_by_set.items():
                if folders:
                    claims.enter_context(self._claiming(name, source))
            for name, folders in folders_by_set.items():
                layouts = LAYOUTS[kind][name]
                train = self._available_pairs(f"{name}'s train set", layouts["train"], folders.get("train"))
                test = self._available_pairs(f"{name}'s test set", layouts["test"], folders.get("test"))
                if train or test:
                    self._write_pairs(name, train, test)
                elif folders:
                    raise CSDError(f"{source} holds no whole pair of {name}.")

    def paired(self, name: str, low: Path, high: Path) -> None:
        """Prepare a folder of dark photos and a folder of their references."""
        with self._claiming(name, low, high):
            self._mention_strays(low, high)
            pairs = pair_all(list_images(low), list_images(high))
            self._write_pairs(name, pairs, test=[])

    def unpaired(self, name: str, dark: Path, normal: Path) -> None:
        """Prepare a folder of dark photos and a folder of unrelated well-lit ones."""
        with self._claiming(name, dark, normal):
            self._mention_strays(dark, normal)
            dark_images = list_images(dark)
            normal_images = list_images(normal)
            bits = depth_of(lit=normal_images, dark=dark_images)
            dark_samples = _single_samples(dark_images, bits)
            normal_samples = _single_samples(normal_images, bits)

            inspected = examine(_inspect_sample, dark_samples + normal_samples)
            dark_ranks = [sample.ranks for sample in inspected[: len(dark_samples)]]
            train, val = self._train_and_val(dark_samples, dark_ranks)
            self._write(name, {"train/low": train, "train/high": normal_samples, "val/low": val}, bits)

    def brackets(self, name: str, folder: Path, table: Path | None = None) -> None:
        """Prepare pairs from exposure brackets. The scenes are the folder's sub-folders, or the rows of a table."""
        with self._claiming(name, folder):
            if table:
                scenes = scenes_listed(folder, table)
            else:
                scenes, others = scenes_in(folder)
                self._mention_left_out(folder, others, reason="not being a scene's images")
            bits = depth_of(lit=[frame for scene in scenes for frame in scene.frames])
            usable = self._usable_scenes([_scene_at_depth(scene, bits) for scene in scenes])
            if not usable:
                raise CSDError(f"{folder} holds no scene that gives a pair.")

            if table:
                check_scenes_apart([SceneInSplit(each.scene.name, each.scene.split, each.details) for each in usable])
            examine(_check_name, [pair for each in usable for pair in each.pairs])
            splits = _splits_as_listed(usable) if table else self._splits_by_likeness(usable)
            self._write_splits(name, splits, bits)

    def photos(self, name: str, folder: Path) -> None:
        """Prepare the photos below a folder as a test set without references."""
        with self._claiming(name, folder):
            images, others = list_images_below(folder)
            self._mention_left_out(folder, others)
            bits = depth_of(dark=images)
            samples = _single_samples(images, bits)
            examine(_inspect_sample, samples)
            self._write(name, {"test/low": samples}, bits)

    # Finding the samples

    def _available_pairs(
        self, label: str, layout: SplitLayout, folders: tuple[Location, Location] | None
    ) -> list[Pair]:
        """Return the pairs that a download has of one split, and tell the user what it lacks."""
        if not folders:
            self.say(f"This is a partial copy: {label} ({layout.folder}) is absent.")
            return []
        low, high = folders
        self._mention_strays(low, high)
        pairs, unmatched = match(list_images(low), list_images(high))
        if unmatched:
            self.say(listing(f"This is a partial copy: left out of {label} for want of a partner:", unmatched))
        if layout.pair_count is not None and len(pairs) != layout.pair_count:
            found = f"This is a partial or altered copy: {label} has {len(pairs)} pairs, not {layout.pair_count}."
            self.say(f"{found} Scores will not be comparable with published ones.")
        return pairs

    def _usable_scenes(self, scenes: list[BracketedScene]) -> list[InspectedScene]:
        """Return the scenes that give pairs, and tell the user why the others do not."""
        inspected = examine(inspect_scene, scenes)
        if left_out := [f"{each.scene.name}: {each.problem}" for each in inspected if each.problem]:
            self.say(listing("Left out these scenes:", left_out))
        return [each for each in inspected if each.pairs]

    def _mention_strays(self, *folders: Location) -> None:
        """Tell the user of the sub-folders and other files that lie among the images."""
        for folder in folders:
            if not folder.is_dir():
                continue  # listing its images refuses it
            strays = [item.name for item in folder.iterdir() if item.is_dir() or not is_image(item.name)]
            self._mention_left_out(folder, [name for name in strays if not name.startswith(".")])

    def _mention_left_out(
        self, folder: Location, names: list[str], reason: str = "not being images that we read"
    ) -> None:
        if names:
            self.say(listing(f"Left out of {folder}, {reason}:", sorted(names)))

    # Splitting them

    def _train_and_val(self, samples: Sequence[Sample], ranks: list[Pixels]) -> tuple[list[Sample], list[Sample]]:
        """Set whole scenes aside for validation. `ranks` has the `rank_descriptor` of each sample."""
        wanted = self.val_count
        if wanted is None:
            wanted = min(math.ceil(VAL_SHARE * len(samples)), MOST_VAL)
        held = hold_out([sample[0].name for sample in samples], np.array(ranks), wanted)
        if samples and wanted and not held:
            self.say("There are too few scenes to set one aside for validation. Train with --force_yml val=none")
        train = [sample for index, sample in enumerate(samples) if index not in held]
        val = [sample for index, sample in enumerate(samples) if index in held]
        return train, val

    def _splits_by_likeness(self, scenes: list[InspectedScene]) -> dict[str, list[Sample]]:
        """Divide the pairs of bracketed scenes into training and validation, with scenes that look alike together."""
        pairs: list[Pair] = []
        ranks: list[Pixels] = []
        for scene in scenes:
            pairs += scene.pairs
            ranks += [scene.ranks] * len(scene.pairs)
        train, val = self._train_and_val(pairs, ranks)
        return {"train": train, "val": val}

    def _check_test_is_unseen(self, name: str, train: list[InspectedSample], test: list[InspectedSample]) -> None:
        """Refuse test photos that are training photos too, or only list them if the set was published so.

        Only equal pixels count, because the published splits repeat scenes at other exposures.
        """
        train_digests = {sample.path: sample.digest for sample in train}
        test_digests = {sample.path: sample.digest for sample in test}
        if repeated := repeated_photos(train_digests, test_digests):
            message = listing(f"These dark photos are in both the test set and the training set of {name}:", repeated)
            if name not in MAY_REPEAT_PHOTOS:
                raise CSDError(message)
            self.say(message)

    # Writing them

    def _destination(self, name: str) -> Path:
        folder_name = name if self.downscale == 1 else f"{name}-x{self.downscale}"
        return self.output / folder_name

    def _claiming(self, name: str, *sources: Path) -> AbstractContextManager[None]:
        """Lock the folder of the set of this name for a block, and refuse one that must not be written."""
        if not stays_inside(name):
            raise CSDError(f"--name {NOT_INSIDE}.")
        return claiming(self._destination(name), sources, self.overwrite)

    def _write_pairs(self, name: str, pairs: list[Pair], test: list[Pair]) -> None:
        """Check the pairs, divide `pairs` into training and validation, and write the three splits."""
        bits = depth_of_pairs(pairs + test)
        pairs = _pairs_at_depth(pairs, bits)
        test = _pairs_at_depth(test, bits)

        inspected = examine(_inspect_sample, pairs + test)  # together, so that one message lists every bad image
        inspected_pairs = inspected[: len(pairs)]
        inspected_test = inspected[len(pairs) :]
        self._check_test_is_unseen(name, inspected_pairs, inspected_test)

        train, val = self._train_and_val(pairs, [sample.ranks for sample in inspected_pairs])
        self._write_splits(name, {"train": train, "val": val, "test": test}, bits)

    def _write_splits(self, name: str, splits: Mapping[str, Sequence[Sample]], bits: int | None) -> None:
        """Write each split of pairs as two databases."""
        databases = {}
        for split, pairs in splits.items():
            databases[f"{split}/low"] = pairs
            databases[f"{split}/high"] = pairs
        self._write(name, databases, bits)

    def _write(self, name: str, databases: Mapping[str, Sequence[Sample]], bits: int | None) -> None:
        """Write the databases that have samples, such as "train/low", and tell the user what was written."""
        contents = {}
        for database, samples in databases.items():
            if samples:
                is_low = database.endswith("low")
                # A pair goes by the dark image's name in both of its databases, as BasicSR needs.
                contents[database] = {sample[0].name: self._image_to_store(sample, is_low) for sample in samples}
        destination = self._destination(name)
        write_dataset(destination, contents, bits)

        if bits in SENSOR_BITS:
            self.say(f"The 16-bit pictures use only {bits} of their bits, and were scaled to fill all 16.")
        sizes = [f"{database}.lmdb: {len(images)} images" for database, images in contents.items()]
        self.say(listing(f"Wrote {destination}:", sizes))

    def _image_to_store(self, sample: Sample, is_low: bool) -> StoredImage:
        """Return one side of a sample, downscaled if that was asked for. A single image stands for either side."""
        image = sample[0] if is_low else sample[-1]
        if self.downscale == 1:
            return image
        return ScaledImage(name=image.name, path=image.path, original=image, factor=self.downscale, is_low=is_low)


def _find_public_sets(kind: str, source: Path) -> dict[str, SplitFolders]:
    """Return the folders that a download has of each data set of its kind, and refuse one that has none at all."""
    root = open_source(source)
    folders_by_set: dict[str, SplitFolders] = {name: {} for name in LAYOUTS[kind]}
    expected = []
    for name, layouts in LAYOUTS[kind].items():
        for split, layout in layouts.items():
            expected += [f"{layout.folder}/{layout.low}", f"{layout.folder}/{layout.high}"]
            if folders := find_split(root, layout):
                folders_by_set[name][split] = folders
    if not any(folders_by_set.values()):
        raise CSDError(listing(f"{source} is not {kind}: it has none of these folders:", expected))
    return folders_by_set


def _splits_as_listed(scenes: list[InspectedScene]) -> dict[str, list[Sample]]:
    """Put the pairs of each scene in the split that its table gave it."""
    splits: dict[str, list[Sample]] = {split: [] for split in SPLITS}
    for inspected in scenes:
        splits[inspected.scene.split] += inspected.pairs
    return splits


def _single_samples(images: list[StoredImage], bits: int | None) -> list[Sample]:
    """Make each image a sample by itself, at its set's depth."""
    return [(at_depth(image, bits),) for image in images]


def _pairs_at_depth(pairs: list[Pair], bits: int | None) -> list[Pair]:
    return [Pair(at_depth(low, bits), at_depth(high, bits)) for low, high in pairs]


def _scene_at_depth(scene: BracketedScene, bits: int | None) -> BracketedScene:
    return scene._replace(frames=tuple(at_depth(frame, bits) for frame in scene.frames))


def _check_name(sample: Sample) -> None:
    if len(lmdb_key(sample[0].name)) > LONGEST_KEY:
        raise CSDError(f"{sample[0]} has too long a name for an LMDB")


def _inspect_sample(sample: Sample) -> InspectedSample:
    """Read a sample, refuse one that training could not use, and describe it."""
    _check_name(sample)
    pixels = [image.pixels() for image in sample]
    if isinstance(sample, Pair):
        low, high = pixels
        check_sizes(sample, low.shape, high.shape)
    return InspectedSample(path=str(sample[0]), digest=pixel_digest(pixels[0]), ranks=rank_descriptor(pixels[-1]))
