"""What paired and unpaired training share: the tuned path, the EMA, the losses on the decomposition, the pictures."""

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

from csd_basicsr.errors import CSDError
from csd_basicsr.foreign.probing import one_picture
from csd_basicsr.geometry.thumbnails_torch import View
from csd_basicsr.host.further_losses import further_keys
from csd_basicsr.host.loss_inputs import Terms, as_one_term, as_two_terms, call_loss, offered_by, with_target
from csd_basicsr.host.model import HostModel
from csd_basicsr.host.options.values import CountFromZero, Section
from csd_basicsr.models import visualisation
from csd_basicsr.networks.generator import Generator
from csd_basicsr.tuning.allocator import keep_freed_memory
from csd_basicsr.tuning.precision import mixed_dtype, without_tf32
from csd_basicsr.tuning.tune import tune

DECOMPOSITION_LOSSES = ("illumination_opt", "reconstruction_opt")


class TopOptions(Section):
    tuned: bool | None = None


class TrainOptions(Section):
    freeze_norm_after: CountFromZero | None = None
    pixel_opt: Any = None
    perceptual_opt: Any = None
    illumination_opt: Any = None
    reconstruction_opt: Any = None


class ValOptions(Section):
    save_decomposition: bool | None = None


class CSDBaseModel(SRModel, HostModel, ABC):
    """On the tuned path and in mixed precision, unless `tuned` is false."""

    declared_options: ClassVar[dict[str, type[Section]]] = {"top": TopOptions, "train": TrainOptions, "val": ValOptions}

    def __init__(self, opt: dict[str, Any]) -> None:
        self.tuned = opt.get("tuned", True)
        self.layout = torch.channels_last if self.tuned else torch.contiguous_format
        if self.tuned:
            keep_freed_memory()
        super().__init__(opt)
        if (opt.get("val") or {}).get("save_decomposition"):
            self._require_decomposition("val:save_decomposition")

    @abstractmethod
    def image_losses(self) -> dict[str, Tensor | None]:
        """The generator's terms that concern `self.output`."""

    def model_to_device(self, net: nn.Module) -> nn.Module:
        if not any(parameter.requires_grad for parameter in net.parameters()) and self.is_train:
            raise CSDError("Every stage of the network is frozen, so there is nothing to train.")
        return super().model_to_device(self._placed(net)) if self.is_train else self._placed(net)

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
        get_root_logger().info(f"Training on {self.device} in {self.dtype or torch.float32}, {self.layout}.")
        self.setup_optimizers()
        self.setup_schedulers()

    def _build_losses(self) -> None:
        train, declared = self.opt["train"], self.declared_options["train"].model_fields
        self.further_keys = further_keys(type(self), train)
        keys = *(key for key in declared if key.endswith("_opt")), *self.further_keys
        self.losses = {key: self._placed(build_loss(train[key])) for key in keys if train.get(key)}
        for key in self.losses.keys() & DECOMPOSITION_LOSSES:
            self._require_decomposition(f"train:{key}")
        network = self._decomposer()
        is_trained = network and any(parameter.requires_grad for parameter in network.parameters())
        if network and is_trained and network.is_joined_by_loss and "reconstruction_opt" not in self.losses:
            raise CSDError("With join: loss, only train:reconstruction_opt joins the streams, and it is not set.")

    def _decomposer(self) -> Generator | None:
        network = self.get_bare_model(self.net_g)
        return network.decomposer() if isinstance(network, Generator) else None

    def _require_decomposition(self, option: str) -> None:
        if not self._decomposer():
            raise CSDError(f"{option} needs a CSD network, or a chain that starts with one.")

    def load_pretrained(self, net: nn.Module, label: str, param_key: str = "params") -> None:
        if file := self.opt["path"].get(f"pretrain_network_{label}"):
            self.load_network(net, file, self.opt["path"].get(f"strict_load_{label}", True), param_key)

    def setup_optimizers(self) -> None:
        self.optimizer_g = self.add_optimizer(self.opt["train"]["optim_g"], self.net_g)

    def add_optimizer(self, options: dict[str, Any], *nets: nn.Module) -> Optimizer:
        options = dict(options)
        if self.tuned and options["type"] in ("Adam", "AdamW") and not options.get("foreach"):
            options.setdefault("fused", True)
        trained = [parameter for net in nets for parameter in net.parameters() if parameter.requires_grad]
        self.optimizers.append(self.get_optimizer(options.pop("type"), trained, **options))
        return self.optimizers[-1]

    def reads_views(self) -> bool:
        network = self.get_bare_model(self.net_g)
        return isinstance(network, Generator) and (network.description.has_context or network.description.has_map)

    def feed_data(self, data: dict[str, Any]) -> None:
        self.lq = data["lq"].to(self.device, non_blocking=True)
        self.view = {key: data[key].to(self.device, non_blocking=True) for key in View._fields if key in data}
        if "gt" in data:
            self.gt = data["gt"].to(self.device, memory_format=self.layout, non_blocking=True)

    def optimize_parameters(self, current_iter: int) -> None:
        if (after := self.opt["train"].get("freeze_norm_after")) is not None and current_iter > after:
            self._freeze_norm()
        with without_tf32():
            self.log_dict = self.reduce_loss_dict(self.train_step())
        self.scaler.update()
        if self.ema_decay > 0:
            self.model_ema(self.warmed_up(self.ema_decay))

    def _freeze_norm(self) -> None:
        """A small batch normalises away its own exposure and highlights, which a finished network cannot."""
        for module in self.net_g.modules():
            if isinstance(module, nn.BatchNorm2d):
                module.eval()

    def train_step(self) -> dict[str, Tensor]:
        with self.autocast():
            terms = self._enhance() | self.image_losses()
        return self.descend(self.optimizer_g, terms)

    def _enhance(self) -> dict[str, Tensor | None]:
        """Set `self.output`, and return the terms on the decomposition."""
        context = self.view if isinstance(self.get_bare_model(self.net_g), Generator) else {}
        if not self.losses.keys() & DECOMPOSITION_LOSSES:
            self.output = one_picture(self.get_bare_model(self.net_g), self.net_g(self.lq, **context)).float()
            return {}
        parts = self.net_g(self.lq, decompose=True, **context)
        self.output = parts.enhanced
        terms: dict[str, Tensor | None] = {}
        if "illumination_opt" in self.losses:
            terms["l_illumination"] = self.term("illumination_opt", parts.illumination, self.lq)
        if "reconstruction_opt" in self.losses:
            terms["l_reconstruction"] = self.term("reconstruction_opt", parts.reflectance, parts.illumination, self.lq)
        return terms

    def term(self, key: str, *usual: object) -> Tensor:
        """Run the loss under `key` on what its parameters name, and otherwise on the usual arguments of that key."""
        return as_one_term(call_loss(self.losses[key], usual, offered_by(self)))

    def target_term(self, key: str, target: Tensor) -> Tensor:
        """Run a loss whose usual arguments are the result and its target."""
        named = with_target(offered_by(self), target)
        return as_one_term(call_loss(self.losses[key], (self.output, target), named))

    def perceptual_terms(self, result: Tensor, target: Tensor, lq: Tensor) -> Terms:
        """Return the terms for content and style. The three pictures may be patches of the whole ones."""
        named = with_target(offered_by(self) | {"lq": lq}, target)
        return as_two_terms(call_loss(self.losses["perceptual_opt"], (result, target), named))

    def further_terms(self, target: Tensor) -> dict[str, Tensor | None]:
        return {f"l_{key.removesuffix('_opt')}": self.target_term(key, target) for key in self.further_keys}

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, self.dtype, enabled=self.dtype is not None)

    def descend(self, optimizer: Optimizer, terms: dict[str, Tensor | None]) -> dict[str, Tensor]:
        """One step on the sum of the terms that are present, which it returns."""
        present = {name: term for name, term in terms.items() if term is not None}
        optimizer.zero_grad()
        self.scaler.scale(torch.stack(list(present.values())).sum()).backward()
        self.scaler.unscale_(optimizer)  # a fused optimiser would do so only after the clipping
        self.scaler.step(optimizer)
        return present

    def validation(self, dataloader: Any, current_iter: int | str, tb_logger: Any, save_img: bool = False) -> None:
        super().validation(dataloader, current_iter, tb_logger, save_img)
        network = getattr(self, "net_g_ema", self.get_bare_model(self.net_g))
        if self.opt["rank"] != 0 or not self._decomposer():
            return
        name = dataloader.dataset.opt["name"]
        if tb_logger:
            tb_logger.add_image(f"decomposition/{name}", visualisation.panel(network, dataloader), current_iter)
        if self.opt["val"].get("save_decomposition"):
            folder = Path(self.opt["path"]["visualization"], "decomposition", name)
            visualisation.save_all(network, dataloader, folder / str(current_iter) if self.is_train else folder)

    def _placed(self, module: nn.Module) -> nn.Module:
        return tune(module.to(self.device)) if self.tuned else module.to(self.device)
