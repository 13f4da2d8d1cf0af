"""Looking before writing: `--preview`, the list that its page saves, `--files-from` and `--min-change`."""

import base64
import html
import io
import json
import os
import re
import shlex
import stat
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
import pytest
from clips import write_clip
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from skimage import data
from support import night, scene, write_image

from csd_basicsr.inference.file_lists import ListedPath, line_for, read_file_list
from csd_basicsr.storage.images import decode

LIT = cv2.resize(data.chelsea(), (96, 64), interpolation=cv2.INTER_AREA)
NASTY = """<img src=x onerror=alert(1)> "café" 夜, a.jpg; [1].png"""


@pytest.fixture
def library(basicsr):
    write_image("in/darkest.png", scene(0) // 12)
    write_image("in/2024/dim.png", scene(1) // 3)
    write_image(f"in/2024/{NASTY}", night(2))
    Image.fromarray(LIT).save("in/fine.png")


def files_in(folder):
    return {path.relative_to(folder).as_posix() for path in Path(folder).rglob("[!.]*.*") if ".csd" not in str(path)}


def logged(basicsr, *arguments):
    Path("log.jsonl").unlink(missing_ok=True)
    basicsr("enhance", *arguments, "--log", "log.jsonl")
    return {Path(line["source"]).name: line for line in map(json.loads, Path("log.jsonl").read_text().splitlines())}


def shown_names(page="page.html"):
    return [Path(html.unescape(name)).name for name in re.findall(r"<b>(.*?)</b>", Path(page).read_text(), re.DOTALL)]


def shown_pictures(page="page.html"):
    """Return each result and then its original."""
    encoded = re.findall(r'base64,([^"]+)', Path(page).read_text())
    return [np.asarray(Image.open(io.BytesIO(base64.b64decode(each)))) for each in encoded]


@pytest.mark.parametrize("flags", [[], ["--min-change", "70"], ["--min-change", "0"], ["--strength", "0.3"]])
def test_the_page_has_just_what_enhance_changes_with_the_most_changed_first(flags, library, basicsr):
    write_clip("in/dark.mp4", [night(3, (64, 96))] * 3)
    write_clip("in/fine.mp4", [LIT] * 3)
    before = files_in(".")
    basicsr("enhance", "in", "--preview", "page.html", *flags)
    assert files_in(".") - before == {"page.html"} and not Path("enhanced").exists()

    changed = {name: line for name, line in logged(basicsr, "in", *flags).items() if line["status"] == "brightened"}
    assert changed and set(shown_names()) == set(changed)
    changes = [changed[name]["change"] for name in shown_names() if name.endswith(".png")]
    assert changes == sorted(changes, reverse=True)


def test_the_ticked_photos_get_the_results_that_the_folder_would(library, basicsr, page, monkeypatch):
    basicsr("enhance", "in", "--preview", "page.html", "--strength", "0.8")
    basicsr("enhance", "in", "-o", "whole", "--strength", "0.8")
    surprises = []
    for event in ("request", "dialog", "pageerror", "console"):
        page.on(event, lambda happened: surprises.append(happened))
    address = Path("page.html").resolve().as_uri()
    page.goto(address)

    slider = page.locator(".slider").first
    brightness = []
    for share in (0.99, 0.5, 0.01):  # from all of the dark original to none of it
        box = slider.bounding_box()
        slider.click(position={"x": share * box["width"], "y": 20})
        brightness.append(decode(slider.screenshot()).mean())
    assert brightness[0] + 15 < brightness[1] < brightness[2] - 15

    page.click("#none")
    assert page.is_disabled("#save")
    page.click("#all")
    page.get_by_label("darkest.png").uncheck()
    assert page.inner_text("#count") == "2 of 3 ticked"
    with page.expect_download() as download:
        page.click("#save")
    download.value.save_as(Path("Downloads", download.value.suggested_filename))
    assert [each for each in surprises if not getattr(each, "url", "").startswith((address, "data:", "blob:"))] == []

    monkeypatch.chdir("Downloads")
    basicsr(*shlex.split(page.inner_text("pre"))[1:])
    assert files_in("enhanced") == {"2024/dim.png", f"2024/{NASTY}"}
    assert all(
        Path("enhanced", name).read_bytes() == Path("../whole", name).read_bytes() for name in files_in("enhanced")
    )


def test_the_pictures_are_upright_and_look_as_a_viewer_shows_them(basicsr):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(night(0, (600, 1200))).save("turned.jpg", exif=exif)
    basicsr("enhance", "turned.jpg", "--preview", "page.html")
    assert [picture.shape for picture in shown_pictures()] == [(480, 240, 3)] * 2

    linear = imagecodecs.cms_profile("gray", gamma=1.0)
    Image.new("LA", (32, 32), (4, 255)).save("linear.png", icc_profile=linear)
    basicsr("enhance", "linear.png", "--preview", "page.html", "--min-change", "0")
    assert shown_pictures()[1].mean() == pytest.approx(34, abs=2)  # sRGB's level for that light

    write_clip("phone.mp4", [night(0, (64, 96))] * 2, rotation=90)
    basicsr("enhance", "phone.mp4", "--preview", "page.html")
    assert [picture.shape for picture in shown_pictures()] == [(96, 64, 3)] * 2


def test_the_page_replaces_only_its_own_kind_and_is_as_private_as_its_photos(library, basicsr):
    Path("index.html").write_text("mine")
    assert "never replaced" in basicsr("enhance", "in", "--preview", "index.html", status=1).err
    assert Path("index.html").read_text() == "mine"
    Path("in/darkest.png").chmod(0o600)
    for _ in range(2):
        basicsr("enhance", "in", "--preview", "in/page.html")
    assert stat.S_IMODE(Path("in/page.html").stat().st_mode) == 0o600


def test_a_bad_file_is_named_and_the_rest_are_shown(library, basicsr):
    Path("in/bad.jpg").write_text("text")
    Path("in/raw.cr2").write_text("text")
    outcome = basicsr("enhance", "in", "--preview", "page.html", status=1)
    assert "bad.jpg" in outcome.err and "raw.cr2" in outcome.err and len(shown_names()) == 3
    assert "Would change: 3 files. Already fine: 1 file. Not readable: 2 files." in outcome.out
    assert "no such file" in basicsr("enhance", "typo", "--preview", "page.html", status=1).err
    assert len(shown_names()) == 3


@pytest.mark.parametrize("name", ["two\nlines.png", os.fsdecode(b"caf\xe9.png")], ids=["line break", "not UTF-8"])
def test_a_name_that_fits_no_line_cannot_be_ticked(name, basicsr):
    write_image(f"in/{name}", night(0))
    basicsr("enhance", "in", "--preview", "page.html")
    assert "rename it" in Path("page.html").read_text() and 'type="checkbox"' not in Path("page.html").read_text()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "Name a photo"),
        (["in", "--preview", "page.png"], "should end in .html"),
        (["in", "--preview", "page.html", "-o", "out"], "takes no --output"),
        (["--files-from", "absent.txt"], "absent.txt does not exist"),
        (["--files-from", "empty.txt"], "names no file"),
        (["--files-from", "print0.txt"], "holds a NUL"),
        (["--files-from", "pattern.txt"], "no such file"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(arguments, words, library, basicsr):
    Path("empty.txt").write_text("\n")
    Path("print0.txt").write_text("in/darkest.png\0in/fine.png\0")
    Path("pattern.txt").write_text("in/d[a]rkest.png\n")
    before = files_in(".")
    assert words in basicsr("enhance", *arguments, status=1).err
    assert files_in(".") == before


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_list_reads_alike_however_it_was_saved(encoding, library, basicsr):
    write_image("in/café, 1.png", night(4))
    Path("list.txt").write_bytes(' ./in/darkest.png \r\n\r\n"in/café, 1.png"\r\nin/darkest.png'.encode(encoding))
    basicsr("enhance", "in/fine.png", "--files-from", "list.txt", "-o", "out")
    assert files_in("out") == {"darkest.png", "café, 1.png", "fine.png"}


def test_a_list_cannot_lead_a_result_out_of_the_output(library, basicsr):
    Path("list.txt").write_text("in/2024/./../darkest.png\n")
    basicsr("enhance", "--files-from", "list.txt", "-o", "out/inner")
    assert files_in("out") == {"inner/darkest.png"}


names = st.text(st.characters(codec="utf-8", exclude_characters="/\0"), min_size=1, max_size=12)


@given(st.lists(st.tuples(names, names), min_size=1, max_size=4))
def test_a_saved_list_leads_back_to_its_files(tmp_path_factory, parts):
    wanted = [
        ListedPath(Path("/photos", f"{folder}_", f"{stem}.jpg"), Path(f"{folder}_", f"{stem}.jpg"))
        for folder, stem in parts
    ]
    lines = {each: line_for(*each) for each in wanted if line_for(*each)}
    file = tmp_path_factory.mktemp("list") / "ticked.txt"
    file.write_text("/photos/./a.jpg\n" + "".join(f"{line}\n" for line in lines.values()), "utf-8")
    assert read_file_list(file)[1:] == list(lines)


def test_min_change_is_the_level_under_which_a_file_is_copied(library, basicsr):
    change = logged(basicsr, "in/2024/dim.png", "-o", "usual")["dim.png"]["change"]
    for folder, level in (("copied", change + 0.1), ("changed", change - 0.1)):
        basicsr("enhance", "in/2024/dim.png", "-o", folder, "--min-change", level)
    assert Path("copied/dim.png").read_bytes() == Path("in/2024/dim.png").read_bytes()
    assert Path("changed/dim.png").read_bytes() == Path("usual/dim.png").read_bytes()
    assert "other settings" in basicsr("enhance", "in/2024/dim.png", "-o", "copied", status=1).err


@pytest.mark.parametrize("level", ["-1", "256", "nan", "much"])
def test_an_impossible_min_change_is_refused(level, basicsr, capfd):
    with pytest.raises(SystemExit):
        basicsr("enhance", "a.png", f"--min-change={level}")
    assert "from 0 to 255" in capfd.readouterr().err
