"""A user's plugin: classes that watch a run from the inside, or upset it on cue."""

import hashlib
import json
import os
import signal
import time
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import torch
from basicsr.losses.gan_loss import GANLoss
from basicsr.models.sr_model import SRModel
from basicsr.utils import get_root_logger
from basicsr.utils.registry import ARCH_REGISTRY, DATASET_REGISTRY, LOSS_REGISTRY, METRIC_REGISTRY, MODEL_REGISTRY
from torch import nn

from csd_basicsr.data.paired_dataset import CSDPairedDataset
from csd_basicsr.losses.gan_loss import CSDLeastSquaresGANLoss
from csd_basicsr.models.csdgan_model import CSDGANModel
from csd_basicsr.models.csdnet_model import CSDNetModel

if TYPE_CHECKING:
    from numbers import Integral

get_root_logger()  # in plain BasicSR this costs the run its log file


def digest(*tensors):
    return hashlib.sha256(b"".join(tensor.detach().cpu().numpy().tobytes() for tensor in tensors)).hexdigest()


class Watching:
    """Appends a line to <name>_<rank>.jsonl at every iteration, and acts on the cues in the environment."""

    def feed_data(self, data):
        self.names = data["lq_path"]
        super().feed_data(data)

    def optimize_parameters(self, current_iter):
        super().optimize_parameters(current_iter)
        step = {
            "iteration": current_iter,
            "names": self.names,
            "crops": [digest(crop) for crop in self.lq],
            "shape": list(self.lq.shape),
            "gradient_norm": nn.utils.get_total_norm([weight.grad for weight in self.net_g.parameters()]).item(),
            "rate": self.get_current_learning_rate()[0],
            "weights": digest(*(weight for each in self.optimizers for weight in each.param_groups[0]["params"])),
            "note": self.opt["train"].get("my_note"),
        }
        with Path(f"{self.opt['name']}_{self.opt['rank']}.jsonl").open("a") as file:
            print(json.dumps(step), file=file)
        cue, _, when = os.environ.get("CUE", "").partition("@")
        if when == f"{current_iter}/{self.opt['rank']}":
            if cue == "fail":
                raise RuntimeError("failing on cue")
            if cue == "kill-in-save":
                syncs = iter([False, True])  # after the checkpoint, in the middle of the state
                os.fsync = lambda file: next(syncs) and (os.ftruncate(file, 99) or os.killpg(0, signal.SIGKILL))
            else:
                os.killpg(0, signal.Signals[cue])
                time.sleep(float(os.environ.get("REST_OF_STEP", 0)))


@MODEL_REGISTRY.register()
class WatchedModel(Watching, CSDNetModel):
    pass


@MODEL_REGISTRY.register()
class WatchedStockModel(Watching, SRModel):
    pass


@MODEL_REGISTRY.register()
class WatchedGANModel(Watching, CSDGANModel):
    pass


@ARCH_REGISTRY.register()
class EighthsNet(nn.Sequential):
    """Gives a smaller picture, and no error, unless each side is a multiple of 8."""

    def __init__(self):
        super().__init__(nn.Conv2d(3, 4, 8, stride=8), nn.BatchNorm2d(4), nn.ConvTranspose2d(4, 3, 8, stride=8))


@ARCH_REGISTRY.register()
class DropoutNet(nn.Sequential):
    def __init__(self, width: Integral = 4):  # a name that only a type checker knows
        super().__init__(nn.Conv2d(3, width, 1), nn.BatchNorm2d(width), nn.Dropout(), nn.Conv2d(width, 3, 1))


@ARCH_REGISTRY.register()
class Enlarger(nn.Upsample):
    pass


@ARCH_REGISTRY.register()
class TwoResults(nn.Conv2d):
    def __init__(self):
        super().__init__(3, 3, 1)

    def forward(self, image):
        return super().forward(image), image


@ARCH_REGISTRY.register()
class OneLayer(nn.Conv2d):
    def __init__(self, takes=3, gives=3, flaw=None):
        super().__init__(takes, gives, 1)
        self.flaw = flaw

    def forward(self, image):
        if self.flaw == ("training" if self.training else "evaluation"):
            return image.view(7, 11, 13)
        if self.flaw == "cuda":
            return super().forward(image) + torch.zeros(1, device="cuda")
        if self.flaw == "whole pictures" and image.shape[2:] != (100, 200):
            raise ValueError("a size that it does not take")
        return super().forward(image)


@ARCH_REGISTRY.register()
class Restless(nn.Conv2d):
    """Every call, in either mode, changes its later results and draws a random number."""

    def __init__(self):
        super().__init__(3, 3, 1)
        self.calls = 0
        self.register_buffer("drift", torch.zeros(()))

    def forward(self, image):
        self.calls += 1
        self.drift += 0.01
        return super().forward(image) + self.calls / 100 + self.drift + torch.rand(()) / 10


@ARCH_REGISTRY.register()
class Gain(nn.Conv2d):
    """Has no bias, and starts by doubling its input."""

    def __init__(self):
        super().__init__(3, 3, 1, bias=False)
        self.weight.data = 2 * torch.eye(3).view(3, 3, 1, 1)


