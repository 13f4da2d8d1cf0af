"""Training batches that depend only on the seed and the iteration.

BasicSR's workers replay the same crops every epoch, its shuffle ignores the seed, a resumed run starts its epoch
again, and its count of epochs can end a run early.
"""

import random
import signal
import sys
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset

from csd_basicsr.errors import CSDError
from csd_basicsr.host.sampler import Draw, IterationSampler, phases_of
from csd_basicsr.host.stock_data import repair_stock_datasets

LONGEST_EPOCH = 10**8  # its order is held in memory


def seed_generators(*entropy: int) -> int:
    """Seed the global CPU generators from several numbers, and return the seed that they gave."""
    seed = int(np.random.SeedSequence(entropy).generate_state(1)[0])
    random.seed(seed)
    np.random.seed(seed)
    torch.default_generator.manual_seed(seed)
    return seed


class SeededDataset(Dataset[Any]):
    """Seeds each sample on its own, so that it is the same whichever worker makes it."""

    def __init__(self, dataset: Any, seed: int, first_size: int | None) -> None:
        self.dataset, self.seed, self.first_size = dataset, seed, first_size

    def __getitem__(self, draw: Draw) -> Any:
        seed_generators(self.seed, 0, draw.epoch, draw.slot)
        if draw.gt_size == self.first_size:
            return self.dataset[draw.slot % len(self.dataset)]
        # BasicSR's data sets look the size up for every sample.
        with patch.dict(getattr(self.dataset, "opt", {}), gt_size=draw.gt_size):
            return self.dataset[draw.slot % len(self.dataset)]

    def check_size(self, gt_size: int | None) -> None:
        """Try a later size now, and not hours into the run."""
        with torch.random.fork_rng(devices=[]):  # the networks' weights are still to be drawn
            reference = self[Draw(0, 0, gt_size)].get("gt")
        if reference is None or reference.shape[-1] != gt_size:
            name = type(self.dataset).__name__
            raise CSDError(f"datasets:train:progressive asks for a gt_size of {gt_size}, which {name} does not follow.")


def build_train_loader(dataset: Any, opt: dict[str, Any], done: int) -> tuple[DataLoader[Any], IterationSampler]:
    """The loader for the iterations that remain after the first `done`."""
    dataset_opt, seed = opt["datasets"]["train"], opt["manual_seed"]
    gpus = 1 if opt["dist"] else max(opt["num_gpu"], 1)
    phases, seeded = phases_of(dataset_opt, gpus), SeededDataset(dataset, seed, dataset_opt.get("gt_size"))
    for gt_size in {phase.gt_size for phase in phases} - {seeded.first_size}:
        seeded.check_size(gt_size)
    enlarge, left = dataset_opt.get("dataset_enlarge_ratio", 1), range(done, opt["train"]["total_iter"])
    if len(dataset) * enlarge > LONGEST_EPOCH:
        raise CSDError(f"datasets:train:dataset_enlarge_ratio makes an epoch of over {LONGEST_EPOCH:,} samples.")
    sampler = IterationSampler(len(dataset), enlarge, phases, opt["rank"], opt["world_size"], seed, left)
    workers = dataset_opt["num_worker_per_gpu"] * gpus
    loader = DataLoader(
        seeded,
        batch_sampler=sampler,
        num_workers=workers,
        multiprocessing_context=_start_method() if workers else None,
        worker_init_fn=_start_worker,
        pin_memory=dataset_opt["pin_memory"],
        persistent_workers=dataset_opt["persistent_workers"],
    )
    return loader, sampler


def _start_method() -> str:
    """Fork wherever that is safe, since a forked worker has nothing to import.

    Python's default, forkserver, will not do: a SIGTERM to the whole job ends the server, and the loader with it.
    """
    return "fork" if sys.platform == "linux" and not _is_under_nccl() else "spawn"  # NCCL does not survive a fork


def _is_under_nccl() -> bool:
    return torch.distributed.is_initialized() and torch.distributed.get_backend() == "nccl"


def _start_worker(_worker_id: int) -> None:
    # A terminal or a cluster signals every process, but the main one needs its batch to finish the iteration.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    repair_stock_datasets()  # a worker that was spawned, not forked, starts without the patches


def stop_workers(loader: DataLoader[Any]) -> None:
    """Workers ignore the SIGTERM with which Python would end them at exit."""
    if loader.num_workers and loader._iterator:
        loader._iterator._shutdown_workers()  # type: ignore[attr-defined]
