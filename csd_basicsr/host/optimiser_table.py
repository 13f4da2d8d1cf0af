"""The optimisers that `optim_g:type` can name."""

from collections.abc import Callable, Container
from types import ModuleType

import pytorch_optimizer
import torch

from csd_basicsr.host.soap import SOAP

# Those of pytorch-optimizer that step on gradients alone and resume exactly. The others want a closure, second
# derivatives, a whole module, contiguous weights or a switch before each validation, or keep a state that cannot be
# loaded safely.
FROM_LIBRARY = """
    A2Grad ADOPT APOLLO AccSGD AdEMAMix AdaBelief AdaBound AdaDelta AdaFactor AdaGC AdaMax AdaMod AdaNorm AdaPNM
    AdaSmooth AdaTAM Adai Adalite AdamC AdamG AdamS AdamWSN Adan AggMo Aida Alice Amos Ano ApolloDQN AvaGrad BCOS CAME
    Conda DASH DAdaptAdaGrad DAdaptAdam DAdaptAdan DAdaptLion DiffGrad DualAdam EXAdam EmoFact EmoLynx
    EmoNavi FAdam FOCUS FTRL Fira FlashAdamW Fromage GaLore Grams Gravity GrokFastAdamW KLSOAP Kate Kron LARS LaProp
    Lamb Lion LoRARite MADGRAD MARS MSVAG NovoGrad PAdam PID PNM Prodigy QHAdam QHM RACS ROSE Ranger SGDSaI SGDW SM3
    SOAP SPAM SRMM SaRA Shampoo SignSGD SimplifiedAdEMAMix StableAdamW StableSPAM TAM Tiger VSGD Yogi
"""
FROM_TORCH = set(torch.optim.__all__) - {"Optimizer", "LBFGS", "SparseAdam"}


def _classes_in(module: ModuleType, names: Container[str]) -> dict[str, type[torch.optim.Optimizer]]:
    return {name: value for name, value in vars(module).items() if name in names and isinstance(value, type)}


OPTIMIZERS: dict[str, Callable[..., torch.optim.Optimizer]] = {
    **_classes_in(pytorch_optimizer, FROM_LIBRARY.split()),
    **_classes_in(torch.optim, FROM_TORCH),
    "SOAP": SOAP,  # our faster form of the library's
}
