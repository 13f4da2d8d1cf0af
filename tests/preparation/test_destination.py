"""What `prepare` may replace, and where it may write."""

import errno
import shutil
from pathlib import Path

import lmdb
import pytest
from support import FIXTURES, write_pairs

from csd_basicsr.storage import lmdb_writer

PREPARE = "prepare", "paired", "low", "high"
SET = Path("datasets/lmdb/paired")


@pytest.fixture(params=["new", "format_1.zip", "release_0_9.zip"])
def prepared_set(request, basicsr):
    if request.param != "new":
        shutil.unpack_archive(FIXTURES / request.param)
    write_pairs(".", 4)
    if request.param == "new":
        basicsr(*PREPARE)


@pytest.mark.parametrize("name", ["notes.txt", "train/low.lmdb/.notes", "test/low.lmdb/data.mdb"])
def test_a_users_file_in_a_set_is_never_removed(name, prepared_set, basicsr):
    file = SET / name
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("mine")
    assert name in basicsr(*PREPARE, "--overwrite", status=1).err
    assert file.read_text() == "mine"
    file.unlink()
    basicsr(*PREPARE, "--overwrite")


def test_a_changed_file_stays_but_a_copied_and_opened_set_is_replaced(basicsr):
    write_pairs(".", 4)
    basicsr(*PREPARE)
    shutil.copytree("datasets/lmdb", "copy")
    lmdb.open("copy/paired/train/low.lmdb", readonly=True).close()  # which writes lock.mdb
    basicsr(*PREPARE, "--overwrite", "-o", "copy")
    with (SET / "train/low.lmdb/meta_info.txt").open("a") as file:
        file.write("extra.png (1,1,3) 1\n")
    assert "meta_info.txt: it was changed" in basicsr(*PREPARE, "--overwrite", status=1).err


def test_a_file_that_arrives_during_the_work_stays(basicsr, monkeypatch):
    write_pairs(".", 4)
    basicsr(*PREPARE)
    write_json = lmdb_writer.write_json

    def write_beside_the_user(*arguments):
        (SET / "notes.txt").write_text("mine")
        write_json(*arguments)

    monkeypatch.setattr(lmdb_writer, "write_json", write_beside_the_user)
    basicsr(*PREPARE, "--overwrite", status=1)
    assert (SET / "notes.txt").exists()


@pytest.mark.parametrize("name", ["../../x", "{}/x", "."])
def test_a_name_cannot_lead_out_of_the_output_folder(name, basicsr, tmp_path):
    write_pairs(".", 2)
    assert "--name names a folder" in basicsr(*PREPARE, "--name", name.format(tmp_path), status=1).err
    assert sorted(path.name for path in Path().iterdir()) == ["high", "low"]


def test_a_full_disk_gets_a_message(basicsr, monkeypatch):
    """A test cannot fill a disk. The bus error came from lock.mdb, which LMDB writes through a memory map."""
    write_pairs(".", 2)
    basicsr(*PREPARE)
    assert not list(SET.rglob("lock.mdb"))

    def fail(*_arguments, **_keywords):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(lmdb, "open", fail)
    assert f"Cannot write {SET}: No space left" in basicsr(*PREPARE, "--overwrite", status=1).err
