import random
from collections import Counter
from pathlib import Path

import pytest
from support import read_scores, scene, write_image

from csd_basicsr.errors import CSDError
from csd_basicsr.storage.affixes import partners
from csd_basicsr.storage.images import FileImage
from csd_basicsr.storage.pairs import match

WORDS = ["cat", "dog", "street", "night", "park", "room", "tree", "car", "lamp", "yard", "shop", "pier"]
NAMES = {
    "numbers": lambda number: str(number),
    "padded": lambda number: f"{number:03}",
    "camera": lambda number: f"img_{number}",
    "grid": lambda number: f"{number // 3}_{number % 3}",
    "words": lambda number: WORDS[number % len(WORDS)],
    "nested": lambda number: "a" + "_1" * number,
    "folders": lambda number: f"set{number % 2}/{number // 2}",
}
DECORATIONS = ["{index}", "{index:03}", "{place}", "x4", "x2", "1", "2", "out", "enhanced", "fake_B", "{score}", "v1.0"]


def named(names):
    return [FileImage(name, name, Path(name)) for name in names]


def invented(rng):
    """Return a set's names, and the name that some method gave to the result for each."""
    first = rng.choice([0, 0, 1, 4])
    names = sorted(map(rng.choice(list(NAMES.values())), range(first, first + rng.randint(1, 12))))
    order = rng.sample(names, len(names)) if rng.random() < 0.5 else names
    before, after = (rng.sample(DECORATIONS, rng.randint(0, 2)) for _ in range(2))
    template = rng.choice("_- ").join([*before, "{name}", *after])
    results = {}
    counts = Counter()
    for name in order:
        folder, slash, file = name.rpartition("/")
        index = counts[folder]
        counts[folder] += 1
        score = round(rng.uniform(0, 12), rng.choice([None, 1]))
        results[folder + slash + template.format(name=file, index=index, place=index + 1, score=score)] = name
    return names, results


def as_score_pairs(results, names):
    return [image.name for image in partners(named(results), named(names), "reference")]


def as_data_sets_pair(results, names):
    pairs, unmatched = match(named(results), named(names))
    if unmatched:
        raise CSDError("no partner")
    found = {pair.low.name: pair.high.name for pair in pairs}
    return [found[name] for name in results]


@pytest.mark.parametrize(("pairing", "least_paired"), [(as_score_pairs, 500), (as_data_sets_pair, 150)])
def test_an_invented_naming_scheme_is_paired_rightly_or_refused(pairing, least_paired):
    outcomes = Counter()
    for seed in range(800):
        names, results = invented(random.Random(seed))
        if len(results) < len(names) or set(results) == set(names):
            continue  # one result overwrote another, or the names give no hint that they were changed
        try:
            found = pairing(list(results), names)
        except CSDError:
            outcomes["refused"] += 1
        else:
            assert found == list(results.values()), (seed, results)
            outcomes["paired"] += 1
    assert outcomes["paired"] >= least_paired and outcomes["refused"]


@pytest.mark.parametrize(
    ("result", "reference"),
    [
        ("{0}", "{0}"),
        ("low{0:05}", "normal{0:05}"),
        ("{0:05}_00_0.1s", "{0:05}_00_10s"),
        ("{0}_x4", "{0}"),
        ("enhanced_{0}", "{0}"),
        ("room{1}/enhanced_{0}", "room{1}/{0}"),
        ("a{0:04}-DSC_{1}_SwinIR", "a{0:04}-DSC_{1}"),
        ("{1}_photo{0}", "photo{0}"),
        ("{1}_{0}", "{0}"),  # the index starts at 0, which is no reference's name
    ],
)
@pytest.mark.parametrize("count", [2, 30])
def test_ordinary_schemes_pair(result, reference, count):
    numbers = [(number, index) for index, number in enumerate(sorted(range(1, count + 1), key=str))]
    results, names = ([template.format(*each) for each in numbers] for template in (result, reference))
    assert as_score_pairs(results, sorted(names)) == names


def test_a_lone_result_is_not_named_after_its_scale():
    assert as_score_pairs(["22_x4"], ["22"]) == ["22"]
    assert as_score_pairs(["22_x4", "4_x4"], ["22", "4"]) == ["22", "4"]
    with pytest.raises(CSDError, match="one to one"):
        as_score_pairs(["22_x4"], ["4"])
    with pytest.raises(CSDError, match="22_x4 goes with 22, or with 4"):
        as_score_pairs(["22_x4"], ["4", "22"])


def test_an_index_before_the_name_is_refused_with_both_readings_by_every_command(basicsr):
    for index, name in enumerate(sorted(map(str, range(12)))):
        write_image(f"high/{name}.png", scene(int(name)))
        write_image(f"theirs/{index}_{name}.png", scene(int(name)) - 1)
    roots = "datasets:train:dataroot_lq=theirs", "datasets:train:dataroot_gt=high", "val=none"
    stock = (
        "datasets:train:type=PairedImageDataset",
        "datasets:train:darken=none",
        "datasets:train:io_backend:type=disk",
    )
    for refusal in (
        basicsr("score", "theirs", "--reference", "high", status=1),
        basicsr("prepare", "paired", "theirs", "high", status=1),
        basicsr.train(*roots, status=1),
        basicsr.train(*roots, *stock, status=1),
    ):
        assert "theirs/2_10.png goes with high/2.png, or with high/10.png" in refusal.err


def test_an_index_that_fits_no_reference_is_cut_off(basicsr):
    for index, name in enumerate(WORDS[:3]):
        write_image(f"high/{name}.png", scene(index))
        write_image(f"theirs/{index}_{name}.png", scene(index) - 1)
    basicsr("score", "theirs", "--reference", "high")
    [table] = Path("results").glob("*/scores/*.csv")
    assert [row["psnr"] for row in read_scores(table).values()] == pytest.approx([48.13] * 3, abs=0.01)


def test_score_lists_the_files_that_it_leaves_out(basicsr):
    for folder in ("theirs", "high"):
        write_image(f"{folder}/a.png", scene(len(folder)))
    Path("theirs/b.jxl").write_bytes(b"\xff\x0a")
    Path("high/b.exr").write_bytes(b"v/1")
    told = basicsr("score", "theirs", "--reference", "high")
    assert "b.jxl" in told.out + told.err and "b.exr" in told.out + told.err
