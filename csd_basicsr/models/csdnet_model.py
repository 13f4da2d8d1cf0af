from typing import Any

import torch
from basicsr.archs import build_network
from basicsr.losses import build_loss
from basicsr.models.sr_model import SRModel
from basicsr.utils import get_root_logger
from basicsr.utils.registry import MODEL_REGISTRY
from torch import Tensor, nn

from csd_basicsr.errors import CSDError
from csd_basicsr.host.model import HostModel
from csd_basicsr.networks.csd import CSDNetwork
from csd_basicsr.networks.precision import mixed_dtype

LOSS_OPTIONS = ("pixel_opt", "perceptual_opt", "illumination_opt")


@MODEL_REGISTRY.register()
class CSDNetModel(SRModel, HostModel):
    """Paired training with the paper's three losses, channels-last and in mixed precision unless `tuned` is false."""

    def __init__(self, opt: dict[str, Any]) -> None:
        self.tuned = opt.get("tuned", True)
        self.layout = torch.channels_last if self.tuned else torch.contiguous_format
        super().__init__(opt)

    def model_to_device(self, net: nn.Module) -> nn.Module:
        return super().model_to_device(self._placed(net))

    def init_training_settings(self) -> None:
        train_opt = self.opt["train"]
        self.net_g.train()
        self.losses = {key: self._placed(build_loss(train_opt[key])) for key in LOSS_OPTIONS if train_opt.get(key)}
        if not self.losses:
            raise CSDError(f"CSDNetModel needs a loss: name one of {', '.join(LOSS_OPTIONS)} under train.")
        if "illumination_opt" in self.losses and not isinstance(self.get_bare_model(self.net_g), CSDNetwork):
            raise CSDError(f"illumination_opt needs a CSD network, and {self.opt['network_g']['type']} is not one.")

        self.ema_decay = train_opt.get("ema_decay", 0)
        if self.ema_decay > 0:
            self.net_g_ema = self._placed(build_network(self.opt["network_g"])).eval()
            self.model_ema(0)
            if pretrained := self.opt["path"].get("pretrain_network_g"):
                self.load_network(self.net_g_ema, pretrained, self.opt["path"].get("strict_load_g", True), "params_ema")

        self.dtype = mixed_dtype(self.net_g, self.device) if self.tuned else None
        self.scaler = torch.amp.GradScaler(self.device.type, enabled=self.dtype == torch.float16)
        get_root_logger().info(f"Training on {self.device} in {self.dtype or torch.float32}, {self.layout}.")
        if self.tuned and train_opt["optim_g"]["type"] in ("Adam", "AdamW"):
            train_opt["optim_g"].setdefault("fused", not train_opt["optim_g"].get("foreach"))
        self.setup_optimizers()
        self.setup_schedulers()

    def feed_data(self, data: dict[str, Any]) -> None:
        self.lq = data["lq"].to(self.device, memory_format=self.layout, non_blocking=True)
        if "gt" in data:
            self.gt = data["gt"].to(self.device, memory_format=self.layout, non_blocking=True)

    def optimize_parameters(self, current_iter: int) -> None:
        self.optimizer_g.zero_grad()
        with torch.autocast(self.device.type, self.dtype, enabled=self.dtype is not None):
            terms = self._loss_terms()
        self.scaler.scale(torch.stack(list(terms.values())).sum()).backward()
        self.scaler.step(self.optimizer_g)
        self.scaler.update()
        self.log_dict = self.reduce_loss_dict(terms)
        if self.ema_decay > 0:
            # At the full decay, the average of a short run would still be mostly its random start.
            self.model_ema(min(self.ema_decay, current_iter / (current_iter + 9)))

    def _loss_terms(self) -> dict[str, Tensor]:
        terms = {}
        if illumination_loss := self.losses.get("illumination_opt"):
            parts = self.net_g(self.lq, decompose=True)
            self.output = parts.enhanced
            terms["l_illumination"] = illumination_loss(parts.illumination, self.lq)
        else:
            self.output = self.net_g(self.lq)
        if pixel_loss := self.losses.get("pixel_opt"):
            terms["l_pix"] = pixel_loss(self.output, self.gt)
        if perceptual_loss := self.losses.get("perceptual_opt"):
            terms["l_percep"], terms["l_style"] = perceptual_loss(self.output, self.gt)
        return {name: term for name, term in terms.items() if term is not None}

    def test(self) -> None:
        """Run in true fp32, without CUDA's TF32 either, so that a score does not depend on the hardware."""
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            super().test()

    def _placed(self, module: nn.Module) -> nn.Module:
        return module.to(self.device, memory_format=self.layout)  # type: ignore[call-overload]
