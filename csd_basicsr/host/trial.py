"""Trying real data before a run's folder is opened, so that a network that does not fit it gets a message."""

import random
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from copy import copy
from typing import Any

import numpy as np
import torch
from basicsr.models.sr_model import SRModel
from basicsr.models.video_base_model import VideoBaseModel
from torch import Tensor
from torch.utils.data import default_collate

from csd_basicsr.errors import CSDError
from csd_basicsr.foreign.probing import scale_of
from csd_basicsr.host.evaluation import self_ensemble, with_padding_or_tiles
from csd_basicsr.host.loss_inputs import takes_target
from csd_basicsr.host.metric_traits import traits_of
from csd_basicsr.host.misfits import explaining_misfits, is_from_plugin, result_misfit
from csd_basicsr.host.model import HostModel
from csd_basicsr.host.model_parts import losses_of, networks_of
from csd_basicsr.host.scorecard import Batch
from csd_basicsr.host.temporary import temporary_items
from csd_basicsr.tuning.precision import without_tf32

# Only a corner of a sample is tried at first, since a whole photo can take a CPU many seconds.
CORNER_HEIGHT = 64
CORNER_WIDTH = 96
CORNER_FRAMES = 7


@contextmanager
def first_step(model: HostModel) -> Iterator[None]:
    """Explain a misfit in the first training step. Watching the real step costs no time and changes no weight."""
    data_set = f"the training set {model.opt['datasets']['train']['name']}"
    with explaining_misfits(model, data_set):
        yield
    # A result of one channel raises no error, since the losses broadcast it. A plugin may mean to have one.
    loss_classes = [type(loss) for loss in losses_of(model).values()]
    is_compared = any(takes_target(loss) and not is_from_plugin(loss) for loss in loss_classes)
    if is_compared and not _plugin_overrides(model, "optimize_parameters"):
        _check_result(model, data_set)


def try_validation_sets(model: HostModel, datasets: Iterable[Any]) -> None:
    """Run the first sample of each set. A plugin's own loop may feed its network in any way, so it is not imitated."""
    has_own_loop = _plugin_overrides(model, "validation", "dist_validation", "nondist_validation")
    if has_own_loop or not isinstance(model, SRModel):
        return
    for dataset in datasets:
        name = dataset.opt["name"]
        if isinstance(model, VideoBaseModel) and not hasattr(dataset, "data_info"):
            raise CSDError(f"{type(model).__name__} is tested on clips, and {name} is not a set of clips.")
        try:
            with _leaving_no_trace(model):
                batch = default_collate([dataset[0]])
                _try_sample(model, batch, f"the set {name}")
        except CSDError:
            raise
        except Exception:
            # A plugin's own methods may rely on a step of training. If not, validation raises this error again.
            if not _plugin_overrides(model, "feed_data", "test"):
                raise


def _plugin_overrides(model: HostModel, *methods: str) -> bool:
    """Say whether any of these methods of the model comes from a user's plugin."""
    return any(is_from_plugin(getattr(type(model), method)) for method in methods)


def _try_sample(model: HostModel, batch: Batch, data_set: str) -> None:
    """Test a corner of the sample. If that goes wrong, test all of it, since some networks take only whole pictures."""
    tested = None
    with suppress(Exception):
        tested = _test(_stand_in(model), _corner(batch))
    if tested is None or not scale_of(tested.lq, tested.output):
        tested = _stand_in(model)
        with explaining_misfits(tested, data_set):
            _test(tested, batch)

    metrics = model.opt["val"].get("metrics") or {}
    if any(traits_of(metric["type"]).needs_reference for metric in metrics.values()):
        _check_result(tested, data_set)


def _check_result(model: HostModel, data_set: str) -> None:
    """Refuse a model whose latest result has another shape than its reference."""
    if misfit := result_misfit(model, data_set):
        raise CSDError(misfit)


def _stand_in(model: HostModel) -> HostModel:
    """Make a model with the same networks, which takes the batch and the result in the real one's place."""
    stand_in = copy(model)
    stand_in.net_g = model.get_bare_model(model.net_g)  # so that it waits for no other rank
    stand_in.is_train = False  # or Real-ESRGAN's would degrade the reference
    return stand_in


def _test(model: HostModel, batch: Batch) -> HostModel:
    """Test one batch as validation would, and return the model, which then holds the result."""
    if isinstance(model, VideoBaseModel):
        with without_tf32():
            model.feed_data(batch)
            model.test()
        return model
    with without_tf32(), with_padding_or_tiles(model):
        model.feed_data(batch)
        if model.opt["val"].get("self_ensemble"):
            self_ensemble(model, model.test)
        else:
            model.test()
    return model


def _corner(batch: Batch) -> Batch:
    """Cut the batch's pictures to their top left corner, and a clip to its first frames."""
    image: Tensor = batch["lq"]
    corners = {"lq": image[..., :CORNER_HEIGHT, :CORNER_WIDTH]}
    if "gt" in batch:
        scale = scale_of(image, batch["gt"])
        if not scale:
            return batch
        corners["gt"] = batch["gt"][..., : scale * CORNER_HEIGHT, : scale * CORNER_WIDTH]
    is_whole_clip = all(corner.ndim == 5 for corner in corners.values())
    if is_whole_clip:
        corners = {side: clip[:, :CORNER_FRAMES] for side, clip in corners.items()}
    return batch | {side: corner.clone() for side, corner in corners.items()}


@contextmanager
def _leaving_no_trace(model: HostModel) -> Iterator[None]:
    """Afterwards, put back the random generators, and each layer's mode, buffers and other attributes."""
    gpus = [model.device] if model.device.type == "cuda" else []
    layers = {layer for network in networks_of(model) for layer in network.modules()}
    with ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())
        stack.enter_context(torch.random.fork_rng(devices=gpus))
        for layer in layers:
            # A layer changes its buffers in place, so it gets copies to change.
            copies = {name: None if buffer is None else buffer.clone() for name, buffer in layer._buffers.items()}
            stack.enter_context(temporary_items(vars(layer), _buffers=copies))
        yield
