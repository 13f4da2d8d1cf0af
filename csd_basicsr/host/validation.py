"""What surrounds BasicSR's validation loop: the right inputs, a score for each image, and the best checkpoint."""

import sys
from contextlib import ExitStack
from functools import cached_property, partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from basicsr.models.base_model import BaseModel
from basicsr.models.sr_model import SRModel
from basicsr.models.video_base_model import VideoBaseModel
from basicsr.utils import get_root_logger

from csd_basicsr.errors import CSDError
from csd_basicsr.foreign.probing import title_of
from csd_basicsr.host import ssim
from csd_basicsr.host.best_scores import read_best, update_best, write_best
from csd_basicsr.host.clip_scores import prepare_clip_scores
from csd_basicsr.host.cost import multiply_adds
from csd_basicsr.host.evaluation import Padded, Tiled, self_ensemble
from csd_basicsr.host.measuring import described, mean_of
from csd_basicsr.host.metric_traits import traits_of
from csd_basicsr.host.patches import patched
from csd_basicsr.host.scorecard import Scorecard
from csd_basicsr.runs.scores import write_scores
from csd_basicsr.runs.summaries import Summary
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
            traits_of(metric["type"]).load(metric)

    def validation(self, dataloader: Any, current_iter: int | str, tb_logger: Any, save_img: bool = False) -> None:
        # Kept beside the best checkpoint and not in the state, which may be older than that checkpoint.
        if self.is_to_recall and (record := self.run_folder / "best.json").exists():
            self.best_metric_results = read_best(record)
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
            elif asked := [key for key in ("self_ensemble", "tile") if self.opt["val"].get(key)]:
                raise CSDError(f"val:{asked[0]} cannot be used with {type(self).__name__}, which has its own loop.")
            elif isinstance(self, VideoBaseModel):
                prepare_clip_scores(self, dataloader.dataset, stack)
            super().validation(dataloader, current_iter, tb_logger, save_img)
        if self.opt["rank"] != 0:
            return
        if self.scorecard:
            self._record(self.scorecard, current_iter)
        if self.is_train:
            if self.improved:
                self.save(-1, "best")
            write_best(self.run_folder / "best.json", self.best_metric_results)

    @property
    def run_folder(self) -> Path:
        return Path(self.opt["path"]["log"])

    def _record(self, card: Scorecard, current_iter: int | str) -> None:
        """A CSV file for people, and for `basicsr report` a summary of the set's latest validation."""
        name, folder = card.dataset.opt["name"], self.run_folder / "scores"
        scores = {image: entry.scores for image, entry in card.entries.items()}
        write_scores(folder / (f"{name}_{current_iter}.csv" if self.is_train else f"{name}.csv"), scores)
        roots = (card.dataset.opt.get(key) for key in ("dataroot_lq", "dataroot_gt"))
        inputs, references = (str(root) if root else None for root in roots)
        parameters = sum(parameter.numel() for parameter in self.net_g.parameters())
        metrics, network = described(card.metrics, self.mean_scores.get(name, {})), self.get_bare_model(self.net_g)
        cost = None if self.is_train else self.multiply_adds
        Summary(name, inputs, parameters, metrics, card.entries, references, title_of(network), cost).write(
            self.run_folder
        )

    @cached_property
    def multiply_adds(self) -> int | None:
        is_grey = self.scorecard and self.scorecard.dark is not None and self.scorecard.dark.ndim == 2
        count = multiply_adds(Padded(self.get_bare_model(self.net_g)), channels=1 if is_grey else 3)
        return count and count * (8 if self.opt["val"].get("self_ensemble") else 1)

    def fit_network(self, stack: ExitStack) -> None:
        """A model with a test of its own may do anything with its network, so that is left alone."""
        name = "net_g_ema" if hasattr(self, "net_g_ema") else "net_g"
        network, val = getattr(self, name), self.opt["val"]
        if (type(self).test, type(self).get_current_visuals) == (SRModel.test, SRModel.get_current_visuals):
            fitted = Tiled(network, val["tile"], self.device) if val.get("tile") else Padded(network)
            stack.enter_context(patch.object(self, name, fitted))
        elif val.get("tile"):
            raise CSDError(f"val:tile cannot be used with {type(self).__name__}, which has a test of its own.")
        if val.get("self_ensemble"):
            stack.enter_context(patch.object(self, "test", partial(self_ensemble, self, self.test)))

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
        self.fit_network(stack)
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
        scores = {}
        if self.scorecard and all(metric in entry.scores for entry in self.scorecard.entries.values()):
            val = self.metric_results[metric] = mean_of(metric, self.scorecard.entries)
            scores = {name: entry.scores[metric] for name, entry in self.scorecard.entries.items()}
        self.mean_scores.setdefault(dataset_name, {})[metric] = val = float(val)
        has_improved = update_best(self.best_metric_results[dataset_name][metric], val, scores, current_iter)
        # The first set that has the chosen metric decides which checkpoint is the best.
        chosen = self.opt["val"].get("best_metric") or next(iter(next(iter(self.mean_scores.values()))))
        deciding = next((name for name, scores in self.mean_scores.items() if chosen in scores), None)
        if (dataset_name, metric) == (deciding, chosen):
            self.improved = has_improved

    def resume_training(self, resume_state: dict[str, Any]) -> None:
        super().resume_training(resume_state)
        self.is_to_recall = True
