from pathlib import Path

import pytest
from support import OPTIONS, checkpoint, script

pytestmark = pytest.mark.usefixtures("basicsr", "lol")


def test_every_option_file_runs(basicsr, random_vgg):
    Path("my_photos").symlink_to("LOLdataset/our485/high")
    # A chain needs the run that made its first stage.
    for file in sorted(OPTIONS.glob("train_*.yml"), key=lambda file: ("chain" in file.name, file.name)):
        shortened = ["train:total_iter=2", "datasets:train:gt_size=32", "datasets:train:batch_size_per_gpu=2"]
        if "vgg_weights" in file.read_text():
            shortened.append(f"train:perceptual_opt:vgg_weights={random_vgg}")
        basicsr("train", "-opt", file, "--force_yml", *shortened)
        assert checkpoint(file.stem.removeprefix("train_")).exists()
    for file in OPTIONS.glob("test_*.yml"):
        basicsr("test", "-opt", file)
        assert list(Path("results", file.stem.removeprefix("test_")).glob("scores/*.csv"))


def test_unpairing_shares_no_scene():
    assert script("unpair.py", "datasets/lmdb/LOL/train", "apart").returncode == 0
    dark, normal = ({file.name for file in Path("apart", side).iterdir()} for side in ("dark", "normal"))
    assert len(dark) == len(normal) == 5 and not dark & normal
