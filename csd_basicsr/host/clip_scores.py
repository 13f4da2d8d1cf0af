"""What BasicSR's video validation loops need in order to run on any device, and to give finite means."""

import sys
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any
from unittest.mock import patch

import torch
from basicsr.models.video_base_model import VideoBaseModel
from basicsr.utils import get_root_logger
from torch import Tensor

from csd_basicsr.errors import listing
from csd_basicsr.host.measuring import measure
from csd_basicsr.host.patches import patched

type ClipScores = dict[str, Tensor]  # for each clip, (frames, metrics)


def prepare_clip_scores(model: VideoBaseModel, dataset: Any, stack: ExitStack) -> None:
    """Set the model up for one validation of the data set, until `stack` closes."""
    stack.enter_context(patch.object(model, "feed_data", partial(_feed_views, model.feed_data)))
    metrics = model.opt["val"].setdefault("metrics", None)  # the loops look it up whether or not it is given
    if not (metrics and hasattr(dataset, "data_info")):
        return
    # The loops would make these on a GPU, and for their first data set alone.
    frames = Counter(dataset.data_info["folder"])
    model.metric_results = {
        clip: torch.zeros(count, len(metrics), device=model.device) for clip, count in frames.items()
    }
    stack.enter_context(patched("clips", sys.modules[__name__]))
    log_means = partial(_log_finite_means, model, model._log_validation_metric_values)
    stack.enter_context(patch.object(model, "_log_validation_metric_values", log_means))


def _feed_views(feed_data: Callable[[dict[str, Any]], None], batch: dict[str, Any]) -> None:
    """The recurrent loop reshapes a clip in place once it is fed. Only a GPU would have made the model a copy."""
    feed_data({key: value.detach() if isinstance(value, Tensor) else value for key, value in batch.items()})


def score(images: dict[str, Any], metric: dict[str, Any]) -> float:
    return measure(metric, images, dark=None)


def _log_finite_means(model: VideoBaseModel, log_means: Callable[..., None], *arguments: object) -> None:
    model.metric_results = _with_finite_means(model.metric_results)
    log_means(*arguments)


def _with_finite_means(clips: ClipScores) -> ClipScores:
    """Give each frame without a finite score its clip's mean, which is to leave it out of that mean."""
    filled, omitted = {}, []
    for clip, scores in clips.items():
        is_finite = scores.isfinite()
        means = scores.where(is_finite, torch.nan).nanmean(dim=0)
        if means.isfinite().all():
            filled[clip] = scores.where(is_finite, means)
            omitted += [f"{clip}, frame {frame}" for frame, row in enumerate(is_finite.tolist()) if not all(row)]
        else:
            omitted.append(f"{clip}, the whole clip")
    if not filled:
        return clips
    if omitted:
        get_root_logger().warning(
            listing("A score is infinite or undefined for these, so its mean omits them:", omitted)
        )
    return filled
