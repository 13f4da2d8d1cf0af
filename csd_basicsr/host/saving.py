"""Checkpoints and training states that are whole or absent, and that load as what they were saved as."""

import io
from copy import deepcopy
from pathlib import Path
from typing import Any

import torch
from basicsr.models.base_model import BaseModel
from basicsr.utils import get_root_logger
from basicsr.utils.dist_util import master_only
from torch import Tensor, nn

from csd_basicsr.checkpoints.reading import naming_file, non_finite, read_weights
from csd_basicsr.checkpoints.reconciling import with_recorded_options
from csd_basicsr.errors import CSDError
from csd_basicsr.foreign.fitting import load_weights
from csd_basicsr.host.resume import STATE_FORMAT, recipe
from csd_basicsr.networks.generator import Generator
from csd_basicsr.networks.settings_record import RECORD_KEY, encode_record
from csd_basicsr.storage.atomic import write_whole
from csd_basicsr.weights import locate


class Saving(BaseModel):
    """The part of `HostModel` that reads and writes checkpoints and training states."""

    def __init__(self, opt: dict[str, Any]) -> None:
        super().__init__(opt)
        self.recipe = deepcopy(recipe(opt))  # BasicSR's models take their options apart
        if pretrained := opt["path"].get("pretrain_network_g"):
            strict = opt["path"].get("strict_load_g", True)
            opt["network_g"] = with_recorded_options(opt["network_g"], locate(pretrained), strict)
        self.network_options = deepcopy(opt["network_g"])

    def load_network(self, net: nn.Module, load_path: str, strict: bool = True, param_key: str = "params") -> None:
        """Load a network's weights from a file, or from the name of weights that we ship."""
        net = self.get_bare_model(net)
        path = locate(load_path)
        if not self.is_train and param_key == "params" and "param_key_g" not in self.opt["path"]:
            param_key = "params_ema"  # test the weights that were validated
        get_root_logger().info(f"Loading {type(net).__name__} from {path}, preferring [{param_key}].")
        weights = read_weights(path, param_key, type(net).__name__)
        if isinstance(net, Generator):  # its settings are already reconciled with the option file
            weights |= {key: value for key, value in net.state_dict().items() if key.endswith(RECORD_KEY)}
        with naming_file(path):
            weights = load_weights(weights, net, strict)
        if not strict:
            self._print_different_keys_loading(net, weights, strict)

    @master_only
    def save_network(
        self,
        net: nn.Module | list[nn.Module],
        net_label: str,
        current_iter: int | str,
        param_key: str | list[str] = "params",
    ) -> None:
        """Write a checkpoint whole, or raise an error. BasicSR writes in place, and only warns when that fails."""
        networks = net if isinstance(net, list) else [net]
        keys = param_key if isinstance(param_key, list) else [param_key]
        checkpoint: dict[str, object] = {}
        for key, network in zip(keys, networks, strict=True):
            checkpoint[key] = self._finite_weights(network)

        records_itself = isinstance(self.get_bare_model(networks[0]), Generator)
        if net_label == "net_g" and not records_itself:
            checkpoint[RECORD_KEY] = encode_record(self.network_options)
        iteration = "latest" if current_iter == -1 else current_iter
        _write_tensors(Path(self.opt["path"]["models"], f"{net_label}_{iteration}.pth"), checkpoint)

    def _finite_weights(self, net: nn.Module) -> dict[str, Tensor]:
        """Return the network's weights on the CPU, and refuse any that are not finite."""
        weights: dict[str, Tensor] = self.get_bare_model(net).state_dict()
        if broken := non_finite(weights):
            raise CSDError(f"{broken} is no longer finite (NaN or infinity). Earlier checkpoints are intact.")
        # Contiguous, because tools such as safetensors refuse channels-last tensors.
        weights.update({key: value.cpu().contiguous() for key, value in weights.items()})
        return weights

    @master_only
    def save_training_state(self, epoch: int, current_iter: int | str) -> None:
        """Write what a resumed run needs beside the weights. The latest and the best checkpoint get no state."""
        if current_iter in (-1, "best"):
            return
        state = {
            "epoch": epoch,
            "iter": current_iter,
            "optimizers": [optimizer.state_dict() for optimizer in self.optimizers],
            "schedulers": [scheduler.state_dict() for scheduler in self.schedulers],
            "csd_format": STATE_FORMAT,
            "recipe": self.recipe,
            "scaler": self.scaler.state_dict() if hasattr(self, "scaler") else {},
            "losses": self.learned_losses.state_dict(),
        }
        _write_tensors(Path(self.opt["path"]["training_states"], f"{current_iter}.state"), state)

    def resume_training(self, resume_state: dict[str, Any]) -> None:
        super().resume_training(resume_state)
        self.learned_losses.load_state_dict(resume_state.get("losses", {}))
        if resume_state.get("scaler"):
            self.scaler.load_state_dict(resume_state["scaler"])


def _write_tensors(path: Path, value: object) -> None:
    buffer = io.BytesIO()  # on a file, torch.save hides the reason for a failed write
    torch.save(value, buffer)
    write_whole(path, buffer.getvalue())
