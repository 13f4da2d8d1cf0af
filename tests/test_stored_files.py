"""What earlier releases wrote still opens. Each archive has one's files, and the program that wrote them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from support import FIXTURES, checkpoint
from torch.testing import assert_close

from csd_basicsr import load_network
from csd_basicsr.storage.images import list_images

SIDES = {"lq": "low", "gt": "high"}
ARCHIVES = {"6133521": "format_1.zip", "81ef0f3": "release_0_9.zip"}


@pytest.fixture(autouse=True, params=ARCHIVES)
def stored(request, basicsr):
    shutil.unpack_archive(FIXTURES / ARCHIVES[request.param])


def only_of(commit):
    return pytest.mark.parametrize("stored", [commit], indirect=True)


@pytest.mark.parametrize("name", ["ablation", "fast", "chain", "experiments/paired/models/net_g_latest"])
def test_a_checkpoint_gives_the_picture_that_it_gave(name):
    expected = torch.load("expected.pth")
    assert_close(load_network(f"{name}.pth")(expected["input"]), expected[name], atol=1e-5, rtol=1e-4)


@only_of("6133521")
def test_a_fast_network_without_its_record_or_in_a_chain_gives_the_picture_that_it_gave():
    expected, state = torch.load("expected.pth"), torch.load("fast.pth")["params"]
    stage = {"network": json.loads(bytes(state.pop("_extra_state").tolist())), "frozen": False, "multiple": 8}
    del stage["network"]["format"]
    record = json.dumps({"format": 1, "type": "CSDChain", "stages": [stage]}).encode()
    chained = {f"stages.0.network.{key}": value for key, value in state.items()}
    for weights in (state, chained | {"_extra_state": torch.tensor(list(record), dtype=torch.uint8)}):
        torch.save(weights, "other.pth")
        assert_close(load_network("other.pth")(expected["input"]), expected["fast"], atol=1e-5, rtol=1e-4)


def test_a_fast_network_is_fine_tuned_as_it_is(basicsr):
    roots = (f"datasets:train:dataroot_{key}=datasets/lmdb/paired/train/{side}.lmdb" for key, side in SIDES.items())
    basicsr.train(
        "network_g={type: FastCSDNet}", "path:pretrain_network_g=fast.pth", "val=none", "datasets:val=none", *roots
    )
    assert load_network(checkpoint()).settings == load_network("fast.pth").settings


def test_an_lmdb_holds_the_images_that_it_held():
    expected = torch.load("expected.pth")["lmdb"]
    images = list_images(Path("datasets/lmdb/paired/train/low.lmdb"))
    assert [image.name for image in images] == list(expected)
    assert all(np.array_equal(image.pixels(), expected[image.name]) for image in images)


@pytest.mark.parametrize(
    ("stored", "name", "networks"),
    [("6133521", "paired", ["g"]), ("6133521", "gan", ["g", "d"]), ("81ef0f3", "paired", ["g"])],
    indirect=["stored"],
)
def test_a_state_resumes_to_the_weights_that_the_run_reached(name, networks, basicsr, monkeypatch):
    monkeypatch.setattr("csd_basicsr.models.base_model.mixed_dtype", lambda *_: None)  # those runs were in fp32
    state = f"path:resume_state=experiments/{name}/training_states/2.state"
    log = basicsr("train", "-opt", f"experiments/{name}/options.yml", "--force_yml", state, "name=again").err
    assert "iter: 2." in log and "changed options" not in log
    for network in networks:
        resumed, unbroken, start = (
            torch.load(checkpoint(run, step, network))["params"] for run, step in (("again", 4), (name, 4), (name, 2))
        )
        weights = [key for key in start if key.endswith("weight")]
        error, progress = (sum((each[key] - unbroken[key]).abs().sum() for key in weights) for each in (resumed, start))
        assert error < progress / 100


@only_of("6133521")
def test_a_run_is_reported(basicsr):
    basicsr("report", "experiments/paired", "experiments/gan")
    assert all(words in Path("report.html").read_text("utf-8") for words in ("held psnr", "l_pix", "l_d"))


@only_of("81ef0f3")
def test_a_run_and_a_score_are_reported(basicsr):
    basicsr("report", "experiments/paired", "results/scored")
    page = Path("report.html").read_text("utf-8")
    mean = json.loads(Path("results/scored/scores/night.json").read_bytes())["metrics"]["psnr"]["mean"]
    assert all(words in page for words in ("held psnr", "l_pix", f"{mean:.2f}"))


@only_of("81ef0f3")
def test_results_are_known_by_their_records_and_the_log_goes_on(basicsr):
    log = Path("log.jsonl").read_text()
    command = "enhance", "low", "-o", "bright", "--model", checkpoint("paired"), "--log", "log.jsonl"
    assert "Left 4 files whose result is there already" in basicsr(*command).out
    assert "Enhanced 4 files" in basicsr(*command, "--overwrite").out
    assert Path("log.jsonl").read_text().startswith(log) and len(Path("log.jsonl").read_text().splitlines()) == 12
