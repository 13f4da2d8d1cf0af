from pathlib import Path
from typing import Any, ClassVar

from basicsr.utils.dist_util import master_only
from basicsr.utils.registry import DATASET_REGISTRY
from torch.utils.data import Dataset

from csd_basicsr.data.augmentation import CropOptions, as_sample, cropped_and_flipped, darkened
from csd_basicsr.host.options.values import ExistingPath, Section
from csd_basicsr.storage.pairs import check_pairs, find_pairs, listed_pairs


class PairedOptions(Section):
    dataroot_lq: ExistingPath
    dataroot_gt: ExistingPath
    filename_tmpl: str | None = None
    meta_info_file: ExistingPath | None = None
    more_pairs: ExistingPath | None = None


class PairedTrainingOptions(PairedOptions, CropOptions):
    """Only training crops and darkens."""


@DATASET_REGISTRY.register()
class CSDPairedDataset(Dataset[dict[str, Any]]):
    """Dark and normal photos from two LMDBs or two folders, all checked before the first is served."""

    declared_options: ClassVar = {"train": PairedTrainingOptions, "val": PairedOptions}
    with_views = True  # which training turns off for a network that reads no thumbnail

    def __init__(self, opt: dict[str, Any]) -> None:
        self.opt = opt
        self.scale = opt.get("scale", 1)
        where = Path(opt["dataroot_lq"]), Path(opt["dataroot_gt"]), opt.get("filename_tmpl", "{}")
        self.pairs = listed_pairs(*where, Path(listed)) if (listed := opt.get("meta_info_file")) else find_pairs(*where)
        if more := opt.get("more_pairs"):
            self.pairs += find_pairs(Path(more, "low.lmdb"), Path(more, "high.lmdb"))
            self.pairs.sort(key=lambda pair: pair.low.name)
        master_only(check_pairs)(self.pairs, self.scale, spare=self.scale - 1)

    def __len__(self) -> int:
        return len(self.pairs)

    def __getitem__(self, index: int) -> dict[str, Any]:
        pair = self.pairs[index]
        with pair.low.viewed() as low, pair.high.viewed() as high:
            high = high[: low.shape[0] * self.scale, : low.shape[1] * self.scale]
            if self.opt["phase"] != "train":
                return as_sample((low, high), pair)
            crop = cropped_and_flipped(low, high, self.opt, self.scale, self.with_views)
            return as_sample(darkened(crop, self.opt.get("darken")), pair)
