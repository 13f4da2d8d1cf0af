from pathlib import Path

import cv2
import numpy as np
import pytest
from support import scene, write_brackets, write_image

from csd_basicsr.storage.pairs import find_pairs


def prepared(split):
    return find_pairs(*(Path(f"datasets/lmdb/brackets/{split}/{side}.lmdb") for side in ("low", "high")))


def test_each_dark_frame_gets_its_scenes_fusion_and_scenes_stay_whole(basicsr):
    write_brackets("scenes", 6)
    Path("scenes/notes.txt").write_text("tripod")
    assert "notes.txt" in basicsr("prepare", "brackets", "scenes").out
    train, val = prepared("train"), prepared("val")
    assert len(train) == 10 and [pair.low.name[1:] for pair in val] == ["/0", "/1"]
    for pair in train + val:
        frames = [
            cv2.imread(str(file))[..., ::-1].copy() for file in sorted(Path("scenes", pair.low.name[0]).iterdir())
        ]
        fused = 255 * cv2.createMergeMertens(1, 1, 1).process(frames)[..., ::-1].clip(0, 1)
        assert np.abs(pair.high.pixels() - fused).max() < 0.6 and pair.high.pixels().mean() > pair.low.pixels().mean()


def test_sixteen_bits_give_the_same_reference(basicsr):
    write_brackets("scenes", 1)
    for file in Path("scenes/0").iterdir():
        write_image(f"scenes/deep/{file.name}", cv2.imread(str(file)) * np.uint16(257))
    basicsr("prepare", "brackets", "scenes", "--val", "0")
    shallow, _, deep, _ = (pair.high.pixels() for pair in prepared("train"))
    assert deep.dtype == np.uint16 and np.abs(deep / 257 - shallow).max() < 0.6


def test_scenes_that_cannot_teach_are_named_and_left_out(basicsr):
    write_brackets("scenes", 3)
    write_image("scenes/1/2.png", np.roll(cv2.imread("scenes/1/2.png"), 4, axis=1))
    for name in ("2.png", "3.png"):
        Path("scenes/2", name).unlink()
    told = basicsr("prepare", "brackets", "scenes", "--val", "0").out
    assert "1: the camera moved" in told and "2: it needs a dark frame and a well-exposed one" in told
    assert [pair.low.name for pair in prepared("train")] == ["0/0", "0/1"]


def test_a_table_gives_scenes_and_splits_as_a_spreadsheet_saves_it(basicsr):
    write_brackets("scenes", 3)
    rows = [f"{n},{split},{n}/0.png {n}/2.png {n}/3.png" for n, split in enumerate(("train", "val", "test"))]
    Path("table.csv").write_bytes("\r\n".join(["scene,split,frames", *rows, ""]).encode("utf-8-sig"))
    basicsr("prepare", "brackets", "scenes", "--scenes", "table.csv")
    assert [pair.low.name for split in ("train", "val", "test") for pair in prepared(split)] == ["0/0", "1/0", "2/0"]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("", "needs the columns"),
        ("scene,split,frames\na,training,0/0.png", "needs the columns"),
        ("scene,split,frames\na,train,0/0.png 0/9.png", "0/9.png"),
        ("scene,split,frames\na,train,0/0.png\nb,test,0/0.png", "twice"),
        ("scene,split,frames\na,train,0/3.png", "no scene that gives a pair"),
    ],
)
def test_a_bad_table_is_explained(table, cause, basicsr):
    write_brackets("scenes", 1)
    Path("table.csv").write_text(table)
    assert cause in basicsr("prepare", "brackets", "scenes", "--scenes", "table.csv", status=1).err
    assert not Path("datasets/lmdb/brackets").exists()


def test_a_bad_folder_is_explained(basicsr):
    write_brackets("scenes", 2)
    assert "sub-folder" in basicsr("prepare", "brackets", "scenes/0", status=1).err
    write_image("scenes/0/4.png", np.zeros((5, 5, 3), np.uint8))
    Path("scenes/1/0.png").write_bytes(b"")
    problems = basicsr("prepare", "brackets", "scenes", status=1).err
    assert "0 has frames of different sizes" in problems and "1/0.png is unreadable" in problems


def textured(seed):
    grain = cv2.GaussianBlur(np.random.default_rng(seed).uniform(0.2, 1.4, (240, 320)), (0, 0), 1.5)
    return scene(seed, (240, 320)) * grain[..., None]


def turned(picture, degrees=0, zoom=1):
    matrix = cv2.getRotationMatrix2D((160, 120), degrees, zoom)
    return cv2.warpAffine(picture, matrix, (320, 240), borderMode=cv2.BORDER_REFLECT)


def test_unrelated_zoomed_and_turned_frames_are_named_and_left_out(basicsr):
    view = textured(0)
    with_a_passer_by = view.copy()
    with_a_passer_by[100:200, 40:90] = 20
    lit_frames = {
        "still": view,
        "visited": with_a_passer_by,
        "unrelated": textured(1),
        "zoomed": turned(view, zoom=1.08),
        "breathing": turned(view, zoom=1.025),
        "turned": turned(view, degrees=2),
    }
    for name, lit in lit_frames.items():
        write_image(f"scenes/{name}/dark.png", (view / 5).astype(np.uint8))
        write_image(f"scenes/{name}/lit.png", lit.clip(0, 255).astype(np.uint8))
    told = basicsr("prepare", "brackets", "scenes", "--val", "0").out
    assert [pair.low.name for pair in prepared("train")] == ["still/dark", "visited/dark"]
    assert "unrelated: its frames show different scenes" in told and "zoomed: " in told