@ARCH_REGISTRY.register()
class FrameByFrame(Gain):
    def forward(self, clips):
        return super().forward(clips.flatten(0, 1)).unflatten(0, clips.shape[:2])


@LOSS_REGISTRY.register()
class FlawedLoss(nn.Module):
    def forward(self, pred, gt):
        return (pred - gt).view(7, 11, 13)


@LOSS_REGISTRY.register()
class OnceNaNLoss(nn.L1Loss):
    """NaN at one call only, and with finite gradients: the hardest case to notice."""

    calls = 0

    def forward(self, result, reference):
        self.calls += 1
        return super().forward(result, reference) + (torch.nan if self.calls == 3 else 0)


@LOSS_REGISTRY.register()
class InputLoss(nn.Module):
    """Notes the dark input that it was given."""

    seen: ClassVar = []

    def forward(self, pred, lq):
        self.seen.append(lq.detach().clone())
        return (pred.mean() - 4 * lq.mean()).abs()


@LOSS_REGISTRY.register()
class InputGANLoss(GANLoss):
    def forward(self, input, target_is_real, lq, is_disc=False):
        InputLoss.seen.append(lq.detach().clone())
        return super().forward(input, target_is_real, is_disc)


@LOSS_REGISTRY.register()
class InputLeastSquaresLoss(CSDLeastSquaresGANLoss):
    def forward(self, real, fake, is_disc, lq):
        InputLoss.seen.append(lq.detach().clone())
        return super().forward(real, fake, is_disc)


@LOSS_REGISTRY.register()
class UncertainLoss(nn.Module):
    """Learns its own weight from a random start, keeps a running mean, and has parts that are frozen in both ways."""

    def __init__(self, channels=3):
        super().__init__()
        self.log_scale = nn.Parameter(torch.rand(1, channels, 1, 1))
        self.register_buffer("usual_error", torch.ones(()))
        self.register_buffer("window", torch.ones(1).expand(3))
        self.frozen = nn.Conv2d(3, 3, 1).requires_grad_(False)
        self.evaluating = nn.Conv2d(3, 3, 1).eval()
        for parameter in (*self.frozen.parameters(), *self.evaluating.parameters()):
            nn.init.constant_(parameter, 0.3)

    def forward(self, pred, gt):
        error = self.evaluating(self.frozen(pred - gt)).float().abs()
        self.usual_error = torch.lerp(self.usual_error, error.mean().detach(), 0.5)
        return (error / self.usual_error / self.log_scale.exp() + self.log_scale).mean()


@LOSS_REGISTRY.register()
class SlopeLoss(nn.Module):
    """Its parameter's gradient is always 1."""

    def __init__(self):
        super().__init__()
        self.offset = nn.Parameter(torch.tensor(1.0))

    def forward(self, pred):
        return pred.mean() + self.offset


@METRIC_REGISTRY.register()
def scripted_score(img, value, **kwargs):
    return value


@DATASET_REGISTRY.register()
class FixedCrops(CSDPairedDataset):
    """Cuts to the size that it was built with."""

    def __init__(self, opt):
        super().__init__(opt)
        self.side = opt["gt_size"]

    def __getitem__(self, index):
        sample = super().__getitem__(index)
        return sample | {key: sample[key][:, : self.side, : self.side] for key in ("lq", "gt")}


class OwnMethods:
    """Replaces each method that the validation loop calls, without calling the one that it inherits."""

    tests = 0

    def feed_data(self, data):
        self.lq, self.gt = data["lq"], data["gt"]

    def test(self):
        self.tests += 1
        self.output = 2 * self.lq

    def get_current_visuals(self):
        return {"result": 2 * self.output, "gt": self.gt}


@MODEL_REGISTRY.register()
class OwnMethodsModel(OwnMethods, CSDNetModel):
    pass


@MODEL_REGISTRY.register()
class OwnMethodsStockModel(OwnMethods, SRModel):
    pass


@MODEL_REGISTRY.register()
class OwnLoopModel(SRModel):
    """Has a loop of its own, whose `test` takes an argument and returns a score."""

    def test(self, gain):
        return gain * len(self.lq)

    def nondist_validation(self, dataloader, current_iter, tb_logger, save_img):
        name = dataloader.dataset.opt["name"]
        total = 0
        for batch in dataloader:
            self.feed_data(batch)
            total += self.test(gain=7)
        self._initialize_best_metric_results(name)
        self._update_best_metric_result(name, "psnr", total / len(dataloader), current_iter)


@MODEL_REGISTRY.register()
class LikeRealESRGANModel(SRModel):
    """Leaves `is_train` on after its loop, as Real-ESRGAN's models do. Those need a GPU."""

    def nondist_validation(self, *arguments):
        self.is_train = False
        super().nondist_validation(*arguments)
        self.is_train = True


@LOSS_REGISTRY.register()
class PartsLoss(nn.Module):
    """Is zero only if it gets the illumination and the reflectance of which the result is the quotient."""

    def forward(self, illumination, pred, reflectance):
        return (reflectance / illumination - (2 * pred - 1)).abs().mean()


@LOSS_REGISTRY.register()
class ChannelCountLoss(nn.Module):
    def forward(self, illumination):
        return 0 * illumination.mean() + illumination.shape[1]
