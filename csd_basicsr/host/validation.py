"""Running BasicSR's own validation loop, and keeping its scores and the best checkpoint.

This file has what all models share. `scorecard.py` follows one image through the loop, and `clip_scores.py` has what
the video models' loops need.
"""

import sys
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from basicsr.models.base_model import BaseModel
from basicsr.models.sr_model import SRModel
from basicsr.models.video_base_model import VideoBaseModel
from torch.utils.data import DataLoader

from csd_basicsr.errors import CSDError
from csd_basicsr.foreign.probing import title_of
from csd_basicsr.host import clip_scores, ssim
from csd_basicsr.host.best_scores import BestResults, read_best, update_best, write_best
from csd_basicsr.host.cost import multiply_adds
from csd_basicsr.host.evaluation import ENSEMBLE_SIZE, Padded, with_padding_or_tiles
from csd_basicsr.host.measuring import describe_metrics, mean_of
from csd_basicsr.host.metric_traits import traits_of
from csd_basicsr.host.patches import patched
from csd_basicsr.host.scorecard import ImageOverrides, RecordingLoader, Scorecard, usable_metrics
from csd_basicsr.host.temporary import temporary_attribute, temporary_items
from csd_basicsr.runs.scores import write_scores
from csd_basicsr.runs.summaries import Summary
from csd_basicsr.tuning.precision import without_tf32

if TYPE_CHECKING:  # TensorBoard is slow to import
    from torch.utils.tensorboard import SummaryWriter

    from csd_basicsr.host.logs import LazyWriter

type Writer = SummaryWriter | LazyWriter


