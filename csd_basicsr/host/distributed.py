"""Joining the processes of a run, with or without GPUs. BasicSR's own `init_dist` needs CUDA."""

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
DEFAULT_PORT = 29500  # as in PyTorch and BasicSR


@dataclass(frozen=True)
class Ranks:
    """This process's place among those of the run, and ways to share small values with the others."""

    rank: int = 0
    count: int = 1
    device: str = "cpu"  # where a tensor must be for the backend to send it

    @property
    def interval(self) -> int:
        """How many iterations pass between two exchanges. One over NCCL waits for the GPU, so those are rarer."""
        return 1 if self.device == "cpu" else 10

    def from_first[Value](self, value: Value) -> Value:
        """Return the value that rank 0 passed."""
        values = [value]
        if self.count > 1:
            dist.broadcast_object_list(values, src=0)
        return values[0]

    def maximum(self, value: int) -> int:
        """Return the largest value that any rank passed."""
        if self.count == 1:
            return value
        tensor = torch.tensor(value, device=self.device)
        dist.all_reduce(tensor, dist.ReduceOp.MAX)
        return int(tensor)

    def wait(self) -> None:
        """Wait until every rank has come here.

        This sends no tensor, since gloo's thread could still be freeing one as the group is destroyed. Both then hang.
        """
        if self.count > 1:
            device_ids = [torch.cuda.current_device()] if self.device == "cuda" else None
            dist.barrier(device_ids=device_ids)


@contextmanager
def launched(launcher: str, on_gpu: bool, dist_params: dict[str, Any]) -> Iterator[Ranks]:
    """Take this process's GPU, and join the other processes that the launcher started, until the block ends."""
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
        rank = int(os.environ["RANK"])
        count = int(os.environ["WORLD_SIZE"])
    except KeyError as variable:
        starter = "srun" if launcher == "slurm" else "torchrun"
        raise CSDError(f"--launcher {launcher} needs {variable} in the environment: start with {starter}.") from None
    if on_gpu:
        local_rank = int(os.environ.get("LOCAL_RANK", rank))
        _take_gpu(local_rank % torch.cuda.device_count())
        backend = dist_params.get("backend") or "nccl"
    else:
        backend = "gloo"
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
    """Translate Slurm's variables into those that `torch.distributed` reads."""
    rank = os.environ["SLURM_PROCID"]
    nodes = os.environ.get("SLURM_STEP_NODELIST") or os.environ["SLURM_NODELIST"]
    first_node = os.environ.get("MASTER_ADDR")
    if not first_node:
        hostnames = subprocess.check_output(["scontrol", "show", "hostname", nodes], text=True)
        first_node = hostnames.split()[0]
    return {
        "RANK": rank,
        "LOCAL_RANK": os.environ.get("SLURM_LOCALID", rank),
        "WORLD_SIZE": os.environ["SLURM_NTASKS"],
        "MASTER_ADDR": first_node,
        "MASTER_PORT": str(port or os.environ.get("MASTER_PORT", DEFAULT_PORT)),
    }
