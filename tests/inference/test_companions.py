"""All that belongs to a result changes with it, and nothing else does."""

import errno
import os
import shutil
import stat
from pathlib import Path
from unittest.mock import patch

import pytest
from clips import write_clip
from PIL import Image
from support import night, write_image

from csd_basicsr.storage import comparisons

OF_A = {"IMG.png", "IMG.png.compare.jpg", "IMG.xmp", "IMG.png.xmp"}


@pytest.fixture(autouse=True)
def two_folders(basicsr):
    for seed, folder in enumerate("ab"):
        write_image(f"{folder}/IMG.png", night(seed))
    for name in ("a/IMG.xmp", "a/IMG.png.xmp"):
        Path(name).write_text(name)


def contents(folder="out"):
    return {file.name: file.read_bytes() for file in Path(folder).iterdir() if not file.name.startswith(".")}


def forget_what_earlier_versions_did_not_note():
    for record in Path("out/.csd_records").iterdir():
        lines = record.read_text()
        for key in ("kind", "role", "has_sidecar"):
            lines = lines.replace(f'"{key}"', '"unknown"')
        record.write_text(lines)


@pytest.mark.parametrize("is_from_earlier_version", [False, True])
def test_another_photos_result_takes_its_companions_with_it(is_from_earlier_version, basicsr):
    basicsr("enhance", "a", "-o", "out", "--compare")
    assert contents().keys() == OF_A
    if is_from_earlier_version:
        forget_what_earlier_versions_did_not_note()
    basicsr("enhance", "b", "-o", "out", "--overwrite")
    assert contents().keys() == {"IMG.png"}


def test_a_fine_photo_that_is_left_out_leaves_nothing_of_another(basicsr):
    basicsr("enhance", "a", "-o", "out", "--compare")
    shutil.copy("a/IMG.xmp", "b")
    basicsr("enhance", "b", "-o", "out", "--overwrite", "--skip-fine", "--strength", "0")
    assert not contents()


def test_a_comparison_stays_only_while_it_shows_its_result(basicsr):
    basicsr("enhance", "a", "-o", "out", "--compare")
    basicsr("enhance", "a", "-o", "out", "--overwrite")
    assert contents().keys() == OF_A
    basicsr("enhance", "a", "-o", "out", "--overwrite", "--strength", "0.5")
    assert contents().keys() == OF_A - {"IMG.png.compare.jpg"}


def test_a_clips_companions_go_too(basicsr):
    for seed, folder in enumerate("ab"):
        write_clip(f"{folder}/IMG.mp4", [night(seed)] * 2)
    basicsr("enhance", "a", "-o", "out", "--compare")
    basicsr("enhance", "b", "-o", "out", "--overwrite")
    assert contents().keys() == {"IMG.png", "IMG.mp4"}


def test_companions_that_outlived_their_result_are_not_removed_unasked(basicsr):
    basicsr("enhance", "a", "-o", "out", "--compare")
    Path("out/IMG.png").unlink()
    before = contents()
    assert "--overwrite removes it" in basicsr("enhance", "b", "-o", "out", status=1).err
    assert contents() == before
    basicsr("enhance", "a", "-o", "out")
    assert contents().keys() == OF_A


@pytest.mark.parametrize("name", ["IMG.xmp", "IMG.png.compare.jpg", "IMG.png.XMP"])
def test_a_companion_that_is_someones_work_stays_with_its_photo(name, basicsr):
    basicsr("enhance", "a", "-o", "out", "--compare")
    Path("out", name).write_text("edited, or made by an editor")
    before = contents()
    assert f"{name} goes with another input" in basicsr("enhance", "b", "-o", "out", "--overwrite", status=1).err
    assert "Left 1 file" in basicsr("enhance", "a", "-o", "out").out
    assert contents() == before


def test_a_failed_result_leaves_the_earlier_one_with_its_own_companions(basicsr):
    basicsr("enhance", "a", "-o", "out", "--compare")
    before = contents()
    with patch("csd_basicsr.media.codecs.png.write", side_effect=OSError(errno.ENOSPC, "No space left on device")):
        basicsr("enhance", "b", "-o", "out", "--overwrite", "--compare", status=1)
    assert contents() == before


