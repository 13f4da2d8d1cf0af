"""The data set of dark and well-lit photos that need not show the same scenes, as a GAN trains on."""

import random
from pathlib import Path
from typing import Any, ClassVar

from basicsr.utils.dist_util import master_only
from basicsr.utils.registry import DATASET_REGISTRY
from torch.utils.data import Dataset

from csd_basicsr.data.augmentation import CropOptions, cropped_and_flipped, darkened, training_sample
from csd_basicsr.host.options.values import ExistingPath
from csd_basicsr.storage.depths import as_one_set
from csd_basicsr.storage.images import list_images
from csd_basicsr.storage.pairs import Pair, check_images


class UnpairedOptions(CropOptions):
    """The keys that say where the dark and the well-lit photos are."""

    dataroot_lq: ExistingPath
    dataroot_gt: ExistingPath


@DATASET_REGISTRY.register()
class CSDUnpairedDataset(Dataset[dict[str, Any]]):
    """Each dark photo with a well-lit one drawn at random, from two LMDBs or two folders. For training only."""

    declared_options: ClassVar = {"train": UnpairedOptions}
    is_unpaired = True
    with_views = True  # whether samples have thumbnails; training turns it off for a network that reads none

    def __init__(self, opt: dict[str, Any]) -> None:
        self.opt = opt
        dark = list_images(Path(opt["dataroot_lq"]))
        normal = list_images(Path(opt["dataroot_gt"]))
        self.normal, self.dark = as_one_set(lit=normal, dark=dark)
        master_only(check_images)(self.dark + self.normal)

    def __len__(self) -> int:
        return len(self.dark)

    def __getitem__(self, index: int) -> dict[str, Any]:
        pair = Pair(self.dark[index], random.choice(self.normal))
        with pair.low.viewed() as dark, pair.high.viewed() as normal:
            # The two photos are unrelated, so each gets a window and flips of its own.
            dark_crop = cropped_and_flipped(dark, dark, self.opt, with_thumbnail=self.with_views)
            dark_crop = darkened(dark_crop, self.opt.get("darken"))
            normal_crop = cropped_and_flipped(normal, normal, self.opt, with_thumbnail=False)
            return training_sample(dark_crop._replace(high=normal_crop.low), pair)
