"""What paired and unpaired training share. Each model's own file has the objective that it minimises."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, ClassVar

import torch
from basicsr.archs import build_network
from basicsr.losses import build_loss
from basicsr.models.sr_model import SRModel
from basicsr.utils import get_root_logger
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.utils.data import DataLoader

from csd_basicsr.errors import CSDError
from csd_basicsr.foreign.probing import one_picture
from csd_basicsr.geometry.thumbnails_torch import View
from csd_basicsr.host.further_losses import further_keys
from csd_basicsr.host.loss_inputs import (
    Terms,
    as_one_term,
    as_two_terms,
    asks_for_parts,
    call_loss,
    offered_by,
    with_target,
)
from csd_basicsr.host.model import HostModel
from csd_basicsr.host.options.values import Section
from csd_basicsr.host.validation import Writer
from csd_basicsr.models import visualisation
from csd_basicsr.models.model_options import TopOptions, TrainOptions, ValOptions
from csd_basicsr.networks.generator import Decomposition, Generator
from csd_basicsr.tuning.allocator import keep_freed_memory
from csd_basicsr.tuning.precision import mixed_dtype, without_tf32
from csd_basicsr.tuning.tune import tune

DECOMPOSITION_LOSSES = ("illumination_opt", "reconstruction_opt")

type LossTerms = dict[str, Tensor | None]  # by their names in the log; a perceptual loss may have no style term


class CSDBaseModel(SRModel, HostModel, ABC):
    """BasicSR's `SRModel` with any number of losses, on the tuned path and in mixed precision unless `tuned` is off."""

    declared_options: ClassVar[dict[str, type[Section]]] = {"top": TopOptions, "train": TrainOptions, "val": ValOptions}

    def __init__(self, opt: dict[str, Any]) -> None:
        self.tuned = opt.get("tuned", True)
        self.memory_format = torch.channels_last if self.tuned else torch.contiguous_format
        if self.tuned:
            keep_freed_memory()
        super().__init__(opt)
        if (opt.get("val") or {}).get("save_decomposition"):
            self._require_decomposition("val:save_decomposition")

    # One training step

    def feed_data(self, data: dict[str, Any]) -> None:
        self.lq = data["lq"].to(self.device, non_blocking=True)
        self.view_arguments = {key: data[key].to(self.device, non_blocking=True) for key in View._fields if key in data}
        if "gt" in data:
            self.gt = data["gt"].to(self.device, memory_format=self.memory_format, non_blocking=True)

    def optimize_parameters(self, current_iter: int) -> None:
        freeze_norm_after = self.opt["train"].get("freeze_norm_after")
        if freeze_norm_after is not None and current_iter > freeze_norm_after:
            self._freeze_norm()
        with without_tf32():
            self.log_dict = self.reduce_loss_dict(self.train_step())
        self.scaler.update()
        if self.ema_decay > 0:
            self.model_ema(self.warmed_up_decay(self.ema_decay))

    def train_step(self) -> dict[str, Tensor]:
        """Step the generator, and return the terms of its loss."""
        with self.autocast():
            self._enhance()
            terms = self.objective()
        return self.minimise(self.optimizer_g, terms)

    def _enhance(self) -> None:
        """Run the generator and set `self.output`, and the illumination and the reflectance if a loss needs them."""
        network = self.get_bare_model(self.net_g)
        view = self.view_arguments if isinstance(network, Generator) else {}
        if self.keys_needing_parts:
            parts: Decomposition = self.net_g(self.lq, decompose=True, **view)
            self.output = parts.enhanced
            self.illumination = parts.illumination
            self.reflectance = parts.reflectance
        else:
            self.output = one_picture(network, self.net_g(self.lq, **view)).float()

    @abstractmethod
    def objective(self) -> LossTerms:
        """Return the terms whose sum the generator minimises. Its result is in `self.output`."""

    def minimise(self, optimizer: Optimizer, terms: LossTerms) -> dict[str, Tensor]:
        """Take one step on the sum of the terms, and return those that are present."""
        present = {name: term for name, term in terms.items() if term is not None}
        total = torch.stack(list(present.values())).sum()
        optimizer.zero_grad()
        self.scaler.scale(total).backward()
        self.scaler.unscale_(optimizer)  # a fused optimiser would do so only after the clipping
        self.scaler.step(optimizer)
        return present

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, self.dtype, enabled=self.dtype is not None)

    def _freeze_norm(self) -> None:
        """Fix BatchNorm's statistics. A small batch normalises away its own exposure, and a finished network cannot."""
        for module in self.net_g.modules():
            if isinstance(module, nn.BatchNorm2d):
                module.eval()

    # Calling the losses. Each gets what its parameters name, and otherwise the usual arguments of its key.

    def loss(self, key: str, *usual: object) -> Tensor:
        """Run the loss under a key of the option file, such as `illumination_opt`."""
        return as_one_term(call_loss(self.losses[key], usual, offered_by(self)))

    def loss_against(self, key: str, target: Tensor) -> Tensor:
        """Run a loss whose usual arguments are the result and the picture that it should match."""
        named = with_target(offered_by(self), target)
        return as_one_term(call_loss(self.losses[key], (self.output, target), named))

    def perceptual_loss(self, result: Tensor, target: Tensor, lq: Tensor) -> Terms:
        """Return the terms for content and style. The three pictures may be patches of the whole ones."""
        named = with_target(offered_by(self) | {"lq": lq}, target)
        return as_two_terms(call_loss(self.losses["perceptual_opt"], (result, target), named))

    def further_losses(self, target: Tensor) -> LossTerms:
        """Run the losses under keys that the model does not declare. `mine_opt` is logged as `l_mine`."""
        return {f"l_{key.removesuffix('_opt')}": self.loss_against(key, target) for key in self.further_keys}

    # Setting up

    def model_to_device(self, net: nn.Module) -> nn.Module:
        if not self.is_train:
            return self._placed(net)
        if not _has_trained_weights(net):
            raise CSDError("Every stage of the network is frozen, so there is nothing to train.")
        return super().model_to_device(self._placed(net))

    def init_training_settings(self) -> None:
        self.net_g.train()
        self._build_losses()
        self.ema_decay = self.opt["train"].get("ema_decay", 0)
        if self.ema_decay > 0:
            self.net_g_ema = self._placed(build_network(self.opt["network_g"])).eval()
            self.model_ema(0)
            self.load_pretrained(self.net_g_ema, "g", "params_ema")
        self.dtype = mixed_dtype(self.net_g, self.device) if self.tuned else None
        self.scaler = torch.amp.GradScaler(self.device.type, enabled=self.dtype == torch.float16)
        get_root_logger().info(f"Training on {self.device} in {self.dtype or torch.float32}, {self.memory_format}.")
        self.setup_optimizers()
        self.setup_schedulers()

    def _build_losses(self) -> None:
        train = self.opt["train"]
        own_keys = [key for key in self.declared_options["train"].model_fields if key.endswith("_opt")]
        self.further_keys = further_keys(type(self), train)
        keys = [key for key in own_keys + self.further_keys if train.get(key)]
        self.losses = {key: self._placed(build_loss(train[key])) for key in keys}

        self.keys_needing_parts = [
            key for key in keys if key in DECOMPOSITION_LOSSES or asks_for_parts(self.losses[key])
        ]
        for key in self.keys_needing_parts:
            self._require_decomposition(f"train:{key}")
        network = self._decomposer()
        needs_joining = network and network.is_joined_by_loss and _has_trained_weights(network)
        if needs_joining and "reconstruction_opt" not in self.losses:
            raise CSDError("With join: loss, only train:reconstruction_opt joins the streams, and it is not set.")

    def load_pretrained(self, net: nn.Module, label: str, param_key: str = "params") -> None:
        """Load the file under `path:pretrain_network_<label>`, if the options name one."""
        paths = self.opt["path"]
        if file := paths.get(f"pretrain_network_{label}"):
            self.load_network(net, file, paths.get(f"strict_load_{label}", True), param_key)

    def setup_optimizers(self) -> None:
        self.optimizer_g = self.add_optimizer(self.opt["train"]["optim_g"], self.net_g)

    def add_optimizer(self, options: dict[str, Any], *nets: nn.Module) -> Optimizer:
        """Build one optimiser for the weights of these networks that are not frozen."""
        arguments = dict(options)
        optimizer_type = arguments.pop("type")
        if self.tuned and optimizer_type in ("Adam", "AdamW") and not arguments.get("foreach"):
            arguments.setdefault("fused", True)
        trained = [parameter for net in nets for parameter in net.parameters() if parameter.requires_grad]
        optimizer = self.get_optimizer(optimizer_type, trained, **arguments)
        self.optimizers.append(optimizer)
        return optimizer

    def reads_views(self) -> bool:
        network = self.get_bare_model(self.net_g)
        return isinstance(network, Generator) and (network.description.has_context or network.description.has_map)

    def _placed(self, module: nn.Module) -> nn.Module:
        """Move a network or a loss to the device, and onto the tuned path if that is on."""
        module = module.to(self.device)
        return tune(module) if self.tuned else module

    def _decomposer(self) -> Generator | None:
        network = self.get_bare_model(self.net_g)
        return network.decomposer() if isinstance(network, Generator) else None

    def _require_decomposition(self, option: str) -> None:
        if not self._decomposer():
            raise CSDError(f"{option} needs a CSD network, or a chain that starts with one.")

    # Validation

    def validation(
        self,
        dataloader: DataLoader[Any],
        current_iter: int | str,
        tb_logger: Writer | None,
        save_img: bool = False,
    ) -> None:
        """Validate as any model does, and then add pictures of the decomposition."""
        super().validation(dataloader, current_iter, tb_logger, save_img)
        if self.opt["rank"] != 0 or not self._decomposer():
            return
        network = getattr(self, "net_g_ema", self.get_bare_model(self.net_g))
        name = dataloader.dataset.opt["name"]  # type: ignore[attr-defined]
        if tb_logger:
            tb_logger.add_image(f"decomposition/{name}", visualisation.panel(network, dataloader), current_iter)
        if self.opt["val"].get("save_decomposition"):
            folder = Path(self.opt["path"]["visualization"], "decomposition", name)
            if self.is_train:
                folder /= str(current_iter)
            visualisation.save_all(network, dataloader, folder)


def _has_trained_weights(network: nn.Module) -> bool:
    return any(parameter.requires_grad for parameter in network.parameters())
