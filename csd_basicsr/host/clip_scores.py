"""What BasicSR's video validation loops need in order to run on any device, and to give finite means."""

from collections import Counter
from typing import Any

import torch
from basicsr.models.video_base_model import VideoBaseModel
from basicsr.utils import get_root_logger
from torch import Tensor

from csd_basicsr.errors import listing
from csd_basicsr.host.measuring import MetricOptions, measure
from csd_basicsr.media.pixels import Pixels

type ClipScores = dict[str, Tensor]  # for each clip, (frames, metrics)


def empty_scores(dataset: Any, metric_count: int, device: torch.device) -> ClipScores:
    """Make the tables that the loops fill. They would make them on a GPU, and for their first data set alone."""
    frame_counts = Counter(dataset.data_info["folder"])
    return {clip: torch.zeros(frames, metric_count, device=device) for clip, frames in frame_counts.items()}


class ClipOverrides(VideoBaseModel):
    """What comes before a video model's own methods while its loop runs."""

    def feed_data(self, data: dict[str, Any]) -> None:
        """Feed the model views of the tensors, since the recurrent loop reshapes a clip in place once it is fed.

        On a GPU that does no harm, because the model has made a copy.
        """
        views = {key: value.detach() if isinstance(value, Tensor) else value for key, value in data.items()}
        super().feed_data(views)


class ScoredClipOverrides(ClipOverrides):
    """The same, for a validation that has metrics."""

    metric_results: ClipScores

    def _log_validation_metric_values(self, *arguments: object) -> None:
        """Take the scores that are not finite out of the tables, before the model averages and logs them."""
        self.metric_results = _with_finite_means(self.metric_results)
        super()._log_validation_metric_values(*arguments)


def score(images: dict[str, Pixels], metric: MetricOptions) -> float:
    """Compute one metric of a frame, or NaN where it is undefined. This replaces the loops' `calculate_metric`."""
    return measure(metric, images, dark=None)


def _with_finite_means(clips: ClipScores) -> ClipScores:
    """Give each frame without a finite score its clip's mean, which is the same as leaving it out of that mean."""
    filled = {}
    omitted = []
    for clip, scores in clips.items():
        is_finite = scores.isfinite()
        means = scores.where(is_finite, torch.nan).nanmean(dim=0)
        if not means.isfinite().all():
            omitted.append(f"{clip}, the whole clip")
            continue
        filled[clip] = scores.where(is_finite, means)
        for frame, is_finite_by_metric in enumerate(is_finite.tolist()):
            if not all(is_finite_by_metric):
                omitted.append(f"{clip}, frame {frame}")
    if not filled:
        return clips
    if omitted:
        heading = "A score is infinite or undefined for these, so its mean omits them:"
        get_root_logger().warning(listing(heading, omitted))
    return filled
