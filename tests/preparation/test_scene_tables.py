from pathlib import Path

import cv2
import pytest
from support import OPTIONS, write_brackets, write_image, write_pairs

from csd_basicsr.host.stock_data import build_checked_dataset
from csd_basicsr.storage.images import list_images

CLEAN = "scene,split,frames\nquay,train,0/0.png 0/2.png\ncafé,test,1/café night 0.png 1/2.png\n"
FORMS = {
    "semicolons": CLEAN.replace(",", ";").replace("scene;split", "Scene;Split").replace("train", "TRAIN").encode(),
    "empty rows": CLEAN.replace("\n", "\n,,\n\n").encode(),
    "tabs in UTF-16": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "Windows": CLEAN.encode("cp1252"),
    "old Mac lines": CLEAN.replace("\n", "\r").encode(),
    "spaces": CLEAN.replace(",", " , ").encode(),
    "title": f"My scenes, 2026,,\n\n{CLEAN}".encode("utf-8-sig"),
    "sep": f"sep=;\n{CLEAN.replace(',', ';')}".encode(),
    "quotes": ('"' + CLEAN.strip().replace(",", '","').replace("\n", '"\n"') + '"').encode(),
    "more columns": "".join(f",{line},notes\n" for line in CLEAN.splitlines()).encode(),
    "lines in a cell": CLEAN.replace("0/0.png 0/2.png", '"0\\0.png,\n0\\2.png"').encode(),
}


@pytest.fixture
def scenes(basicsr):
    write_brackets("scenes", 2)
    Path("scenes/1/0.png").rename("scenes/1/café night 0.png")


def prepare(basicsr, table, status=0):
    Path("table.csv").write_bytes(table)
    return basicsr("prepare", "brackets", "scenes", "--scenes", "table.csv", status=status)


@pytest.mark.parametrize("form", FORMS)
def test_a_table_reads_alike_however_it_was_saved(form, scenes, basicsr):
    prepare(basicsr, FORMS[form])
    train, test = (list_images(Path(f"datasets/lmdb/brackets/{split}/low.lmdb")) for split in ("train", "test"))
    assert [image.name for image in train + test] == ["0/0", "1/café night 0"]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (CLEAN.replace("split", "set"), "it starts with 'scene,set,frames'"),
        (CLEAN.replace("test", "testing"), "line 3: its split is 'testing'"),
        (CLEAN.replace("quay", ""), "line 2: it has no scene"),
        (CLEAN.replace("0/2.png", "0/2.png,0/3.png"), "line 2: 0/3.png is in no column"),
    ],
)
def test_a_tables_fault_is_named_with_its_line(table, cause, scenes, basicsr):
    assert cause in prepare(basicsr, table.encode(), status=1).err


def test_one_scene_in_two_splits_is_refused(scenes, basicsr):
    named_twice = CLEAN.replace("café,", "quay,")
    assert "quay (train) and quay (test)" in prepare(basicsr, named_twice.encode(), status=1).err
    for frame in (1, 3):  # other exposures, at another size and in another format
        write_image(f"scenes/again/{frame}.jpg", cv2.resize(cv2.imread(f"scenes/0/{frame}.png"), (160, 128)))
    seen_twice = f"{CLEAN}harbour,test,again/1.jpg again/3.jpg"
    assert "quay (train) and harbour (test)" in prepare(basicsr, seen_twice.encode(), status=1).err
    assert not Path("datasets/lmdb/brackets").exists()


def test_the_shipped_table_names_no_scene_twice():
    names = [line.split(",")[0] for line in (OPTIONS / "sice_scenes.csv").read_text().splitlines()]
    assert len(names) == len(set(names))


@pytest.mark.parametrize(
    "content",
    [
        "1.png\r\n3.png\r\n".encode("utf-16"),
        b'sep=;\n"1.png";;\n;;\n 3.png ;;',
        b'My list,\nfile,remarks\n1.png,sharp\n"3.png (40,48,3)",blurred',
    ],
    ids=["UTF-16", "semicolons", "headings"],
)
@pytest.mark.parametrize("kind", ["CSDPairedDataset", "PairedImageDataset"])
def test_a_list_of_pairs_reads_alike_however_it_was_saved(kind, content, basicsr):
    write_pairs(".", 4)
    Path("list.txt").write_bytes(content)
    opt = {"name": "a", "type": kind, "phase": "val", "scale": 1, "io_backend": {"type": "disk"}}
    opt |= {"dataroot_lq": "low", "dataroot_gt": "high", "meta_info_file": "list.txt"}
    dataset = build_checked_dataset(opt)
    assert [Path(dataset[index]["gt_path"]).name for index in range(len(dataset))] == ["1.png", "3.png"]
    assert opt["meta_info_file"] == "list.txt"
