"""Learning what happens to each image inside BasicSR's validation loop, which keeps only the means."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path, PurePath
from typing import Any

import cv2
import torch
from basicsr.utils import imwrite

from csd_basicsr.errors import CSDError
from csd_basicsr.host.measuring import measure
from csd_basicsr.media.pixels import Pixels
from csd_basicsr.runs.checksums import checksum
from csd_basicsr.runs.summaries import ImageRecord
from csd_basicsr.storage.images import is_image


def named_batches(loader: Any) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each batch of one image with a name of its own, so that no saved picture overwrites another."""
    taken = set()
    for batch in loader:
        file = PurePath(batch["lq_path"][0])
        name = stem = file.stem if is_image(file.name) else file.name  # an LMDB key has no extension, but may have dots
        copies = 1
        while name.casefold() in taken:
            copies += 1
            name = f"{stem}~{copies}"
        taken.add(name.casefold())
        yield name, batch


def _as_picture(batch: Any) -> Pixels | None:
    """8-bit BGR or grey, as BasicSR's `tensor2img` gives, in a fraction of its time."""
    if not (torch.is_tensor(batch) and batch.ndim == 4 and batch.shape[1] in (1, 3)):
        return None
    return cv2.merge(list((255 * batch[0].float()).round_().clamp_(0, 255).byte().numpy()[::-1]))


class Scorecard:
    """Stands in for the loop's loader, `calculate_metric` and `imwrite`."""

    def __init__(self, loader: Any, metrics: dict[str, Any], run_folder: Path) -> None:
        self.loader, self.metrics, self.run_folder = loader, metrics, run_folder
        self.entries: dict[str, ImageRecord] = {}

    def __getattr__(self, name: str) -> Any:
        return getattr(self.loader, name)

    def __len__(self) -> int:
        return len(self.loader)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        for name, batch in named_batches(self.loader):
            self.dark, reference = (_as_picture(batch.get(side)) for side in ("lq", "gt"))
            self.current = self.entries[name] = ImageRecord(
                source=batch["lq_path"][0],
                reference=batch.get("gt_path", [None])[0],
                source_checksum=checksum(self.dark),
                reference_checksum=checksum(reference),
            )
            yield batch | {"lq_path": [f"{name}.png"]}

    def timed(self, model: Any, enhance: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        start = time.perf_counter()
        result = enhance(*arguments, **keywords)
        if model.device.type == "cuda":
            torch.cuda.synchronize()
        self.current.seconds = time.perf_counter() - start
        # Rounding to 8 bits would turn it into a picture with a score.
        if isinstance(output := getattr(model, "output", None), torch.Tensor) and not output.isfinite().all():
            raise CSDError(f"The result for {self.current.source} is not finite (NaN or infinity).")
        return result

    def save(self, pixels: Pixels, path: str) -> None:
        imwrite(pixels, path)
        self.current.picture = Path(path).relative_to(self.run_folder).as_posix()
        self.current.picture_checksum = checksum(pixels)

    def score(self, images: dict[str, Any], metric: dict[str, Any]) -> float:
        value = measure(metric, images, self.dark)
        self.current.scores[next(name for name, options in self.metrics.items() if options is metric)] = value
        return value
