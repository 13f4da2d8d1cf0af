"""Training batches that depend only on the seed and the iteration.

BasicSR's workers replay the same crops every epoch, its shuffle ignores the seed, a resumed run starts its epoch
again, and its count of epochs can end a run early.
"""

import math
import random
import signal
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from basicsr.data import build_dataloader
from torch.utils.data import DataLoader, Dataset

from csd_basicsr.host.stock_data import repair_stock_datasets


def seed_generators(*entropy: int) -> int:
    """Seed the global CPU generators from several numbers, and return the seed that they gave."""
    seed = int(np.random.SeedSequence(entropy).generate_state(1)[0])
    random.seed(seed)
    np.random.seed(seed)
    torch.default_generator.manual_seed(seed)
    return seed


class SeededDataset(Dataset[Any]):
    """Seeds each sample on its own, so that it is the same whichever worker makes it."""

    def __init__(self, dataset: Any, seed: int) -> None:
        self.dataset, self.seed = dataset, seed

    def __getitem__(self, draw: tuple[int, int]) -> Any:
        epoch, slot = draw
        seed_generators(self.seed, 0, epoch, slot)
        return self.dataset[slot % len(self.dataset)]


class IterationSampler:
    """Draws one rank's samples for those `iterations` (counted from 0) that fall in the current epoch."""

    def __init__(
        self, images: int, enlarge: float, batch: int, rank: int, ranks: int, seed: int, iterations: range
    ) -> None:
        self.rank, self.ranks, self.seed, self.iterations = rank, ranks, seed, iterations
        self.step = batch * ranks
        self.slots = max(math.ceil(images * enlarge), images * math.ceil(self.step / images))  # one batch at least
        self.iterations_per_epoch = self.slots // self.step
        self.epoch = self.epoch_of(iterations.start)

    def epoch_of(self, iteration: int) -> int:
        return iteration // self.iterations_per_epoch

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __iter__(self) -> Iterator[tuple[int, int]]:
        order = np.random.default_rng([self.seed, self.epoch]).permutation(self.slots)
        return iter([(self.epoch, int(slot)) for slot in order[self._positions()]])

    def __len__(self) -> int:
        return len(self._positions())

    def _positions(self) -> range:
        before = self.epoch * self.iterations_per_epoch
        first = max(self.iterations.start - before, 0)
        last = min(self.iterations.stop - before, self.iterations_per_epoch)
        return range(first * self.step + self.rank, last * self.step, self.ranks)


def build_train_loader(dataset: Any, opt: dict[str, Any], done: int) -> tuple[DataLoader[Any], IterationSampler]:
    """The loader for the iterations that remain after the first `done`."""
    dataset_opt, seed = opt["datasets"]["train"], opt["manual_seed"]
    sampler = IterationSampler(
        images=len(dataset),
        enlarge=dataset_opt.get("dataset_enlarge_ratio", 1),
        batch=dataset_opt["batch_size_per_gpu"] * (1 if opt["dist"] else max(opt["num_gpu"], 1)),
        rank=opt["rank"],
        ranks=opt["world_size"],
        seed=seed,
        iterations=range(done, opt["train"]["total_iter"]),
    )
    loader = build_dataloader(SeededDataset(dataset, seed), dataset_opt, opt["num_gpu"], opt["dist"], sampler)
    loader.worker_init_fn = _start_worker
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
