"""Saying in words why a network does not fit its data or its device.

Only a cause that can be shown is named. Any other error in a plugin keeps its traceback, which its author needs.
"""

import re
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from types import FrameType
from typing import Any

from basicsr.models.base_model import BaseModel
from torch import Tensor, nn

from csd_basicsr.errors import CSDError
from csd_basicsr.foreign.probing import (
    WRONG_SIZE,
    channels_in_words,
    describe_by_trial,
    other_channels_taken,
    runs_on,
    scale_of,
    title_of,
)
from csd_basicsr.host.model_parts import networks_of
from csd_basicsr.tuning.devices import is_out_of_memory

KNOWN_PACKAGES = ("basicsr", "csd_basicsr", "torch", "torchvision")
MIXED_DEVICES = re.compile(r"cuda:\d|torch\.cuda\.\w+Tensor")  # as PyTorch names a GPU's tensor beside a CPU's


def is_from_plugin(code: object) -> bool:
    """Say whether a class or a function is a user's."""
    return _package(getattr(code, "__module__", "")) not in KNOWN_PACKAGES


def _package(module_name: str) -> str:
    return module_name.partition(".")[0]


@contextmanager
def explaining_gpu_errors(opt: dict[str, Any]) -> Iterator[None]:
    """Explain an error that comes from using CUDA in a run without a GPU, as Real-ESRGAN's models always do."""
    try:
        yield
    except (AssertionError, RuntimeError) as error:
        frames = list(traceback.walk_tb(error.__traceback__))
        innermost, _ = frames[-1]
        is_about_cuda = _module_of(innermost) == "torch.cuda" or MIXED_DEVICES.search(str(error))
        if opt["num_gpu"] or not is_about_cuda:
            raise
        outside_torch = [(frame, line) for frame, line in frames if _package(_module_of(frame)) != "torch"]
        caller, line = outside_torch[-1]
        raise CSDError(
            f"{opt['model_type']} with these options needs a GPU, and this run has none: "
            f"{caller.f_code.co_filename}, line {line}, uses CUDA. Set num_gpu to 1, on a machine that has a GPU."
        ) from error


def _module_of(frame: FrameType) -> str:
    return frame.f_globals.get("__name__", "")


@contextmanager
def explaining_misfits(model: BaseModel, data_set: str) -> Iterator[None]:
    """Watch the model work on one batch of the data set, and explain an error if its cause can be found."""
    with _unfinished_calls(model) as unfinished:
        try:
            yield
        except Exception as error:
            if isinstance(error, CSDError) or is_out_of_memory(error):
                raise
            if cause := _cause(error, model, data_set, dict(unfinished)):
                raise CSDError(cause) from error
            raise


@contextmanager
def _unfinished_calls(model: BaseModel) -> Iterator[dict[nn.Module, object]]:
    """Keep the first argument of each network that has been called and has not returned."""
    unfinished: dict[nn.Module, object] = {}

    def enter(network: nn.Module, arguments: tuple[object, ...]) -> None:
        unfinished.setdefault(network, arguments[0] if arguments else None)

    def leave(network: nn.Module, arguments: tuple[object, ...], _result: object) -> None:
        # After a failure, other inputs may be tried on the network. Their success must not hide that failure.
        if not arguments or unfinished.get(network) is arguments[0]:
            unfinished.pop(network, None)

    with ExitStack() as hooks:
        for network in networks_of(model):
            hooks.enter_context(network.register_forward_pre_hook(enter))
            hooks.enter_context(network.register_forward_hook(leave))
        yield unfinished


def _cause(error: Exception, model: BaseModel, data_set: str, unfinished: dict[nn.Module, object]) -> str | None:
    """Return the cause of the error in words, or None if none can be shown."""
    if isinstance(error, AttributeError) and error.obj is model and error.name == "gt":
        return f"{type(model).__name__} trains on references, and {data_set} has none."
    may_be_size = isinstance(error, WRONG_SIZE)
    if may_be_size and (misfit := result_misfit(model, data_set)):
        return misfit
    for network, image in unfinished.items():
        if not isinstance(image, Tensor):
            continue
        if may_be_size and (misfit := _input_misfit(network, image, data_set)):
            return misfit
        if not any(is_from_plugin(type(module)) for module in network.modules()):
            return f"{title_of(network)} cannot take a batch of {data_set}, of shape {tuple(image.shape)}: {error}"
    return None


def result_misfit(model: BaseModel, data_set: str) -> str | None:
    """Say how the model's latest result differs in shape from its reference, if it does."""
    image = getattr(model, "lq", None)
    result = getattr(model, "output", None)
    reference = getattr(model, "gt", None)
    if not (isinstance(image, Tensor) and isinstance(result, Tensor) and isinstance(reference, Tensor)):
        return None
    are_batches_of_pictures = min(image.ndim, result.ndim, reference.ndim) >= 4
    if not are_batches_of_pictures or result.shape[-3:] == reference.shape[-3:]:
        return None
    network = model.get_bare_model(model.net_g)
    if result.shape[-3] != reference.shape[-3]:
        made = channels_in_words(result.shape[-3])
        wanted = channels_in_words(reference.shape[-3])
        return f"{title_of(network)} gives {made}, but the references of {data_set} have {wanted}."
    sizes = (
        f"{title_of(network)} turns {_size(image)} pixels into {_size(result)}, "
        f"but the reference in {data_set} has {_size(reference)}."
    )
    network_scale = scale_of(image, result)
    if network_scale and network_scale != model.opt["scale"]:
        return f"{sizes} The network's scale is {network_scale}, and the option scale is {model.opt['scale']}."
    size_misfit = _size_misfit(network, image)
    return f"{sizes} {size_misfit}" if size_misfit else sizes


def _input_misfit(network: nn.Module, image: Tensor, data_set: str) -> str | None:
    """Find by experiment what the network would take in place of this input."""
    if image.ndim < 4 or runs_on(network, image[:1]):
        return None
    if count := other_channels_taken(network, image):
        given = channels_in_words(image.shape[-3])
        return f"{title_of(network)} takes {channels_in_words(count)}, but {data_set} has {given}."
    return _size_misfit(network, image)


def _size_misfit(network: nn.Module, image: Tensor) -> str | None:
    """Say which multiple the network needs the sides to be, if the image's are not and a trial can find it."""
    with suppress(Exception):
        multiple = describe_by_trial(network, image).multiple
        if any(side % multiple for side in image.shape[-2:]):
            needs = f"{title_of(network)} needs sides that are a multiple of {multiple}, and got {_size(image)} pixels."
            return f"{needs} In training, they are gt_size divided by scale."
    return None


def _size(image: Tensor) -> str:
    return f"{image.shape[-1]}x{image.shape[-2]}"
