import random
from pathlib import Path
from typing import Any

import numpy as np
from basicsr.data.transforms import augment, paired_random_crop
from basicsr.utils import img2tensor
from basicsr.utils.registry import DATASET_REGISTRY
from torch.utils.data import Dataset

from csd_basicsr.host.images import Pixels, to_float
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
        low, high = self._augmented(low, high) if self.opt["phase"] == "train" else (to_float(low), to_float(high))
        return {"lq": img2tensor(low), "gt": img2tensor(high), "lq_path": pair.low.path, "gt_path": pair.high.path}

    def _augmented(self, low: Pixels, high: Pixels) -> tuple[Pixels, Pixels]:
        crop = self.opt["gt_size"]
        lacking = [max(crop // self.scale - side, 0) for side in low.shape[:2]]
        if any(lacking):
            low, high = _mirrored(low, lacking), _mirrored(high, [side * self.scale for side in lacking])
        high, low = paired_random_crop(high, low, crop, self.scale)
        low, high = augment([to_float(low), to_float(high)], self.opt.get("use_hflip"), self.opt.get("use_rot"))
        if (factors := self.opt.get("darken")) and random.random() < 0.5:
            low = low / random.uniform(*factors)
        return low, high


def _mirrored(image: Pixels, extra: list[int]) -> Pixels:
    return np.pad(image, ((0, extra[0]), (0, extra[1]), (0, 0)), mode="symmetric")
