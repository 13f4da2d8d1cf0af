from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from csd_basicsr.storage.images import FileImage, lmdb_key
from csd_basicsr.storage.pairs import match


def test_an_ambiguous_name_is_never_paired():
    lows, highs = ([FileImage(name, name, Path(name)) for name in names] for names in (["low1", "dark1"], ["high1"]))
    assert match(lows, highs) == ([], ["low1", "dark1", "high1"])


@given(st.text(min_size=1), st.text(min_size=1))
def test_lmdb_keys_suit_plain_basicsr_and_keep_names_apart(first, second):
    assert lmdb_key(first).isascii() and not set(". \n") & set(lmdb_key(first))
    assert (lmdb_key(first) == lmdb_key(second)) == (first == second)
