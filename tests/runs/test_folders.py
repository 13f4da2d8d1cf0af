import json
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import pytest
from support import checkpoint, night, same_tensors, write_image

pytestmark = pytest.mark.usefixtures("lol")
OFTEN = "train:total_iter=12", "logger:save_checkpoint_freq=4", "val:val_freq=4"
STATES = Path("experiments/run/training_states")


def test_earlier_runs_are_kept_even_within_one_second(basicsr, monkeypatch):
    monkeypatch.setattr("csd_basicsr.runs.folders.time", SimpleNamespace(strftime=lambda _pattern: "noon"))
    for _ in range(3):
        basicsr.train("train:total_iter=1")
    assert len(list(Path("experiments").glob("*/models/net_g_latest.pth"))) == 3
    assert "another name" in basicsr.train(f"path:pretrain_network_g={checkpoint()}", status=1).err
    assert checkpoint().exists()


def snapshot():
    files = (file for root in ("experiments", "results", "tb_logger") for file in Path(root).rglob("*"))
    return {file: file.read_bytes() for file in files if file.is_file()}


def points(run="experiments/run"):
    return {json.loads(line)["iteration"] for line in Path(run, "history.jsonl").read_text().splitlines()}


@pytest.mark.parametrize("going_back", [[], [f"path:resume_state={STATES / '4.state'}"]], ids=["anew", "going back"])
@pytest.mark.parametrize(
    "mistake",
    [
        ["train:perceptual_opt={type: CSDPerceptualLoss, vgg_weights: not_vgg.png}"],
        ["datasets:val:dataroot_gt=datasets/lmdb/LOL/test/high.lmdb"],
        ["train:perceptual_opt={type: CSDPerceptualLoss, vgg_weights: vgg.safetensors}", "datasets:train:gt_size=8"],
    ],
    ids=["no VGG", "mismatched data", "in the first step"],
)
def test_a_start_that_fails_changes_nothing(mistake, going_back, basicsr, random_vgg):
    write_image("not_vgg.png", night(0))
    Path("vgg.safetensors").symlink_to(random_vgg)
    basicsr.train(*OFTEN)
    before = snapshot()
    basicsr.train(*OFTEN, *mistake, *going_back, status=1)
    assert snapshot() == before


def test_a_test_that_fails_to_start_changes_nothing(basicsr):
    basicsr.test("path:pretrain_network_g=lite-lol")
    before = snapshot()
    basicsr.test("path:pretrain_network_g=photo", status=1)
    assert snapshot() == before


def test_after_going_back_the_new_line_goes_on_and_the_old_is_kept(basicsr):
    basicsr.train(*OFTEN, "val:save_img=true")
    abandoned, changed = snapshot(), (*OFTEN, "train:pixel_opt:loss_weight=9")
    basicsr.train(*changed, f"path:resume_state={STATES / '4.state'}", "train:total_iter=6")
    assert points() == {4, 6} and not list(Path("experiments/run").rglob("*_12.*"))
    assert (
        max(
            best["iter"]
            for best in json.loads(Path("experiments/run/best.json").read_text())["best"]["LOL-val"].values()
        )
        == 6
    )
    assert "iter: 6." in basicsr.resume(*changed).err

    [archive] = Path("experiments").glob("run_archived_*")
    kept = set(snapshot().values())
    assert all(
        content in kept for file, content in abandoned.items() if file.suffix in (".pth", ".state", ".png", ".csv")
    )
    assert points(archive) == {4, 8, 12} and not same_tensors(checkpoint(), checkpoint(archive.name))
    basicsr("report", archive)


def test_a_branch_from_another_run_replaces_the_run_of_its_name_and_can_be_resumed_at_once(basicsr):
    basicsr.train(*OFTEN, "name=trunk")
    basicsr.train(*OFTEN, "manual_seed=5")
    with patch("csd_basicsr.host.saving.Saving.save_network", side_effect=KeyboardInterrupt):
        basicsr.train(*OFTEN, "path:resume_state=experiments/trunk/training_states/4.state", status=130)
    assert "iter: 4." in basicsr.resume(*OFTEN).err
    assert same_tensors(checkpoint(), checkpoint("trunk")) and points() == {4, 8, 12}
    assert len(list(Path("experiments").glob("run_archived_*/training_states/12.state"))) == 1
