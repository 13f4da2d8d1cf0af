"""Trying real data before a run's folder is opened, so that a network that does not fit it gets a message."""

import random
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from copy import copy
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from basicsr.models.sr_model import SRModel
from basicsr.models.video_base_model import VideoBaseModel
from torch import Tensor
from torch.utils.data import default_collate

from csd_basicsr.errors import CSDError
from csd_basicsr.foreign.probing import scale_of
from csd_basicsr.host.loss_inputs import takes_target
from csd_basicsr.host.metric_traits import traits_of
from csd_basicsr.host.misfits import is_from_plugin, naming_misfits, result_misfit
from csd_basicsr.host.model import HostModel
from csd_basicsr.host.model_parts import losses_of, networks_of
from csd_basicsr.tuning.precision import without_tf32

HEIGHT, WIDTH, FRAMES = 64, 96, 7  # of the corner that is tried, since a whole photo can take a CPU many seconds

type Batch = dict[str, Any]


@contextmanager
def first_step(model: HostModel) -> Iterator[None]:
    """Watch the first training step. It is its own trial, which so costs no time and changes no weight."""
    data_set = f"the training set {model.opt['datasets']['train']['name']}"
    with naming_misfits(model, data_set):
        yield
    # A result of one channel raises no error, since the losses broadcast it. A plugin may mean to have one.
    losses = [type(loss) for loss in losses_of(model).values()]
    is_compared = any(takes_target(loss) and not is_from_plugin(loss) for loss in losses)
    if is_compared and not _has_own(model, "optimize_parameters") and (misfit := result_misfit(model, data_set)):
        raise CSDError(misfit)


def try_validation_sets(model: HostModel, datasets: Iterable[Any]) -> None:
    """Run the first sample of each set. A plugin's own loop may feed its network in any way, so it is not imitated."""
    if not isinstance(model, SRModel) or _has_own(model, "validation", "dist_validation", "nondist_validation"):
        return
    for dataset in datasets:
        if isinstance(model, VideoBaseModel) and not hasattr(dataset, "data_info"):
            raise CSDError(
                f"{type(model).__name__} is tested on clips, and {dataset.opt['name']} is not a set of clips."
            )
        try:
            with _leaving_no_trace(model):
                _try_sample(model, default_collate([dataset[0]]), f"the set {dataset.opt['name']}")
        except CSDError:
            raise
        except Exception:
            # A plugin's own methods may rely on a step of training. If not, validation raises this error again.
            if not _has_own(model, "feed_data", "test"):
                raise


def _has_own(model: HostModel, *methods: str) -> bool:
    return any(is_from_plugin(getattr(type(model), method)) for method in methods)


def _try_sample(model: HostModel, batch: Batch, data_set: str) -> None:
    tested = None
    with suppress(Exception):  # the network may take only whole pictures, so only their failure counts
        tested = _test(_stand_in(model), _corner(batch))
    if tested is None or not scale_of(tested.lq, tested.output):
        tested = _stand_in(model)
        with naming_misfits(tested, data_set):
            _test(tested, batch)
    metrics = (model.opt["val"].get("metrics") or {}).values()
    is_compared = any(traits_of(metric["type"]).needs_reference for metric in metrics)
    if is_compared and (misfit := result_misfit(tested, data_set)):
        raise CSDError(misfit)


def _stand_in(model: HostModel) -> HostModel:
    """Make a model with the same networks, which takes the batch and the result in the real one's place."""
    stand_in = copy(model)
    stand_in.net_g = model.get_bare_model(model.net_g)  # so that it waits for no other rank
    stand_in.is_train = False  # or Real-ESRGAN's would degrade the reference
    return stand_in


def _test(model: HostModel, batch: Batch) -> HostModel:
    with without_tf32(), ExitStack() as stack:  # as in validation
        if not isinstance(model, VideoBaseModel):
            model.fit_network(stack)
        model.feed_data(batch)
        model.test()
    return model


def _corner(batch: Batch) -> Batch:
    image: Tensor = batch["lq"]
    corner = {"lq": image[..., :HEIGHT, :WIDTH]}
    if "gt" in batch:
        scale = scale_of(image, batch["gt"])
        if not scale:
            return batch
        corner["gt"] = batch["gt"][..., : scale * HEIGHT, : scale * WIDTH]
    if all(pictures.ndim == 5 for pictures in corner.values()):  # a whole clip
        corner = {side: clip[:, :FRAMES] for side, clip in corner.items()}
    return batch | {side: pictures.clone() for side, pictures in corner.items()}


@contextmanager
def _leaving_no_trace(model: HostModel) -> Iterator[None]:
    """Put back the random generators, and each layer's mode, buffers and other attributes."""
    with ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())
        stack.enter_context(torch.random.fork_rng(devices=[model.device] if model.device.type == "cuda" else []))
        for layer in {layer for network in networks_of(model) for layer in network.modules()}:
            copies = {name: None if buffer is None else buffer.clone() for name, buffer in layer._buffers.items()}
            stack.enter_context(patch.dict(vars(layer), _buffers=copies))
        yield
