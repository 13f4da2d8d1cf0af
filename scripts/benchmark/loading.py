"""The sides that only load training batches, on one core."""

import os
from collections import deque
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Any

import yaml

from benchmark.harness import Work
from benchmark.training import OPTIONS

PAIRS = 480  # in a round


def batches(option_file: str, changes: dict[str, Any]) -> Work:
    """Made in this process, with the allocator as a model of ours leaves it."""
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    from basicsr.data import build_dataset

    from csd_basicsr.host.loader import build_train_loader
    from csd_basicsr.tuning.allocator import keep_freed_memory

    keep_freed_memory()
    options = yaml.safe_load((OPTIONS / option_file).read_bytes()) | {"dist": False, "rank": 0, "world_size": 1}
    train = options["datasets"]["train"]
    train |= {"phase": "train", "scale": 1, "num_worker_per_gpu": 0, "pin_memory": False, "persistent_workers": False}
    train |= changes
    dataset = build_dataset(train)
    dataset.with_views = options["network_g"]["type"] == "FastCSDNet"  # as in `basicsr train`
    stream = chain.from_iterable(repeat(build_train_loader(dataset, options, 0)[0]))
    deque(islice(stream, len(dataset) // train["batch_size_per_gpu"] + 1), maxlen=0)  # an epoch warms it
    return lambda: sum(1 for _ in islice(stream, PAIRS // train["batch_size_per_gpu"]))


def roots(folder: Path, suffix: str = ".lmdb") -> dict[str, Any]:
    return {"dataroot_lq": str(folder / f"low{suffix}"), "dataroot_gt": str(folder / f"high{suffix}")}


def mixed(folder: Path) -> dict[str, Any]:
    """Equal shares of the three kinds that every version has."""
    lit = {"dataroot_gt": roots(folder)["dataroot_gt"]}
    return {"sources": [{"kind": "pairs"} | roots(folder), {"kind": "nights"} | lit, {"kind": "keep"} | lit]}


def link_copies(source: Path, folder: Path, copies: int) -> None:
    for side in ("low", "high"):
        (folder / side).mkdir(parents=True)
        for file in (source / side).iterdir():
            for number in range(copies):
                (folder / side / f"{number}-{file.name}").symlink_to(file)
