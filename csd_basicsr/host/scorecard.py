"""The way of one image through BasicSR's validation loop, from the loader to its scores.

The loop keeps only each metric's mean, so we join it at four points to keep a record of each image. It is
`nondist_validation` in BasicSR's `models/sr_model.py`. In outline:

    for batch in loader:                  # 1. `RecordingLoader` names the image and starts its record
        model.feed_data(batch)
        model.test()                      # 2. `ImageOverrides.test` times the result and checks it
        pictures = model.get_current_visuals()    # which the loop clamps, and rounds to 8 bits
        imwrite(result, path)             # 3. `Scorecard.save_picture` notes where it went
        calculate_metric(pictures, ...)   # 4. `Scorecard.score` notes each score

The last two are functions and not methods, so `patches.py` replaces them. `test` uses the EMA weights, if there
are any. `validation.py` starts the loop. Afterwards it takes each mean again, from the finite scores in the records,
and writes those.
"""

import time
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path, PurePath
from typing import Any

import cv2
import torch
from basicsr.models.sr_model import SRModel
from basicsr.utils import get_root_logger, imwrite
from torch import Tensor
from torch.utils.data import DataLoader

from csd_basicsr.errors import CSDError
from csd_basicsr.host.evaluation import self_ensemble
from csd_basicsr.host.measuring import MetricOptions, measure
from csd_basicsr.host.metric_traits import traits_of
from csd_basicsr.media.pixels import Pixels
from csd_basicsr.runs.checksums import checksum
from csd_basicsr.runs.summaries import ImageRecord
from csd_basicsr.storage.images import is_image

type Batch = dict[str, Any]


def usable_metrics(metrics: dict[str, MetricOptions], dataset: Any) -> dict[str, MetricOptions]:
    """Leave out the metrics that need a reference, if the data set has none."""
    tensors = [value for value in dataset[0].values() if torch.is_tensor(value)]
    has_references = len(tensors) >= 2  # a plugin's data set may have any name for them
    skipped = [name for name, options in metrics.items() if traits_of(options["type"]).needs_reference]
    if has_references or not skipped:
        return metrics
    get_root_logger().info(f"{dataset.opt['name']} has no references, so no {', '.join(skipped)}.")
    return {name: options for name, options in metrics.items() if name not in skipped}


class RecordingLoader:
    """Step 1: wraps a loader, to give each image a name of its own and a record on the scorecard."""

    def __init__(self, loader: DataLoader[Any], scorecard: Scorecard) -> None:
        self.loader = loader
        self.scorecard = scorecard

    def __iter__(self) -> Iterator[Batch]:
        for name, batch in named_batches(self.loader):
            self.scorecard.start_record(name, batch)
            yield batch | {"lq_path": [f"{name}.png"]}  # the loop names the saved picture after this

    def __len__(self) -> int:
        return len(self.loader)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.loader, name)


def named_batches(loader: Iterable[Batch]) -> Iterator[tuple[str, Batch]]:
    """Yield each batch of one image with a name that no other has, so that no saved picture overwrites another."""
    taken = set()
    for batch in loader:
        file = PurePath(batch["lq_path"][0])
        stem = file.stem if is_image(file.name) else file.name  # an LMDB key has no extension, but may have dots
        name = stem
        copies = 1
        while name.casefold() in taken:
            copies += 1
            name = f"{stem}~{copies}"
        taken.add(name.casefold())
        yield name, batch


class ImageOverrides(SRModel):
    """Step 2: what comes before the model's own methods while the loop runs."""

    scorecard: Scorecard

    def test(self, *arguments: Any, **keywords: Any) -> Any:
        """Run the model's own `test`, note how long it took, and refuse a result that is not finite."""
        # A plugin's `test` may take arguments and return something, for a loop of its own.
        own_test = partial(super().test, *arguments, **keywords)
        returned = None
        start = time.perf_counter()
        if self.opt["val"].get("self_ensemble"):
            self_ensemble(self, own_test)
        else:
            returned = own_test()
        if self.device.type == "cuda":
            torch.cuda.synchronize()
        record = self.scorecard.current
        record.seconds = time.perf_counter() - start

        # The loop rounds the result to 8 bits, which would turn NaN into a picture with a score.
        output = getattr(self, "output", None)
        if isinstance(output, Tensor) and not output.isfinite().all():
            raise CSDError(f"The result for {record.source} is not finite (NaN or infinity).")
        return returned


class Scorecard:
    """The records of one validation, by the images' names."""

    current: ImageRecord  # of the image that the loop is working on

    def __init__(self, metrics: dict[str, MetricOptions], run_folder: Path) -> None:
        self.metrics = metrics
        self.run_folder = run_folder
        self.records: dict[str, ImageRecord] = {}
        self.lq: Pixels | None = None  # the current image's dark input, which some metrics need

    def start_record(self, name: str, batch: Batch) -> None:
        """Note where an image and its reference come from, and make it the current one."""
        self.lq = _as_picture(batch.get("lq"))
        reference = _as_picture(batch.get("gt"))
        self.current = ImageRecord(
            source=batch["lq_path"][0],
            reference=batch["gt_path"][0] if "gt_path" in batch else None,
            source_checksum=checksum(self.lq),
            reference_checksum=checksum(reference),
        )
        self.records[name] = self.current

    def save_picture(self, pixels: Pixels, path: str) -> None:
        """Step 3: write the result as BasicSR does, and note where it went."""
        imwrite(pixels, path)
        self.current.picture = Path(path).relative_to(self.run_folder).as_posix()
        self.current.picture_checksum = checksum(pixels)

    def score(self, images: dict[str, Pixels], metric: MetricOptions) -> float:
        """Step 4: compute one metric of the result, and note its value."""
        value = measure(metric, images, self.lq)
        # The loop passes a metric's options but not its name, and two metrics may have equal options.
        name = next(name for name, options in self.metrics.items() if options is metric)
        self.current.scores[name] = value
        return value

    def has_all_scores(self, metric: str) -> bool:
        """Say whether every image has this score. A plugin's own loop may compute its metrics without us."""
        return all(metric in record.scores for record in self.records.values())

    def scores_of(self, metric: str) -> dict[str, float]:
        return {name: record.scores[metric] for name, record in self.records.items()}


def _as_picture(batch: object) -> Pixels | None:
    """Return a batch's first image in 8-bit BGR or grey, as BasicSR's `tensor2img` does in several times as long."""
    if not (isinstance(batch, Tensor) and batch.ndim == 4 and batch.shape[1] in (1, 3)):
        return None
    levels = (255 * batch[0].float()).round_().clamp_(0, 255)
    rgb_planes = levels.byte().numpy()
    return cv2.merge(list(rgb_planes[::-1]))
