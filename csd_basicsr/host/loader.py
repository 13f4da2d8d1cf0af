"""Training batches that depend only on the seed and the iteration.

BasicSR's workers replay the same crops every epoch, its shuffle ignores the seed, a resumed run starts its epoch
again, and its count of epochs can end a run early.
"""

import math
import random
import signal
from bisect import bisect_right
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset

from csd_basicsr.host.stock_data import repair_stock_datasets


def seed_generators(*entropy: int) -> int:
    """Seed the global CPU generators from several numbers, and return the seed that they gave."""
    seed = int(np.random.SeedSequence(entropy).generate_state(1)[0])
    random.seed(seed)
    np.random.seed(seed)
    torch.default_generator.manual_seed(seed)
    return seed


class Draw(NamedTuple):
    epoch: int
    slot: int
    gt_size: int | None


class SeededDataset(Dataset[Any]):
    """Seeds each sample on its own, so that it is the same whichever worker makes it."""

    def __init__(self, dataset: Any, seed: int) -> None:
        self.dataset, self.seed = dataset, seed

    def __getitem__(self, draw: Draw) -> Any:
        seed_generators(self.seed, 0, draw.epoch, draw.slot)
        if draw.gt_size:
            self.dataset.opt["gt_size"] = draw.gt_size  # BasicSR's data sets look it up for every sample
        return self.dataset[draw.slot % len(self.dataset)]


class Phase(NamedTuple):
    """Crops and batches that hold once `after` iterations are done."""

    after: int
    batch: int
    gt_size: int | None = None  # None leaves the data set alone


class Epoch(NamedTuple):
    iterations: range  # counted from 0
    slots: int  # samples to shuffle: each image once or more
    phase: Phase


class IterationSampler:
    """Draws one rank's batches for those `iterations` (counted from 0) that fall in the current epoch."""

    def __init__(
        self, images: int, enlarge: float, phases: list[Phase], rank: int, ranks: int, seed: int, iterations: range
    ) -> None:
        self.rank, self.ranks, self.seed, self.iterations = rank, ranks, seed, iterations
        self.epochs: list[Epoch] = []
        for phase, end in zip(phases, [*(phase.after for phase in phases[1:]), iterations.stop], strict=True):
            step, end = phase.batch * ranks, min(end, iterations.stop)
            slots = max(math.ceil(images * enlarge), images * math.ceil(step / images))  # one batch at least
            bounds = [*range(phase.after, end, slots // step), end]
            self.epochs += [Epoch(range(*pair), slots, phase) for pair in pairwise(bounds)]
        self.epoch = self.epoch_of(iterations.start)

    def epoch_of(self, iteration: int) -> int:
        return bisect_right(self.epochs, iteration, key=lambda epoch: epoch.iterations.start) - 1

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __iter__(self) -> Iterator[list[Draw]]:
        number, (iterations, slots, phase) = self.epoch, self.epochs[self.epoch]
        order = np.random.default_rng([self.seed, number]).permutation(slots)
        shape = len(iterations), phase.batch, self.ranks
        batches = order[: math.prod(shape)].reshape(shape)[len(iterations) - len(self) :, :, self.rank]
        return ([Draw(number, slot, phase.gt_size) for slot in batch] for batch in batches.tolist())

    def __len__(self) -> int:
        planned = self.epochs[self.epoch].iterations
        return len(range(max(planned.start, self.iterations.start), planned.stop))


def phases_of(dataset_opt: dict[str, Any], gpus: int = 1) -> list[Phase]:
    """Each entry of `progressive` keeps whatever it does not change."""
    phases = []
    for change in ({"after": 0}, *dataset_opt.get("progressive", ())):
        dataset_opt = dataset_opt | change
        gt_size = dataset_opt.get("gt_size") if "progressive" in dataset_opt else None
        phases.append(Phase(change["after"], dataset_opt["batch_size_per_gpu"] * gpus, gt_size))
    return phases


def build_train_loader(dataset: Any, opt: dict[str, Any], done: int) -> tuple[DataLoader[Any], IterationSampler]:
    """The loader for the iterations that remain after the first `done`."""
    dataset_opt, seed = opt["datasets"]["train"], opt["manual_seed"]
    gpus = 1 if opt["dist"] else max(opt["num_gpu"], 1)
    sampler = IterationSampler(
        images=len(dataset),
        enlarge=dataset_opt.get("dataset_enlarge_ratio", 1),
        phases=phases_of(dataset_opt, gpus),
        rank=opt["rank"],
        ranks=opt["world_size"],
        seed=seed,
        iterations=range(done, opt["train"]["total_iter"]),
    )
    loader = DataLoader(
        SeededDataset(dataset, seed),
        batch_sampler=sampler,  # type: ignore[arg-type]
        num_workers=dataset_opt["num_worker_per_gpu"] * gpus,
        worker_init_fn=_start_worker,
        pin_memory=dataset_opt["pin_memory"],
        persistent_workers=dataset_opt["persistent_workers"],
    )
    return loader, sampler


def _start_worker(_worker_id: int) -> None:
    # A terminal or a cluster signals every process, but the main one needs its batch to finish the iteration.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    repair_stock_datasets()  # a worker that was spawned, not forked, starts without the patches


def stop_workers(loader: DataLoader[Any]) -> None:
    """Workers ignore the SIGTERM with which Python would end them at exit."""
    if loader.num_workers and loader._iterator:
        loader._iterator._shutdown_workers()  # type: ignore[attr-defined]
