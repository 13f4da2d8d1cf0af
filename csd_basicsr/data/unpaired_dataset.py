import random
from pathlib import Path
from typing import Any

from basicsr.utils import img2tensor
from basicsr.utils.registry import DATASET_REGISTRY
from torch.utils.data import Dataset

from csd_basicsr.data.augmentation import cropped_and_flipped, darkened
from csd_basicsr.errors import CSDError
from csd_basicsr.host.images import Pixels, StoredImage, list_images
from csd_basicsr.host.pairs import check_images


@DATASET_REGISTRY.register()
class CSDUnpairedDataset(Dataset[dict[str, Any]]):
    """Each dark photo with a well-lit one drawn at random, from two LMDBs or two folders. For training only."""

    def __init__(self, opt: dict[str, Any]) -> None:
        if opt["phase"] != "train":
            raise CSDError("CSDUnpairedDataset has no references to score against; validate on SingleImageDataset.")
        self.opt = opt
        self.dark, self.normal = list_images(Path(opt["dataroot_lq"])), list_images(Path(opt["dataroot_gt"]))
        check_images(self.dark + self.normal)

    def __len__(self) -> int:
        return len(self.dark)

    def __getitem__(self, index: int) -> dict[str, Any]:
        dark, normal = self.dark[index], random.choice(self.normal)
        low, high = darkened(self._crop(dark), self.opt.get("darken")), self._crop(normal)
        return {"lq": img2tensor(low), "gt": img2tensor(high), "lq_path": dark.path, "gt_path": normal.path}

    def _crop(self, image: StoredImage) -> Pixels:
        pixels = image.pixels()
        return cropped_and_flipped(pixels, pixels, self.opt)[0]
