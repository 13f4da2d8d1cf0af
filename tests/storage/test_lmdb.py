import os
import shutil
from functools import partial
from pathlib import Path

import lmdb
import numpy as np
from support import write_pairs

from csd_basicsr.storage.images import list_images
from csd_basicsr.storage.lmdb_writer import SPARE_BYTES

PREPARE = "prepare", "paired", "low", "high", "--val", "0"
LOW = Path("datasets/lmdb/paired/train/low.lmdb")


def pixels(database):
    return np.array([image.pixels() for image in list_images(database)])


def test_hard_linked_copies_both_open_and_one_outlives_the_other(basicsr):
    write_pairs(".", 3)
    basicsr(*PREPARE)
    copy = shutil.copytree(LOW, Path("copy.lmdb"), copy_function=os.link)
    first = pixels(LOW)
    assert np.array_equal(pixels(copy), first)

    write_pairs(".", 3, seed=1)
    basicsr(*PREPARE, "--overwrite")
    assert np.array_equal(pixels(LOW), pixels(Path("low")))
    assert np.array_equal(pixels(copy), first)


def test_a_file_that_is_as_large_as_its_map_does_not_grow_by_the_spare_room_for_each_image(basicsr, monkeypatch):
    monkeypatch.setattr(lmdb, "open", partial(lmdb.open, writemap=True))  # which sizes the file as Windows does
    write_pairs(".", 6)
    basicsr(*PREPARE)
    assert SPARE_BYTES < (LOW / "data.mdb").stat().st_size < SPARE_BYTES + 2**20
