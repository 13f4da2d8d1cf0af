"""What surrounds BasicSR's validation loop: the right inputs, a score for each image, and the best checkpoint."""

import inspect
import json
import math
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from basicsr.metrics import calculate_metric
from basicsr.models.base_model import BaseModel
from basicsr.models.sr_model import SRModel
from basicsr.models.video_base_model import VideoBaseModel
from basicsr.utils import get_root_logger
from basicsr.utils.registry import METRIC_REGISTRY

from csd_basicsr.errors import listing
from csd_basicsr.host.files import write_json
from csd_basicsr.host.pairs import display_name
from csd_basicsr.host.scores import write_scores

LOWER_IS_BETTER = ("niqe", "lpips", "fid", "brisque", "dists")


class Scorecard:
    """Stands in for the loader and for `calculate_metric`, and so learns each image's name and scores."""

    def __init__(self, loader: Any, metrics: dict[str, Any]) -> None:
        self.loader, self.dataset, self.metrics = loader, loader.dataset, metrics
        self.scores: dict[str, dict[str, float]] = {}

    def __len__(self) -> int:
        return len(self.loader)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        taken = set()
        for batch in self.loader:
            name = stem = display_name(batch["lq_path"][0])
            copies = 1
            while name.casefold() in taken:  # or the saved pictures would overwrite each other
                copies += 1
                name = f"{stem}~{copies}"
            taken.add(name.casefold())
            self.current = self.scores[name] = {}
            yield batch | {"lq_path": [f"{name}.png"]}

    def score(self, images: dict[str, Any], metric: dict[str, Any]) -> float:
        try:
            value = float(calculate_metric(images, {key: value for key, value in metric.items() if key != "better"}))
        except (ValueError, np.linalg.LinAlgError):
            if metric["type"] != "calculate_niqe":
                raise
            value = math.nan  # NIQE needs two blocks of 96 pixels with some texture
        self.current[next(name for name, options in self.metrics.items() if options is metric)] = value
        return value

    def mean(self, metric: str) -> float:
        if undefined := [name for name, scores in self.scores.items() if math.isnan(scores[metric])]:
            get_root_logger().warning(listing(f"{metric} is undefined for these, so its mean omits them:", undefined))
        defined = [scores[metric] for scores in self.scores.values() if not math.isnan(scores[metric])]
        return sum(defined) / len(defined) if defined else math.nan


class Validation(BaseModel):
    def __init__(self, opt: dict[str, Any]) -> None:
        super().__init__(opt)
        self.scorecard: Scorecard | None = None
        self.mean_scores: dict[str, dict[str, float]] = {}
        self.best_metric_results: dict[str, Any] = {}
        self.improved = False
        for metric in ((opt.get("val") or {}).get("metrics") or {}).values():
            lower = any(name in metric["type"].lower() for name in LOWER_IS_BETTER)
            metric.setdefault("better", "lower" if lower else "higher")  # BasicSR assumes higher

    def validation(self, dataloader: Any, current_iter: int | str, tb_logger: Any, save_img: bool = False) -> None:
        dataset_name = dataloader.dataset.opt["name"]
        self.improved = False
        with ExitStack() as stack:
            # Rank 0 validates alone, and through DDP it would wait for the others to share BatchNorm's buffers.
            stack.enter_context(patch.object(self, "net_g", self.get_bare_model(self.net_g)))
            if isinstance(self, SRModel) and not isinstance(self, VideoBaseModel):
                dataloader = self._scored(dataloader, stack)
            super().validation(dataloader, current_iter, tb_logger, save_img)
        if self.opt["rank"] != 0 or dataset_name not in self.mean_scores:
            return
        run_folder = Path(self.opt["path"]["log"])
        if self.scorecard:
            name = f"{dataset_name}_{current_iter}" if self.is_train else dataset_name
            write_scores(run_folder / "scores" / f"{name}.csv", self.scorecard.scores)
        if self.is_train:
            if self.improved:
                self.save(-1, "best")
            write_json(run_folder / "best.json", {"format": 1, "best": self.best_metric_results})

    def _scored(self, loader: Any, stack: ExitStack) -> Scorecard:
        for stale in ("gt", "metric_results"):  # or a set without references is scored against a training batch
            self.__dict__.pop(stale, None)
        metrics = self.opt["val"].get("metrics") or {}
        if "gt" not in loader.dataset[0] and (skipped := [name for name in metrics if _needs_reference(metrics[name])]):
            get_root_logger().info(f"{loader.dataset.opt['name']} has no references, so no {', '.join(skipped)}.")
            metrics = {name: options for name, options in metrics.items() if name not in skipped}
        self.scorecard = Scorecard(loader, metrics)
        stack.enter_context(patch.dict(self.opt["val"], metrics=metrics or None))
        stack.enter_context(patch("basicsr.models.sr_model.calculate_metric", self.scorecard.score))
        return self.scorecard

    def _initialize_best_metric_results(self, dataset_name: str) -> None:
        """Keep what a resumed run remembers, though its list of metrics may have changed."""
        remembered = self.best_metric_results.pop(dataset_name, {})
        super()._initialize_best_metric_results(dataset_name)
        self.best_metric_results[dataset_name] |= remembered

    def _update_best_metric_result(self, dataset_name: str, metric: str, val: float, current_iter: int | str) -> None:
        if self.scorecard and all(metric in scores for scores in self.scorecard.scores.values()):
            val = self.metric_results[metric] = self.scorecard.mean(metric)
        self.mean_scores.setdefault(dataset_name, {})[metric] = val = float(val)
        super()._update_best_metric_result(dataset_name, metric, val, current_iter)
        # The first set that has the chosen metric decides which checkpoint is the best.
        chosen = self.opt["val"].get("best_metric") or next(iter(next(iter(self.mean_scores.values()))))
        deciding = next((name for name, scores in self.mean_scores.items() if chosen in scores), None)
        if (dataset_name, metric) == (deciding, chosen):
            self.improved = self.best_metric_results[dataset_name][metric]["val"] == val

    def resume_training(self, resume_state: dict[str, Any]) -> None:
        super().resume_training(resume_state)
        # Kept beside the best checkpoint and not in the state, which may be older than that checkpoint.
        if (record := Path(self.opt["path"]["log"], "best.json")).exists():
            self.best_metric_results = json.loads(record.read_bytes())["best"]


def _needs_reference(metric: dict[str, Any]) -> bool:
    reference = inspect.signature(METRIC_REGISTRY.get(metric["type"])).parameters.get("img2")
    return reference is not None and reference.default is reference.empty
