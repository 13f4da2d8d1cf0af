import json
import shutil
import statistics
from pathlib import Path

import numpy as np
import pytest
from support import checkpoint, read_scores, scene, write_image, write_pairs

from csd_basicsr.storage.images import decode

NASTY = "<img src=x onerror=alert(1)> a|b_{c} 50%"
OWN_PHOTOS = "datasets:test={name: own, type: CSDPairedDataset, dataroot_lq: low, dataroot_gt: high}"


@pytest.fixture
def runs(basicsr, lol):
    write_pairs(".", 3, names=(f"{{}} {NASTY[:28]}.png",) * 2)
    basicsr.train("logger:print_freq=2", "val:val_freq=3")
    basicsr.train(f"name={NASTY}", "logger:print_freq=2", "network_g:type=SLiteCSDNet")
    basicsr.test(OWN_PHOTOS)
    basicsr.test(
        OWN_PHOTOS, f"name={NASTY}", "network_g:type=SLiteCSDNet", f"path:pretrain_network_g={checkpoint(NASTY)}"
    )
    return "results/run", f"results/{NASTY}"


def test_the_page_in_a_browser(runs, basicsr, page):
    basicsr("report", *runs, "-o", "out/report.html")
    surprises = []
    for event in ("request", "dialog", "pageerror", "console"):
        page.on(event, lambda happened: surprises.append(happened))
    page.goto(address := Path("out/report.html").resolve().as_uri())

    scores = read_scores("results/run/scores/own.csv")
    first, second = (row.locator("td").all_inner_texts() for row in page.locator("#scores tbody tr").all())
    assert (first[:2], first[4], second[:2], second[4]) == (
        ["run", "LiteCSDNet"],
        "43,264",
        [NASTY, "SLiteCSDNet"],
        "26,092",
    )
    assert float(first[2]) == pytest.approx(np.mean([row["psnr"] for row in scores.values()]), abs=0.006)
    assert r"\<img src=x onerror=alert(1)\> a\|b\_{c} 50%" in page.text_content("#markdown")
    assert r"b\_\{c\} 50\%" in page.text_content("#latex")
    assert page.locator(".chart", has_text="l_pix").locator("polyline").count() == 2

    others = read_scores(f"results/{NASTY}/scores/own.csv")
    worst_first = sorted(scores, key=lambda name: min(scores[name]["psnr"], others[name]["psnr"]))
    assert page.locator(".gallery h3").all_inner_texts() == worst_first

    slider = page.locator(".slider:has(input)").first
    slider.scroll_into_view_if_needed()
    box, brightness = slider.bounding_box(), []
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 20)
    page.mouse.down()
    for share in (1, 0.5, 0):  # from all of the dark input to none of it
        page.mouse.move(box["x"] + share * box["width"], box["y"] + 20)
        brightness.append(decode(slider.screenshot()).mean())
    assert brightness[0] + 20 < brightness[1] < brightness[2] - 20
    assert [each for each in surprises if not getattr(each, "url", "").startswith((address, "data:"))] == []


def test_runs_without_pictures_or_data_still_report(runs, basicsr):
    shutil.rmtree("low")
    basicsr("report", "experiments/run", "results/run")
    page = Path("report.html").read_text("utf-8")
    assert "no picture was saved" in page and "not at hand" in page and "<td>experiments/run</td>" in page
    assert "high is not the folder of a run" in basicsr("report", "high", status=1).err
    assert ".html" in basicsr("report", "results/run", "-o", checkpoint(), status=1).err


