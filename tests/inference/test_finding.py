"""Our own results are not taken for inputs, and no original is passed over in silence."""

from pathlib import Path

import pytest
from support import night, write_image


@pytest.fixture(autouse=True)
def library(basicsr):
    write_image("P/a.png", night(0))
    write_image("P/2019/b.png", night(1))


def pictures(folder="P"):
    return {file.relative_to(folder).as_posix() for file in Path(folder).rglob("*.??g")}


def as_a_shell_would(pattern):
    return sorted(Path().glob(pattern))


@pytest.mark.parametrize("is_quoted", [True, False])
@pytest.mark.parametrize("pattern", ["P/**/*.png", "P/*/*.png", "P/*", "P/2*/../**/*.png", "P/[2b]*"])
def test_a_pattern_does_not_take_its_own_results(pattern, is_quoted, basicsr):
    basicsr("enhance", *([pattern] if is_quoted else as_a_shell_would(pattern)), "-o", "P/bright", "--compare")
    first = pictures()
    again = basicsr("enhance", *([pattern] if is_quoted else as_a_shell_would(pattern)), "-o", "P/bright", "--compare")
    assert pictures() == first and "Enhanced 0 files" in again.out and "that we wrote earlier" in again.out


def test_nor_those_in_an_earlier_output_folder(basicsr):
    for _ in range(2):
        basicsr("enhance", "**/*.png")
    assert pictures("enhanced-2") == {"a.png", "b.png"}


def test_nor_those_that_were_converted_beside_their_inputs(basicsr):
    for _ in range(2):
        basicsr("enhance", "P/2019", "-o", "P/2019", "--format", "jpg")
    assert pictures("P/2019") == {"b.png", "b.jpg"}


@pytest.mark.parametrize("given", ["P/bright", "P/bright/*.png", "P/bright/a.png"])
def test_results_that_are_asked_for_are_inputs(given, basicsr):
    basicsr("enhance", "P", "-o", "P/bright")
    basicsr("enhance", given, "-o", "again")
    assert "a.png" in pictures("again")


def test_an_original_in_an_earlier_output_folder_is_enhanced_or_named(basicsr):
    basicsr("enhance", "P", "-o", "P/bright")
    write_image("P/bright/new.png", night(2))
    write_image("P/bright/a.png", night(3))
    told = basicsr("enhance", "P", "-o", "out").out
    assert pictures("out") == {"a.png", "2019/b.png", "bright/new.png"}
    assert "Skipped 1 file that we wrote" in told and "changed since:\n  P/bright/a.png" in told