def test_an_edited_sidecar_is_copied_unless_its_copy_was_edited_too(basicsr):
    basicsr("enhance", "a", "-o", "out")
    Path("a/IMG.xmp").write_text("five stars")
    assert "Left 1 file" in basicsr("enhance", "a", "-o", "out").out
    assert contents()["IMG.xmp"] == b"five stars"

    Path("a/IMG.xmp").write_text("four stars")
    Path("out/IMG.xmp").write_text("one star")
    assert "never replaced" in basicsr("enhance", "a", "-o", "out", status=1).err
    assert contents()["IMG.xmp"] == b"one star"


def test_an_editors_own_sidecar_in_the_output_is_kept_and_the_inputs_is_named(basicsr):
    basicsr("enhance", "b", "-o", "out")
    for folder in ("b", "out"):
        Path(folder, "IMG.xmp").write_text(folder)
    assert "Not kept: the input's sidecar" in basicsr("enhance", "b", "-o", "out").out
    assert contents()["IMG.xmp"] == b"out"


@pytest.mark.parametrize("is_from_earlier_version", [False, True])
def test_a_photo_that_gains_a_sidecar_is_stored_as_the_sidecar_expects(is_from_earlier_version, basicsr):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(night(0, (40, 48))).save("turned.jpg", exif=exif)
    basicsr("enhance", "turned.jpg", "-o", "out")
    assert Image.open("out/turned.jpg").size == (40, 48)
    if is_from_earlier_version:
        forget_what_earlier_versions_did_not_note()
    Path("turned.xmp").write_text("a face")
    basicsr("enhance", "turned.jpg", "-o", "out")
    assert Image.open("out/turned.jpg").size == (48, 40) and contents()["turned.xmp"] == b"a face"
    assert "Left 1 file" in basicsr("enhance", "turned.jpg", "-o", "out").out


@pytest.mark.parametrize("has_sidecar", [False, True])
def test_a_sidecar_stays_with_its_photo_when_another_has_the_same_stem(has_sidecar, basicsr):
    basicsr("enhance", "a", "-o", "out")
    before = contents()
    write_image("c/IMG.bmp", night(2))
    if has_sidecar:
        Path("c/IMG.xmp").write_text("c")
    assert "goes with out/IMG.png" in basicsr("enhance", "c", "-o", "out", "--overwrite", status=1).err
    assert contents() == before


def test_a_photo_without_a_sidecar_does_not_get_its_namesakes(basicsr):
    Path("a/IMG.png.xmp").unlink()
    write_image("c/IMG.bmp", night(2))
    basicsr("enhance", "a/IMG.png", "c/IMG.bmp", "-o", "out")
    assert contents().keys() == {"IMG.png", "IMG.png.xmp", "IMG.bmp"}


def test_converting_beside_the_input_leaves_its_sidecars_alone(basicsr):
    before = contents("a")
    for _ in range(2):
        basicsr("enhance", "a/IMG.png", "-o", "a/IMG.jpg", "--overwrite")
    assert before.items() < contents("a").items()


def test_comparisons_are_told_from_results(basicsr):
    write_image("a/IMG.png.compare.jpg", night(3))
    write_image("a/to.compare.jpg", night(4))
    basicsr("enhance", "a", "-o", "out", "--compare")
    results = {file.name for file in Path("out").glob("*g") if not comparisons.is_comparison(file)}
    assert results == {"IMG.png", "IMG.png.compare.jpg", "to.compare.jpg"}
    assert comparisons.is_comparison(Path("copied without records/clip.mp4.compare.jpg"))


@pytest.mark.parametrize(("mode", "expected"), [(0o600, 0o600), (0o640, 0o640), (0o444, 0o644), (0o777, 0o644)])
def test_nothing_is_more_public_than_its_input_even_while_it_is_written(mode, expected, basicsr, monkeypatch):
    Path("a/IMG.png").chmod(mode)
    Path("out").mkdir()
    while_written = set()
    monkeypatch.setattr(os, "fsync", lambda descriptor: while_written.add(stat.S_IMODE(os.fstat(descriptor).st_mode)))
    umask = os.umask(0o022)
    try:
        for name in ("a/IMG.xmp", "a/IMG.png.xmp"):
            Path(name).chmod(0o644)
        basicsr("enhance", "a", "-o", "out", "--compare")
    finally:
        os.umask(umask)
    assert {stat.S_IMODE(Path("out", name).stat().st_mode) for name in OF_A} == while_written == {expected}