def test_a_table_and_a_figure_for_a_paper(basicsr, lol, page):
    for seed in (0, 1):
        basicsr.train(f"name=lite_seed{seed}", f"manual_seed={seed}", "train:optim_g:lr=1e-2")
        basicsr.test(f"name=lite_seed{seed}", f"path:pretrain_network_g={checkpoint(f'lite_seed{seed}')}")
    write_pairs("other", 3, seed=9)
    for number in range(3):
        write_image(f"theirs/{number}_out.png", scene([1, number]) - 1)
    basicsr("score", "theirs", "--reference", "LOLdataset/eval15/high", "--input", "LOLdataset/eval15/low")
    basicsr("score", "other/low", "--reference", "other/high", "--name", "theirs", "--set", "LOL")  # only in name
    basicsr("report", "results/lite_seed0", "results/lite_seed1", "results/theirs", "--zoom", "1=30,8,16")
    page.goto(Path("report.html").resolve().as_uri())

    sets = [(cell.inner_text(), cell.get_attribute("colspan")) for cell in page.locator("th.set").all()]
    assert sets == [("LOL", "3"), ("LOL (2)", "2")]
    assert page.locator("thead tr").last.locator("th").all_inner_texts()[2:5] == ["psnr ↑", "ssim ↑", "loe ↓"]
    ours, theirs = (row.locator("td").all_inner_texts() for row in page.locator("#scores tbody tr").all())
    means = [
        statistics.fmean(row["ssim"] for row in read_scores(f"results/lite_seed{seed}/scores/LOL.csv").values())
        for seed in (0, 1)
    ]
    assert ours[0] == "lite (2 seeds)" and ours[3] == f"{statistics.fmean(means):.3f} ± {statistics.stdev(means):.3f}"
    assert page.locator("#scores b").all_inner_texts() == theirs[2:4] == ["48.13", "1.000"] and ours[5] == "-"
    assert "| LOL psnr ↑" in page.text_content("#markdown") and "**48.13**" in page.text_content("#markdown")
    for latex in (r"\multicolumn{3}{c}{LOL}", r"\cmidrule(lr){3-5} \cmidrule(lr){6-7}", r"\textbf{48.13}", r"$\pm$"):
        assert latex in page.text_content("#latex")
    assert page.evaluate(
        "[document.body, ...document.querySelectorAll('.scroll')].every(e => e.scrollWidth <= e.clientWidth)"
    )

    assert page.locator(".gallery h3").first.inner_text() == "1" and page.locator(".reference img").count() == 6
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    with page.expect_download() as download:
        page.locator(".zoom a").first.click()
    figure = decode(Path(download.value.path()).read_bytes())
    assert download.value.suggested_filename == "LOL_1.png" and figure.shape[1] == 4 * 294 - 6
    for panel, picture in {0: scene([1, 1]) // 5, 2: scene([1, 1]) - 1, 3: scene([1, 1])}.items():
        assert np.array_equal(figure[:288:18, 294 * panel :][:, :288:18], picture[8:24, 30:46])
    assert "none of the data sets" in basicsr("report", "results/theirs", "--zoom", "x=1,1,9", status=1).err


def test_runs_with_other_options_or_conventions_stay_apart(basicsr, lol):
    for seed, rate in enumerate(("1e-3", "1e-4")):
        border = f"val:metrics:psnr:crop_border={seed}"
        basicsr.train(f"name=run{seed}", f"manual_seed={seed}", f"train:optim_g:lr={rate}", border)
    basicsr("report", "experiments/run0", "experiments/run1")
    page = Path("report.html").read_text("utf-8")
    assert "<td>run0</td>" in page and "<td>run1</td>" in page and "psnr (2) ↑" in page and "ssim (2)" not in page


def test_a_summary_of_format_1_shares_its_columns_with_a_new_one(basicsr, lol):
    for name in ("old", "new"):
        basicsr.test(f"name={name}", "path:pretrain_network_g=lite-lol")
    summary = json.loads((file := Path("results/old/scores/LOL.json")).read_text())
    images = {
        name: {key: entry[key] for key in ("source", "scores", "seconds", "picture")}
        for name, entry in summary["images"].items()
    }
    kept = {key: summary[key] for key in ("data_set", "inputs", "parameters", "metrics")}
    file.write_text(json.dumps(kept | {"format": 1, "images": images}))
    basicsr("report", "results/old", "results/new")
    assert Path("report.html").read_text("utf-8").count("<th>psnr ↑</th>") == 1


def test_the_gallery_knows_an_image_by_its_pixels(basicsr, page):
    for method, order in {"first": (0, 1), "second": (1, 0)}.items():
        for name, seed in enumerate(order):
            write_image(f"{method}_set/{name}.png", scene(seed))
            write_image(f"{method}/{name}.png", scene(seed) - 1 - seed)
        basicsr("score", method, "--reference", f"{method}_set", "--metrics", "psnr")
    basicsr("report", "results/first", "results/second")
    page.goto(Path("report.html").resolve().as_uri())
    captions = page.locator(".pictures figure:not(.reference) figcaption").all_inner_texts()
    assert [caption.split()[3] for caption in captions] == ["42.110", "42.110", "48.131", "48.131"]
