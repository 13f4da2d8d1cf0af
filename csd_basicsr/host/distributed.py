"""The processes of a run, on GPUs or not. BasicSR's `init_dist` needs CUDA."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist

from csd_basicsr.errors import CSDError
from csd_basicsr.tuning.devices import checked_device

LONGEST_WAIT = timedelta(hours=3)  # for rank 0 to check data or validate; a rank that dies is noticed at once


@dataclass(frozen=True)
class Ranks:
    """Small agreements between the ranks, over the transport that their gradients take."""

    rank: int = 0
    count: int = 1
    device: str = "cpu"  # whose tensors that transport carries

    @property
    def interval(self) -> int:
        """In iterations. An agreement over NCCL waits for the GPU, so the loop does not seek one at each."""
        return 1 if self.device == "cpu" else 10

    def from_first[Value](self, value: Value) -> Value:
        values = [value]
        if self.count > 1:
            dist.broadcast_object_list(values, src=0)
        return values[0]

    def maximum(self, value: int) -> int:
        if self.count == 1:
            return value
        tensor = torch.tensor(value, device=self.device)
        dist.all_reduce(tensor, dist.ReduceOp.MAX)
        return int(tensor)

    def wait(self) -> None:
        """With no tensor: gloo's thread could still be freeing one as the group is destroyed, and then both hang."""
        if self.count > 1:
            dist.barrier(device_ids=[torch.cuda.current_device()] if self.device == "cuda" else None)


@contextmanager
def launched(launcher: str, on_gpu: bool, dist_params: dict[str, Any]) -> Iterator[Ranks]:
    if launcher == "none":
        if int(os.environ.get("WORLD_SIZE", 1)) > 1:
            raise CSDError("Several processes were started, which would overwrite each other: add --launcher pytorch.")
        if on_gpu:
            _take_gpu(0)
        yield Ranks()
        return
    try:
        if launcher == "slurm":
            os.environ.update(_slurm_environment(dist_params.get("port")))
        rank, count = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    except KeyError as variable:
        starter = "srun" if launcher == "slurm" else "torchrun"
        raise CSDError(f"--launcher {launcher} needs {variable} in the environment: start with {starter}.") from None
    if on_gpu:
        _take_gpu(int(os.environ.get("LOCAL_RANK", rank)) % torch.cuda.device_count())
    backend = (dist_params.get("backend") or "nccl") if on_gpu else "gloo"
    dist.init_process_group(backend, timeout=LONGEST_WAIT)
    ranks = Ranks(rank, count, "cuda" if backend == "nccl" else "cpu")
    yield ranks
    ranks.wait()  # no rank reports success before rank 0 has saved and validated
    dist.destroy_process_group()


def _take_gpu(index: int) -> None:
    try:
        torch.cuda.set_device(checked_device(f"cuda:{index}"))
    except CSDError as error:
        raise CSDError(f"{error} To run on the CPU, add --force_yml num_gpu=0") from error


def _slurm_environment(port: int | None) -> dict[str, str]:
    rank, nodes = os.environ["SLURM_PROCID"], os.environ.get("SLURM_STEP_NODELIST") or os.environ["SLURM_NODELIST"]
    hostnames = "scontrol", "show", "hostname", nodes
    first_node = os.environ.get("MASTER_ADDR") or subprocess.check_output(hostnames, text=True).split()[0]
    return {
        "RANK": rank,
        "LOCAL_RANK": os.environ.get("SLURM_LOCALID", rank),
        "WORLD_SIZE": os.environ["SLURM_NTASKS"],
        "MASTER_ADDR": first_node,
        "MASTER_PORT": str(port or os.environ.get("MASTER_PORT", 29500)),
    }
