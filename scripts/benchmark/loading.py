"""The sides that only load training batches, on one core."""

import os
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Any

from benchmark.harness import Work
from benchmark.training import read_option_file

PAIRS = 480  # in a round


def batches(option_file: str, changes: dict[str, Any]) -> Work:
    """Load `PAIRS` samples of an option file's training set, with `changes` to that set's options.

    The batches are made in this process, with the allocator set as a model of ours sets it.
    """
    last_core = max(os.sched_getaffinity(0))
    os.sched_setaffinity(0, [last_core])  # before the imports, whose libraries count the cores
    from basicsr.data import build_dataset

    from csd_basicsr.host.loader import build_train_loader
    from csd_basicsr.tuning.allocator import keep_freed_memory

    keep_freed_memory()
    options = read_option_file(option_file)
    options |= {"dist": False, "rank": 0, "world_size": 1}
    train = options["datasets"]["train"]
    train |= {"phase": "train", "scale": 1, "num_worker_per_gpu": 0, "pin_memory": False, "persistent_workers": False}
    train |= changes
    dataset = build_dataset(train)
    dataset.with_views = options["network_g"]["type"] == "FastCSDNet"  # as in `basicsr train`
    loader = build_train_loader(dataset, options, 0)[0]
    endless_batches = chain.from_iterable(repeat(loader))

    def load(count: int) -> None:
        for _ in islice(endless_batches, count):
            pass

    batch_size = train["batch_size_per_gpu"]
    load(len(dataset) // batch_size + 1)  # one epoch warms the caches
    return lambda: load(PAIRS // batch_size)


def roots(folder: Path, suffix: str = ".lmdb") -> dict[str, Any]:
    """Return the options that point a data set at `low` and `high` in this folder."""
    return {"dataroot_lq": str(folder / f"low{suffix}"), "dataroot_gt": str(folder / f"high{suffix}")}


def mixed_sources(folder: Path) -> dict[str, Any]:
    """Return the options of a mixed set that has equal shares of the three kinds that every version has."""
    both_sides = roots(folder)
    lit_side = {"dataroot_gt": both_sides["dataroot_gt"]}
    return {"sources": [{"kind": "pairs"} | both_sides, {"kind": "nights"} | lit_side, {"kind": "keep"} | lit_side]}


def link_copies(source: Path, folder: Path, copies: int) -> None:
    """Make a set of pairs `copies` times as large as the source, out of links to its files."""
    for side in ("low", "high"):
        (folder / side).mkdir(parents=True)
        for file in (source / side).iterdir():
            for number in range(copies):
                (folder / side / f"{number}-{file.name}").symlink_to(file)
