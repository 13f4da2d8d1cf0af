"""How much arithmetic the machine can do, and how much a network needs."""

import timeit

import csd_basicsr
from benchmark.inference import Size


def describe() -> tuple[str, float]:
    """In words, and the operations a second of a large matrix product in the type that the fast path uses."""
    import torch

    from csd_basicsr.tuning.precision import mixed_dtype

    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    dtype, side = mixed_dtype(torch.nn.Identity(), device) or torch.float32, 8192 if device.type == "cuda" else 1536
    matrix = torch.rand(side, side, device=device, dtype=dtype)
    peak = 2 * side**3 / min(timeit.repeat(lambda: (matrix @ matrix)[0, 0].item(), number=1, repeat=30))
    name = torch.cuda.get_device_name() if device.type == "cuda" else f"{torch.get_num_threads()} CPU threads"
    return f"{name}, PyTorch {torch.__version__}: matrix products peak at {peak / 1e9:.0f} GFLOP/s in {dtype}.", peak


def operations(model: str, size: Size) -> int:
    """Counted on a small picture, and scaled."""
    import torch
    from torch.utils.flop_counter import FlopCounterMode

    with FlopCounterMode(display=False) as counter:
        csd_basicsr.load_network(model)(torch.zeros(1, 3, 400, 608))
    return counter.get_total_flops() * size[0] * size[1] // (400 * 608)
