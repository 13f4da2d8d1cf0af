"""We replace only what we wrote, and nobody has changed."""

import shutil
from pathlib import Path

import pytest

from csd_basicsr import CSDError
from csd_basicsr.storage.ownership import Kind, check_folder_is_ours, foreign_files, record_folder

TABLE = Kind("table", is_earlier=lambda path: path.read_bytes() == b"an earlier version's")


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_file_is_replaced_until_someone_changes_it():
    path = Path("new/table.md")
    TABLE.write(path, b"first")
    TABLE.write(path, b"second")
    assert path.read_bytes() == b"second"

    path.write_bytes(b"an earlier version's")
    with pytest.raises(CSDError, match="changed since we wrote it"):
        TABLE.write(path, b"third")
    assert path.read_bytes() == b"an earlier version's"


def test_a_file_without_a_record_is_replaced_only_if_it_is_an_earlier_versions():
    Path("earlier").write_bytes(b"an earlier version's")
    TABLE.write(Path("earlier"), b"new")

    Path("theirs").write_bytes(b"notes")
    Path("folder").mkdir()
    Path("link").symlink_to("absent")
    Kind("report").write(Path("report"), b"ours, but no table")
    for name in ("theirs", "folder", "link", "report"):
        with pytest.raises(CSDError, match=f"{name} exists, and is never replaced: we have no record"):
            TABLE.write(Path(name), b"new")


def test_a_file_that_was_made_private_stays_so():
    TABLE.write(path := Path("table.md"), b"first")
    path.chmod(0o600)
    TABLE.write(path, b"second")
    assert path.stat().st_mode & 0o777 == 0o600


def write_files(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text("ours")


def test_a_folder_is_ours_but_for_what_was_added_or_changed():
    write_files("built/a/data", "built/b/data", "built/c/data", "built/a/lock")
    record_folder(Path("built"))
    folder = Path(shutil.copytree("built", "set"))
    check_folder_is_ours(folder)
    check_folder_is_ours(Path("absent"))

    write_files("set/notes.txt", "set/a/.hidden")
    Path("set/link").symlink_to("a")
    Path("set/a/data").write_text("mine")
    Path("set/a/lock").write_text("mine")
    Path("set/b/data").unlink()
    foreign = foreign_files(folder, is_earlier=bool, is_disposable=lambda file: file.name == "lock")
    assert [file.as_posix() for file in foreign] == ["set/a/.hidden", "set/a/data", "set/link", "set/notes.txt"]
    with pytest.raises(CSDError, match="data: it was changed since we wrote it"):
        check_folder_is_ours(folder)


def test_a_folder_without_a_record_is_ours_as_far_as_its_files_are_recognised():
    write_files("set/a/data", "set/notes.txt")
    assert list(foreign_files(Path("set"), is_earlier=lambda file: file.name == "data")) == [Path("set/notes.txt")]
