"""How much arithmetic the machine can do, and how much a network needs."""

import timeit
from typing import NamedTuple

import csd_basicsr
from benchmark.inference import Size

COUNTED_SIZE = Size(608, 400)  # a network's operations are counted at this size, and scaled


class Machine(NamedTuple):
    """The device that the benchmark runs on."""

    description: str
    peak_flops: float  # operations a second


def measure_machine() -> Machine:
    """Time a large matrix product, on the device and in the type that the fast path uses."""
    import torch

    from csd_basicsr.tuning.precision import mixed_dtype

    has_gpu = torch.cuda.is_available()
    device = torch.device("cuda" if has_gpu else "cpu")
    dtype = mixed_dtype(torch.nn.Identity(), device) or torch.float32
    side = 8192 if has_gpu else 1536
    matrix = torch.rand(side, side, device=device, dtype=dtype)

    def multiply() -> None:
        (matrix @ matrix)[0, 0].item()  # reading a value waits for the GPU

    seconds = min(timeit.repeat(multiply, number=1, repeat=30))
    peak = 2 * side**3 / seconds
    name = torch.cuda.get_device_name() if has_gpu else f"{torch.get_num_threads()} CPU threads"
    description = f"{name}, PyTorch {torch.__version__}: matrix products peak at {peak / 1e9:.0f} GFLOP/s in {dtype}."
    return Machine(description, peak)


def count_operations(model: str, size: Size) -> int:
    """Return the floating-point operations that a model needs for a picture of this size."""
    import torch
    from torch.utils.flop_counter import FlopCounterMode

    with FlopCounterMode(display=False) as counter:
        network = csd_basicsr.load_network(model)
        network(torch.zeros(1, 3, COUNTED_SIZE.height, COUNTED_SIZE.width))
    return counter.get_total_flops() * size.pixels // COUNTED_SIZE.pixels
