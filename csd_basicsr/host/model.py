"""Corrections to BasicSR's `BaseModel`, for our models and for any other that runs through our command."""

from typing import Any

import torch
from basicsr.utils.registry import MODEL_REGISTRY
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel
from torch.optim.swa_utils import get_ema_multi_avg_fn

from csd_basicsr.errors import CSDError
from csd_basicsr.host.optimisation import Optimisation
from csd_basicsr.host.saving import Saving
from csd_basicsr.host.stock_losses import connect_stock_losses
from csd_basicsr.host.validation import Validation


class HostModel(Validation, Saving, Optimisation):
    """Overrides those methods of `BaseModel` that need correcting.

    List it after a BasicSR model, as in `class Mine(SRModel, HostModel)`. That model's own methods then come first,
    and reach ours wherever they would have reached `BaseModel`'s.
    """

    unchecked_loss: Tensor | float = 0.0  # the sum of every term since the last check

    def model_to_device(self, net: nn.Module) -> nn.Module:
        """Move a network to the device, and wrap it for as many processes or GPUs as the run has."""
        if self.opt["dist"] and self.device.type == "cpu":  # BasicSR asks CUDA for its device
            return DistributedDataParallel(net, find_unused_parameters=self.opt.get("find_unused_parameters", False))
        if not self.opt["dist"] and self.opt["num_gpu"] > 1:  # BasicSR takes every GPU of the machine
            return nn.DataParallel(net.to(self.device), device_ids=list(range(self.opt["num_gpu"])))
        return super().model_to_device(net)

    @torch.no_grad()
    def model_ema(self, decay: float = 0.999) -> None:
        """Move the averaged network towards the trained one, with BatchNorm's statistics.

        BasicSR leaves those out, which ruins the results. They are averaged and not copied, since the latest ones
        belong to the latest weights and can cost the average a decibel.
        """
        source = self.get_bare_model(self.net_g)
        average = self.net_g_ema
        update_average = get_ema_multi_avg_fn(decay)
        update_average(list(average.parameters()), list(source.parameters()), None)
        for (name, averaged), current in zip(average.named_buffers(), source.buffers(), strict=True):
            if name.endswith(("running_mean", "running_var")):
                averaged.lerp_(current, 1 - self.warmed_up_decay(decay))
            else:
                averaged.copy_(current)

    def connect_losses(self) -> None:
        """Once the model is built, give its losses what their parameters name, and let them learn."""
        connect_stock_losses(self)
        self.learned_losses.attach(self, self.optimizer_for_loss)

    def reads_views(self) -> bool:
        """Say whether each crop needs its photo's thumbnail, which takes a third of the time of loading it."""
        return True

    def warmed_up_decay(self, decay: float) -> float:
        """Return this iteration's decay, which is lower at first so that an average soon forgets its start."""
        return min(decay, self.iteration / (self.iteration + 9))

    def reduce_loss_dict(self, loss_dict: dict[str, Tensor]) -> dict[str, Tensor]:
        """Leave the terms on the device until they are logged; BasicSR waits for them at every iteration."""
        terms = {name: term.detach().mean() for name, term in loss_dict.items()}
        self.unchecked_loss = sum(terms.values(), self.unchecked_loss)
        return terms

    def get_current_log(self) -> dict[str, float]:
        """Return the latest terms as numbers, averaged over the ranks."""
        self.check_loss()
        terms = {name: torch.as_tensor(term, device=self.device) for name, term in self.log_dict.items()}
        return super().reduce_loss_dict(terms)

    def save_network(self, *arguments: Any, **keywords: Any) -> None:
        self.check_loss()
        super().save_network(*arguments, **keywords)

    def check_loss(self) -> None:
        """Stop if any term since the last check was not finite. BasicSR trains on, and exits as if all were well."""
        if not torch.as_tensor(self.unchecked_loss).isfinite():
            raise CSDError("The loss is no longer finite (NaN or infinity). Earlier checkpoints are intact.")
        self.unchecked_loss = 0.0


def hosted(model_type: str) -> type[HostModel]:
    """Return the registered model's class, or a subclass of it that adds `HostModel` if it lacks that."""
    model = MODEL_REGISTRY.get(model_type)
    if issubclass(model, HostModel):
        return model
    return type(model.__name__, (model, HostModel), {})
