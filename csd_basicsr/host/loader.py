"""Training batches that depend only on the seed and the iteration.

BasicSR's workers replay the same crops every epoch, its shuffle ignores the seed, a resumed run starts its epoch
again, and its count of epochs can end a run early.
"""

import random
import signal
import sys
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset

from csd_basicsr.errors import CSDError
from csd_basicsr.host.sampler import Draw, IterationSampler, phases_of
from csd_basicsr.host.stock_data import repair_stock_datasets
from csd_basicsr.host.temporary import temporary_items

LONGEST_EPOCH = 10**8  # in samples, since an epoch's order is held in memory

# One of these goes into each seed, so that a sample and a training step never get the same one.
SAMPLE_STREAM = 0
STEP_STREAM = 1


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
        self.dataset = dataset
        self.seed = seed
        self.first_size = first_size  # the `gt_size` that the data set was built with

    def __getitem__(self, draw: Draw) -> dict[str, Any]:
        seed_generators(self.seed, SAMPLE_STREAM, draw.epoch, draw.slot)
        index = draw.slot % len(self.dataset)
        if draw.gt_size == self.first_size:
            return self.dataset[index]
        # BasicSR's data sets look the size up in their options for every sample.
        with temporary_items(getattr(self.dataset, "opt", {}), gt_size=draw.gt_size):
            return self.dataset[index]

    def check_size(self, gt_size: int | None) -> None:
        """Refuse a later crop size that the data set does not follow. Otherwise that shows only hours into the run."""
        with torch.random.fork_rng(devices=[]):  # the networks' weights are still to be drawn
            sample = self[Draw(epoch=0, slot=0, gt_size=gt_size)]
        reference = sample.get("gt")
        if reference is None or reference.shape[-1] != gt_size:
            name = type(self.dataset).__name__
            raise CSDError(f"datasets:train:progressive asks for a gt_size of {gt_size}, which {name} does not follow.")


def build_train_loader(dataset: Any, opt: dict[str, Any], done: int) -> tuple[DataLoader[Any], IterationSampler]:
    """Build the loader, and its sampler, for the iterations that remain after the first `done`."""
    dataset_opt = opt["datasets"]["train"]
    seed = opt["manual_seed"]
    gpus = 1 if opt["dist"] else max(opt["num_gpu"], 1)  # those that this process feeds
    phases = phases_of(dataset_opt, gpus)

    seeded = SeededDataset(dataset, seed, first_size=dataset_opt.get("gt_size"))
    later_sizes = {phase.gt_size for phase in phases} - {seeded.first_size}
    for gt_size in later_sizes:
        seeded.check_size(gt_size)

    enlarge_ratio = dataset_opt.get("dataset_enlarge_ratio", 1)
    if len(dataset) * enlarge_ratio > LONGEST_EPOCH:
        raise CSDError(f"datasets:train:dataset_enlarge_ratio makes an epoch of over {LONGEST_EPOCH:,} samples.")
    sampler = IterationSampler(
        images=len(dataset),
        enlarge_ratio=enlarge_ratio,
        phases=phases,
        rank=opt["rank"],
        world_size=opt["world_size"],
        seed=seed,
        iterations=range(done, opt["train"]["total_iter"]),
    )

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
    """End the loader's workers, since they ignore the SIGTERM with which Python would end them at exit."""
    if loader.num_workers and loader._iterator:
        loader._iterator._shutdown_workers()  # type: ignore[attr-defined]
