"""What surrounds BasicSR's validation loop: the right inputs, a score for each image, and the best checkpoint."""

import json
import sys
from contextlib import ExitStack
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from basicsr.models.base_model import BaseModel
from basicsr.models.sr_model import SRModel
from basicsr.models.video_base_model import VideoBaseModel
from basicsr.utils import get_root_logger

from csd_basicsr.host import ssim
from csd_basicsr.host.metric_traits import convention_of, traits_of
from csd_basicsr.host.patches import patched
from csd_basicsr.host.scorecard import Scorecard
from csd_basicsr.runs.scores import write_scores
from csd_basicsr.storage.atomic import write_json
from csd_basicsr.tuning.precision import without_tf32


class Validation(BaseModel):
    def __init__(self, opt: dict[str, Any]) -> None:
        super().__init__(opt)
        self.scorecard: Scorecard | None = None
        self.mean_scores: dict[str, dict[str, float]] = {}
        self.best_metric_results: dict[str, Any] = {}
        self.improved = self.is_to_recall = False
        for metric in ((opt.get("val") or {}).get("metrics") or {}).values():
            metric.setdefault("better", traits_of(metric["type"]).better)  # BasicSR assumes higher

    def validation(self, dataloader: Any, current_iter: int | str, tb_logger: Any, save_img: bool = False) -> None:
        # Kept beside the best checkpoint and not in the state, which may be older than that checkpoint.
        if self.is_to_recall and (record := self.run_folder / "best.json").exists():
            self.best_metric_results = json.loads(record.read_bytes())["best"]
        self.improved = self.is_to_recall = False
        with ExitStack() as stack:
            stack.enter_context(without_tf32())  # so that a score does not depend on the hardware
            if not sys.stderr.isatty():
                stack.enter_context(patch.dict(self.opt["val"], pbar=False))
            # Rank 0 validates alone, and through DDP it would wait for the others to share BatchNorm's buffers.
            stack.enter_context(patch.object(self, "net_g", self.get_bare_model(self.net_g)))
            stack.enter_context(patched("metrics", ssim))
            if isinstance(self, SRModel) and not isinstance(self, VideoBaseModel):
                dataloader = self._scored(dataloader, stack)
            super().validation(dataloader, current_iter, tb_logger, save_img)
        if self.opt["rank"] != 0:
            return
        if self.scorecard:
            self._record(self.scorecard, current_iter)
        if self.is_train:
            if self.improved:
                self.save(-1, "best")
            write_json(self.run_folder / "best.json", {"format": 1, "best": self.best_metric_results})

    @property
    def run_folder(self) -> Path:
        return Path(self.opt["path"]["log"])

    def _record(self, card: Scorecard, current_iter: int | str) -> None:
        """A CSV file for people, and for `basicsr report` a summary of the set's latest validation."""
        name, folder = card.dataset.opt["name"], self.run_folder / "scores"
        scores = {image: entry.scores for image, entry in card.entries.items()}
        write_scores(folder / (f"{name}_{current_iter}.csv" if self.is_train else f"{name}.csv"), scores)
        means = self.mean_scores.get(name, {})
        summary = {
            "format": 1,
            "data_set": name,
            "inputs": str(card.dataset.opt.get("dataroot_lq")),
            "parameters": sum(parameter.numel() for parameter in self.net_g.parameters()),
            "metrics": {
                metric: {"mean": means[metric], "better": options["better"], "convention": convention_of(options)}
                for metric, options in card.metrics.items()
                if metric in means
            },
            "images": {image: asdict(entry) for image, entry in card.entries.items()},
        }
        write_json(folder / f"{name}.json", summary)

    def _scored(self, loader: Any, stack: ExitStack) -> Scorecard:
        for stale in ("gt", "metric_results"):  # or a set without references is scored against a training batch
            self.__dict__.pop(stale, None)
        metrics = self.opt["val"].get("metrics") or {}
        is_input_only = sum(map(torch.is_tensor, loader.dataset[0].values())) < 2  # whatever a reference is called
        skipped = [name for name, options in metrics.items() if traits_of(options["type"]).needs_reference]
        if is_input_only and skipped:
            get_root_logger().info(f"{loader.dataset.opt['name']} has no references, so no {', '.join(skipped)}.")
            metrics = {name: options for name, options in metrics.items() if name not in skipped}
        card = self.scorecard = Scorecard(loader, metrics, self.run_folder)
        stack.enter_context(patch.dict(self.opt["val"], metrics=metrics or None))
        stack.enter_context(patched("validation", card))
        stack.enter_context(patch.object(self, "test", partial(card.timed, self, self.test)))
        if self.is_train and len(self.opt["datasets"]) > 2:  # BasicSR would mix the pictures of its validation sets
            folder = Path(self.opt["path"]["visualization"], loader.dataset.opt["name"])
            stack.enter_context(patch.dict(self.opt["path"], visualization=str(folder)))
        return card

    def _initialize_best_metric_results(self, dataset_name: str) -> None:
        """Keep what a resumed run remembers, though its list of metrics may have changed."""
        remembered = self.best_metric_results.pop(dataset_name, {})
        super()._initialize_best_metric_results(dataset_name)
        self.best_metric_results[dataset_name] |= remembered

    def _update_best_metric_result(self, dataset_name: str, metric: str, val: float, current_iter: int | str) -> None:
        if self.scorecard and all(metric in entry.scores for entry in self.scorecard.entries.values()):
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
        self.is_to_recall = True
