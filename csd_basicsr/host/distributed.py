"""The processes of a run, on GPUs or not. BasicSR's `init_dist` needs CUDA, and makes loader workers spawn."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import torch
import torch.distributed as dist

from csd_basicsr.errors import CSDError

LONGEST_WAIT = timedelta(hours=3)  # for rank 0 to check data or validate; a rank that dies is noticed at once
Value = TypeVar("Value")


@dataclass(frozen=True)
class Ranks:
    """Small agreements between the ranks. They go over gloo, so that no GPU has to wait for them."""

    group: Any = None
    rank: int = 0
    count: int = 1

    def from_first(self, value: Value) -> Value:
        values = [value]
        if self.group:
            dist.broadcast_object_list(values, src=0, group=self.group)
        return values[0]

    def maximum(self, value: int) -> int:
        if not self.group:
            return value
        tensor = torch.tensor(value)
        dist.all_reduce(tensor, dist.ReduceOp.MAX, group=self.group)
        return int(tensor)

    def wait(self) -> None:
        self.maximum(0)


@contextmanager
def launched(launcher: str, on_gpu: bool, dist_params: dict[str, Any]) -> Iterator[Ranks]:
    if launcher == "none":
        if int(os.environ.get("WORLD_SIZE", 1)) > 1:
            raise CSDError("Several processes were started, which would overwrite each other: add --launcher pytorch.")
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
        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", rank)) % torch.cuda.device_count())
    dist.init_process_group((dist_params.get("backend") or "nccl") if on_gpu else "gloo", timeout=LONGEST_WAIT)
    ranks = Ranks(dist.new_group(backend="gloo", timeout=LONGEST_WAIT), rank, count)
    yield ranks
    ranks.wait()  # no rank reports success before rank 0 has saved and validated
    dist.destroy_process_group()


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