class Validation(BaseModel):
    """The part of `HostModel` that surrounds the validation loop. The loop itself stays the model's own."""

    metric_results: dict[str, Any]  # the loop's own: a mean for each metric, or a table of scores for each clip

    def __init__(self, opt: dict[str, Any]) -> None:
        super().__init__(opt)
        self.scorecard: Scorecard | None = None  # of the latest validation, if that was on single images
        self.mean_scores: dict[str, dict[str, float]] = {}  # the latest, by data set and then by metric
        self.best_metric_results: BestResults = {}
        self.is_new_best = False
        self.must_read_best = False

        metrics = (opt.get("val") or {}).get("metrics") or {}
        for metric in metrics.values():
            traits = traits_of(metric["type"])
            metric.setdefault("better", traits.better)  # BasicSR assumes that higher is better
            traits.load(metric)

    @property
    def run_folder(self) -> Path:
        return Path(self.opt["path"]["log"])

    def resume_training(self, resume_state: dict[str, Any]) -> None:
        super().resume_training(resume_state)
        self.must_read_best = True

    def validation(
        self,
        dataloader: DataLoader[Any],
        current_iter: int | str,
        tb_logger: Writer | None,
        save_img: bool = False,
    ) -> None:
        """Validate on one data set, write its scores, and save the checkpoint if it is the best so far."""
        # The best scores are kept beside the best checkpoint, since the training state may be older than that.
        best_file = self.run_folder / "best.json"
        if self.must_read_best and best_file.exists():
            self.best_metric_results = read_best(best_file)
        self.must_read_best = False
        self.is_new_best = False

        with (
            without_tf32(),  # so that a score does not depend on the hardware
            patched("metrics", ssim),
            # Rank 0 validates alone, and through DDP it would wait for the others to share BatchNorm's buffers.
            temporary_attribute(self, "net_g", self.get_bare_model(self.net_g)),
            temporary_attribute(self, "is_train", self.is_train),  # Real-ESRGAN's loop leaves it on, even in a test
            # The loop reads copies of these two sections, so they can be adjusted to this data set.
            temporary_items(self.opt, val=dict(self.opt["val"]), path=dict(self.opt["path"])),
        ):
            if not sys.stderr.isatty():
                self.opt["val"]["pbar"] = False
            if isinstance(self, VideoBaseModel):
                self._validate_clips(dataloader, current_iter, tb_logger, save_img)
            elif isinstance(self, SRModel):
                self._validate_images(dataloader, current_iter, tb_logger, save_img)
            else:
                self._refuse_image_options()
                super().validation(dataloader, current_iter, tb_logger, save_img)

        if self.opt["rank"] != 0:
            return
        if self.scorecard:
            self._write_scores(self.scorecard, dataloader.dataset, current_iter)
        if self.is_train:
            if self.is_new_best:
                self.save(-1, "best")
            write_best(best_file, self.best_metric_results)

    def _validate_images(
        self, loader: DataLoader[Any], current_iter: int | str, tb_logger: Writer | None, save_img: bool
    ) -> None:
        """Run `SRModel`'s loop, or a plugin's, and fill a scorecard on the way."""
        dataset: Any = loader.dataset
        self.__dict__.pop("gt", None)  # or a set without references would be scored against a training batch
        self.__dict__.pop("metric_results", None)  # or the loop would keep to the metrics of its first set

        metrics = usable_metrics(self.opt["val"].get("metrics") or {}, dataset)
        self.opt["val"]["metrics"] = metrics or None
        has_several_sets = self.is_train and len(self.opt["datasets"]) > 2  # one of them is the training set
        if has_several_sets:  # BasicSR would mix their pictures in one folder
            self.opt["path"]["visualization"] = str(Path(self.opt["path"]["visualization"], dataset.opt["name"]))

        self.scorecard = Scorecard(metrics, self.run_folder)
        recording_loader = RecordingLoader(loader, self.scorecard)
        with with_padding_or_tiles(self), patched("validation", self.scorecard):
            self._run_validation_loop(ImageOverrides, recording_loader, current_iter, tb_logger, save_img)

    def _validate_clips(
        self, loader: DataLoader[Any], current_iter: int | str, tb_logger: Writer | None, save_img: bool
    ) -> None:
        """Run a video model's loop, which keeps a table of scores for each clip."""
        self._refuse_image_options()
        metrics = self.opt["val"].setdefault("metrics", None)  # the loops look it up whether or not it is given
        if metrics and hasattr(loader.dataset, "data_info"):
            self.metric_results = clip_scores.empty_scores(loader.dataset, len(metrics), self.device)
            with patched("clips", clip_scores):
                self._run_validation_loop(clip_scores.ScoredClipOverrides, loader, current_iter, tb_logger, save_img)
        else:
            self._run_validation_loop(clip_scores.ClipOverrides, loader, current_iter, tb_logger, save_img)

    def _run_validation_loop(self, overrides: type, *arguments: object) -> None:
        """Call BasicSR's `validation`, which starts the model's loop, with the methods of `overrides` coming first."""
        model = with_overrides(self, overrides)
        # This is `super().validation(...)`, with that model as its `self`.
        super(Validation, model).validation(*arguments)

    def _refuse_image_options(self) -> None:
        for option in ("self_ensemble", "tile"):
            if self.opt["val"].get(option):
                raise CSDError(f"val:{option} cannot be used with {type(self).__name__}, which has its own loop.")

    def _initialize_best_metric_results(self, dataset_name: str) -> None:
        """Keep the best scores that a resumed run remembers, though its list of metrics may have changed."""
        remembered = self.best_metric_results.pop(dataset_name, {})
        super()._initialize_best_metric_results(dataset_name)
        self.best_metric_results[dataset_name] |= remembered

    def _update_best_metric_result(self, dataset_name: str, metric: str, val: float, current_iter: int | str) -> None:
        """Settle a metric's final mean, and compare it with the best so far. The loop calls this for each metric."""
        mean, image_scores = self._final_mean(metric, val)
        self.mean_scores.setdefault(dataset_name, {})[metric] = mean

        best = self.best_metric_results[dataset_name][metric]
        is_as_good = update_best(best, mean, image_scores, current_iter)
        if self._chooses_best_checkpoint(dataset_name, metric):
            self.is_new_best = is_as_good

    def _final_mean(self, metric: str, loops_mean: float) -> tuple[float, dict[str, float]]:
        """Return the mean to report, and each image's score. The loop's own mean includes those that are not finite."""
        if not self.scorecard or not self.scorecard.has_all_scores(metric):
            return float(loops_mean), {}
        mean = mean_of(metric, self.scorecard.records)
        self.metric_results[metric] = mean  # which the loop logs next
        return mean, self.scorecard.scores_of(metric)

    def _chooses_best_checkpoint(self, dataset_name: str, metric: str) -> bool:
        """Say whether this is `val:best_metric`, or else the first metric, on the first data set that has it."""
        first_set_means = next(iter(self.mean_scores.values()))
        best_metric = self.opt["val"].get("best_metric") or next(iter(first_set_means))
        if metric != best_metric:
            return False
        sets_with_metric = [name for name, means in self.mean_scores.items() if metric in means]
        return dataset_name == sets_with_metric[0]

    def _write_scores(self, scorecard: Scorecard, dataset: Any, current_iter: int | str) -> None:
        """Write a CSV file for people, and for `basicsr report` a summary of the set's latest validation."""
        name = dataset.opt["name"]
        file_name = f"{name}_{current_iter}.csv" if self.is_train else f"{name}.csv"
        scores = {image: record.scores for image, record in scorecard.records.items()}
        write_scores(self.run_folder / "scores" / file_name, scores)

        inputs = dataset.opt.get("dataroot_lq")
        references = dataset.opt.get("dataroot_gt")
        summary = Summary(
            data_set=name,
            inputs=str(inputs) if inputs else None,
            references=str(references) if references else None,
            images=scorecard.records,
            metrics=describe_metrics(scorecard.metrics, self.mean_scores.get(name, {})),
            network=title_of(self.get_bare_model(self.net_g)),
            parameters=sum(parameter.numel() for parameter in self.net_g.parameters()),
            multiply_adds=None if self.is_train else self.multiply_adds,
        )
        summary.write(self.run_folder)

    @cached_property
    def multiply_adds(self) -> int | None:
        """The arithmetic that testing one picture takes, or None if it cannot be counted."""
        lq = self.scorecard.lq if self.scorecard else None
        is_grey = lq is not None and lq.ndim == 2
        network = Padded(self.get_bare_model(self.net_g))
        count = multiply_adds(network, channels=1 if is_grey else 3)
        if count and self.opt["val"].get("self_ensemble"):
            return ENSEMBLE_SIZE * count
        return count


def with_overrides(model: Validation, overrides: type) -> Validation:
    """Return the same model as an instance of `class Overridden(overrides, ItsOwnClass)`.

    `HostModel` comes after a stock or a plugin's model in the order of methods, so it cannot itself override `test` or
    `feed_data`. The two objects share their attributes: whatever the loop sets on one is set on the other.
    """
    model_class: type = type(model)
    overridden: Validation = object.__new__(_subclass(overrides, model_class))
    overridden.__dict__ = model.__dict__
    return overridden


@cache
def _subclass(overrides: type, model_class: type) -> type:
    return type(model_class.__name__, (overrides, model_class), {})
