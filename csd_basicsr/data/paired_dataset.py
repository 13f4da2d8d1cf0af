from pathlib import Path
from typing import Any

from basicsr.utils.registry import DATASET_REGISTRY
from torch.utils.data import Dataset

from csd_basicsr.data.augmentation import as_sample, cropped_and_flipped, darkened
from csd_basicsr.host.images import to_float
from csd_basicsr.host.pairs import check_pairs, find_pairs


@DATASET_REGISTRY.register()
class CSDPairedDataset(Dataset[dict[str, Any]]):
    """Dark and normal photos from two LMDBs or two folders, all checked before the first is served."""

    def __init__(self, opt: dict[str, Any]) -> None:
        self.opt = opt
        self.scale = opt.get("scale", 1)
        self.pairs = find_pairs(Path(opt["dataroot_lq"]), Path(opt["dataroot_gt"]), opt.get("filename_tmpl", "{}"))
        if more := opt.get("more_pairs"):
            self.pairs += find_pairs(Path(more, "low.lmdb"), Path(more, "high.lmdb"))
            self.pairs.sort(key=lambda pair: pair.low.name)
        check_pairs(self.pairs, self.scale, spare=self.scale - 1)

    def __len__(self) -> int:
        return len(self.pairs)

    def __getitem__(self, index: int) -> dict[str, Any]:
        pair = self.pairs[index]
        low = pair.low.pixels()
        high = pair.high.pixels()[: low.shape[0] * self.scale, : low.shape[1] * self.scale]
        if self.opt["phase"] != "train":
            return as_sample([to_float(low), to_float(high)], pair)
        return as_sample(darkened(cropped_and_flipped(low, high, self.opt, self.scale), self.opt.get("darken")), pair)
