from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import scene, write_image

from csd_basicsr.storage.images import FileImage, lmdb_key
from csd_basicsr.storage.pairs import find_pairs, match


def named(names):
    return [FileImage(name, name, Path(name)) for name in names.split()]


def test_an_ambiguous_name_is_never_paired():
    lows, highs = ([FileImage(name, name, Path(name)) for name in names] for names in (["low1", "dark1"], ["high1"]))
    assert match(lows, highs) == ([], ["low1", "dark1", "high1"])


@given(st.text(min_size=1), st.text(min_size=1))
def test_lmdb_keys_suit_plain_basicsr_and_keep_names_apart(first, second):
    assert lmdb_key(first).isascii() and not set(". \n") & set(lmdb_key(first))
    assert (lmdb_key(first) == lmdb_key(second)) == (first == second)


@pytest.mark.parametrize(
    ("darks", "references", "partners"),
    [
        (
            "00001_00_0.1s 00001_01_0.04s 00002_00_0.1s",
            "00001_00_10s 00002_00_30s",
            "00001_00_10s 00001_00_10s 00002_00_30s",
        ),
        ("1_a 1_b 10_a 1_2-ev3", "1 10 1_2", "10 1_2 1 1"),
        ("low7_a low7_b", "normal7", "normal7 normal7"),
    ],
)
def test_several_exposures_share_a_reference(darks, references, partners):
    pairs, unmatched = match(named(darks), named(references))
    assert [pair.high.name for pair in pairs] == partners.split() and not unmatched


@pytest.mark.parametrize(
    ("darks", "references", "unmatched"),
    [("IMG_1", "IMG_2", "IMG_1 IMG_2"), ("1 1_copy", "1", "1_copy"), ("1_0.1s", "1_10s 1_30s", "1_0.1s 1_10s 1_30s")],
)
def test_a_likeness_is_not_taken_for_an_exposure(darks, references, unmatched):
    assert match(named(darks), named(references))[1] == unmatched.split()


def test_exposures_are_prepared_with_a_scene_on_one_side_only(basicsr):
    for number in range(4):
        write_image(f"long/0000{number}_00_10s.png", scene(number))
        for seconds in (0.04, 0.1):
            write_image(f"short/0000{number}_00_{seconds}s.png", (scene(number) * seconds).astype("u1"))
    basicsr("prepare", "paired", "short", "long", "--val", "2")
    pairs = find_pairs(*(Path(f"datasets/lmdb/paired/val/{side}.lmdb") for side in ("low", "high")))
    assert len(pairs) == 2 and all((pair.high.pixels() == scene(int(pairs[0].low.name[4]))).all() for pair in pairs)
