import random
from pathlib import Path
from typing import Any, ClassVar

from basicsr.utils.dist_util import master_only
from basicsr.utils.registry import DATASET_REGISTRY
from torch.utils.data import Dataset

from csd_basicsr.data.augmentation import CropOptions, as_sample, cropped_and_flipped, darkened
from csd_basicsr.host.options.values import ExistingPath
from csd_basicsr.storage.depths import as_one_set
from csd_basicsr.storage.images import list_images
from csd_basicsr.storage.pairs import Pair, check_images


class UnpairedOptions(CropOptions):
    dataroot_lq: ExistingPath
    dataroot_gt: ExistingPath


@DATASET_REGISTRY.register()
class CSDUnpairedDataset(Dataset[dict[str, Any]]):
    """Each dark photo with a well-lit one drawn at random, from two LMDBs or two folders. For training only."""

    declared_options: ClassVar = {"train": UnpairedOptions}
    is_unpaired = True
    with_views = True  # which training turns off for a network that reads no thumbnail

    def __init__(self, opt: dict[str, Any]) -> None:
        self.opt = opt
        dark, normal = list_images(Path(opt["dataroot_lq"])), list_images(Path(opt["dataroot_gt"]))
        self.normal, self.dark = as_one_set(normal, dark)
        master_only(check_images)(self.dark + self.normal)

    def __len__(self) -> int:
        return len(self.dark)

    def __getitem__(self, index: int) -> dict[str, Any]:
        pair = Pair(self.dark[index], random.choice(self.normal))
        with pair.low.viewed() as dark, pair.high.viewed() as lit:
            crop = cropped_and_flipped(dark, dark, self.opt, with_view=self.with_views)
            crop = darkened(crop, self.opt.get("darken"))
            return as_sample(crop._replace(high=cropped_and_flipped(lit, lit, self.opt, with_view=False).low), pair)
