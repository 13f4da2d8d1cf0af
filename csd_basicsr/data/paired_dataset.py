"""The data set of dark photos with their references, for training, validation and testing."""

from pathlib import Path
from typing import Any, ClassVar

from basicsr.utils.dist_util import master_only
from basicsr.utils.registry import DATASET_REGISTRY
from torch.utils.data import Dataset

from csd_basicsr.data.augmentation import CropOptions, cropped_and_flipped, darkened, training_sample, validation_sample
from csd_basicsr.host.options.values import ExistingPath, Section
from csd_basicsr.storage.pairs import Pair, check_pairs, find_pairs, listed_pairs


class PairedOptions(Section):
    """The keys that say where the pairs are."""

    dataroot_lq: ExistingPath
    dataroot_gt: ExistingPath
    filename_tmpl: str | None = None
    meta_info_file: ExistingPath | None = None
    more_pairs: ExistingPath | None = None


class PairedTrainingOptions(PairedOptions, CropOptions):
    """The keys of a training set, which is also cropped and darkened."""


@DATASET_REGISTRY.register()
class CSDPairedDataset(Dataset[dict[str, Any]]):
    """Dark and normal photos from two LMDBs or two folders, all checked before the first is served."""

    declared_options: ClassVar = {"train": PairedTrainingOptions, "val": PairedOptions}
    with_views = True  # whether samples have thumbnails; training turns it off for a network that reads none

    def __init__(self, opt: dict[str, Any]) -> None:
        self.opt = opt
        self.scale = opt.get("scale", 1)
        self.pairs = _pairs_named_by(opt)
        master_only(check_pairs)(self.pairs, self.scale, spare=self.scale - 1)

    def __len__(self) -> int:
        return len(self.pairs)

    def __getitem__(self, index: int) -> dict[str, Any]:
        pair = self.pairs[index]
        with pair.low.viewed() as low, pair.high.viewed() as high:
            height, width = low.shape[:2]
            high = high[: height * self.scale, : width * self.scale]  # downscaling may have rounded the size down
            if self.opt["phase"] != "train":
                return validation_sample(low, high, pair)
            crop = cropped_and_flipped(low, high, self.opt, self.scale, self.with_views)
            crop = darkened(crop, self.opt.get("darken"))
            return training_sample(crop, pair)


def _pairs_named_by(opt: dict[str, Any]) -> list[Pair]:
    """Return the pairs of the two roots, or those of them in `meta_info_file`, with those of `more_pairs`."""
    low_root = Path(opt["dataroot_lq"])
    high_root = Path(opt["dataroot_gt"])
    low_template = opt.get("filename_tmpl", "{}")
    if meta_info_file := opt.get("meta_info_file"):
        pairs = listed_pairs(low_root, high_root, low_template, Path(meta_info_file))
    else:
        pairs = find_pairs(low_root, high_root, low_template)
    if split := opt.get("more_pairs"):
        pairs += find_pairs(Path(split, "low.lmdb"), Path(split, "high.lmdb"))
        pairs.sort(key=lambda pair: pair.low.name)
    return pairs
