"""The paper's schedule, for any model."""

from torch.optim import Optimizer
from torch.optim.lr_scheduler import LambdaLR

from csd_basicsr.host.optimisation import SCHEDULERS
from csd_basicsr.host.options.values import Share


def linear_decay(optimizer: Optimizer, total_iter: int, decay_from: Share = 0.5) -> LambdaLR:
    """Keep the rate constant for the share `decay_from` of the run, and then lower it in a straight line to zero."""
    decaying_iterations = total_iter * (1 - decay_from)
    return LambdaLR(optimizer, lambda done: min(1, (total_iter - done) / decaying_iterations))


SCHEDULERS["CSDLinearDecayLR"] = linear_decay
