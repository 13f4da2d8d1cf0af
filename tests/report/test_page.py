import shutil
from pathlib import Path

import numpy as np
import pytest
from support import checkpoint, read_scores, write_pairs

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


@pytest.fixture
def page():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])
        yield browser.new_page(offline=True)
        browser.close()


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

    slider = page.locator(".slider").first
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
    assert "no picture was saved" in page and "no longer at hand" in page and "<td>experiments/run</td>" in page
    assert "high is not the folder of a run" in basicsr("report", "high", status=1).err
    assert ".html" in basicsr("report", "results/run", "-o", checkpoint(), status=1).err
