"""Each mistake gets a message that names its cause, and sizes are checked before memory is spent."""

import re
import subprocess
import sys
import zipfile
import zlib
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
import tifffile
import torch
from support import AS_STOCK, ROOT, night, write_image, write_pairs

from csd_basicsr import CSDError, Enhancer, load_network
from csd_basicsr.metrics.learned import csd_lpips
from csd_basicsr.networks.settings_record import encode_record

REFUSING = """
import pathlib, sys, csd_basicsr.cli
assert csd_basicsr.cli.main(sys.argv[1:]) == 1
print(pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
"""
RRDB = {"type": "RRDBNet", "num_in_ch": 3, "num_out_ch": 3}


def lying_checkpoint(**record):
    weights = load_network("lite-lol").state_dict()
    weights["_extra_state"] = encode_record({"type": "LiteCSDNet"} | record)
    weights["padding"] = torch.zeros(1).expand(10**11)
    torch.save({"params": weights}, "lying.pth")
    return "lying.pth"


@pytest.mark.parametrize(
    "record",
    [
        {"widths": [4000] * 3},
        {"encoder_units": 10**8},
        {"widths": [1] * 40},
        {"type": "CSDChain", "stages": [{"network": RRDB | {"num_block": 10**8, "num_feat": 1, "num_grow_ch": 1}}]},
        {"type": "CSDChain", "stages": [{"network": RRDB | {"num_feat": 9000}}]},
        {"type": "CSDChain", "stages": [{"network": RRDB | {"num_block": 1, "num_feat": 2}, "multiple": 20000}]},
    ],
)
@pytest.mark.timeout(30)
def test_a_checkpoint_cannot_order_a_huge_network(record, basicsr, lol):
    with pytest.raises(CSDError, match=r"far larger network|must be"):
        load_network(file := lying_checkpoint(**record))
    network = f"network_g={{type: {record.get('type', 'LiteCSDNet')}}}"
    error = basicsr.test(network, f"path:pretrain_network_g={file}", status=1).err
    assert re.search("far larger network|must be", error)


def many_bands():
    tile = np.zeros((512, 512, 100), np.uint8)
    layout = {"shape": (4096, 4096, 100), "tile": (512, 512), "photometric": "minisblack", "planarconfig": "contig"}
    tiles = [zlib.compress(tile.tobytes())] * 64
    tifffile.imwrite("bands.tif", iter(tiles), dtype="u1", compression="zlib", **layout)
    return "enhance", "bands.tif"


def huge_file():
    header = write_image("huge.bmp", night(0)).read_bytes()
    with Path("huge.bmp").open("wb") as file:
        file.write(header[:18] + (36_000).to_bytes(4, "little") * 2 + header[26:54])
        file.truncate(3 * 36_000**2)
    return "enhance", "huge.bmp"


def huge_file_as_data():
    huge_file()
    return "prepare", "photos", ".", "-o", "../lmdb"


def huge_network():
    return "enhance", write_image("a.png", night(0)), "--model", lying_checkpoint(widths=[4000] * 3)


@pytest.mark.parametrize("oversized", [many_bands, huge_file, huge_file_as_data, huge_network])
def test_a_refusal_takes_under_a_gigabyte(oversized, basicsr):
    done = subprocess.run([sys.executable, "-c", REFUSING, *oversized()], capture_output=True, text=True, check=True)
    assert re.search("the limit is|far larger", done.stderr) and int(done.stdout.split()[-1]) * 1024 < 1e9


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        (["datasets:train:gt_size=100000"], "gt_size = 100000: in batches of 2 is over the limit"),
        (["datasets:train:progressive=[{after: 2, gt_size: 99999}]"], "progressive:0:gt_size = 99999"),
        (["datasets:train:dataset_enlarge_ratio=1e12"], "dataset_enlarge_ratio makes an epoch"),
        ([*AS_STOCK, "datasets:train:color=y"], "gives one channel"),
        ([*AS_STOCK, "datasets:val:color=y", "network_g={type: MSRResNet}"], "gives one channel"),
        (["logger:wandb={project: mine}"], "pip install wandb"),
        (["path:pretrain_network_g=~nobody_at_all.pth"], "does not exist"),
    ],
)
def test_a_mistake_in_the_options(overrides, words, basicsr, lol):
    with patch.dict(sys.modules, wandb=None):
        assert words in basicsr.train(*overrides, status=1).err


def test_running_out_of_memory_names_the_remedy(basicsr, lol):
    with patch.object(torch.Tensor, "backward", lambda _: torch.empty(2**60, dtype=torch.uint8)):
        assert "not enough memory. Make batch_size_per_gpu" in basicsr.train(status=1).err


def test_odd_paths(basicsr):
    write_image("~tmp.png", night(0))
    basicsr("enhance", "./~tmp.png", "-o", "~out")
    assert Path("~out/~tmp.png").exists()
    Path("loop").symlink_to("loop")
    for command in (["enhance", "./~tmp.png"], ["prepare", "photos", "~out"]):
        assert "round in a circle" in basicsr(*command, "-o", "loop/inner", status=1).err


def write_zip(prepared, change, separator="/"):
    with zipfile.ZipFile("LOL.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for file in sorted(prepared.glob("LOLdataset/*/*/*.png")):
            archive.write(file, separator.join(file.relative_to(prepared).parts))
        for key, value in change.items():
            setattr(archive.infolist()[0], key, value)
    return "LOL.zip"


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"flag_bits": 1}, "is encrypted"),
        ({"compress_type": 9}, "Deflate64"),
        ({"file_size": 2**30}, "over 512 MB"),
        ({"CRC": 1}, "0.png is unreadable"),
        ({"compress_size": 10}, "0.png is unreadable"),
        ({"header_offset": 5}, "0.png is unreadable"),
    ],
)
def test_a_zip_that_cannot_be_read(change, words, basicsr, prepared):
    assert words in basicsr("prepare", "lol", write_zip(prepared, change), status=1).err


def test_a_zip_with_a_damaged_directory(basicsr, prepared):
    content = Path(write_zip(prepared, {})).read_bytes()
    Path("LOL.zip").write_bytes(content.replace(b"PK\1\2", b"PK\0\0"))
    assert "whole zip file" in basicsr("prepare", "lol", "LOL.zip", status=1).err


def test_a_zip_with_backslashes(basicsr, prepared):
    assert "test/low.lmdb: 3 images" in basicsr("prepare", "lol", write_zip(prepared, {}, "\\")).out


def test_prepare_under_a_clusters_limit_on_address_space(basicsr):
    write_pairs(".", 4)
    command = f"ulimit -v 16000000 && exec '{sys.executable}' -m csd_basicsr prepare paired low high"
    subprocess.run(["bash", "-c", command], check=True)
    assert Path("datasets/lmdb/paired/train/low.lmdb").exists()


def test_redirected_output_has_no_progress_bars(basicsr, lol):
    with patch("tqdm.std.time", Ticking()):
        outcomes = [
            basicsr("enhance", "LOLdataset/eval15/low"),
            basicsr("prepare", "lol", "LOLdataset", "-o", "again"),
            basicsr.train("val:pbar=true"),
        ]
    assert not any("%|" in outcome.err for outcome in outcomes)


class Ticking:
    """A clock on which everything is slow enough to deserve a bar."""

    now = 0

    def __call__(self):
        self.now += 1
        return self.now


def test_the_manual_shows_how_to_train_from_python(basicsr, lol):
    [program] = re.findall(r"```python\n(.*?)```", (ROOT / "docs/basicsr.md").read_text("utf-8"), re.DOTALL)
    basicsr("options")
    exec(program, {})
    assert list(Path("experiments").glob("*/models/net_g_latest.pth"))


def test_a_result_or_a_learned_metric_that_would_not_fit_is_refused(random_vgg):
    picture = np.broadcast_to(np.uint8(9), (6000, 8000, 3))
    with pytest.raises(CSDError, match="result would have 3072 megapixels"):
        Enhancer(torch.nn.Upsample(scale_factor=8))(picture)
    with pytest.raises(CSDError, match="up to 9 megapixels"):
        csd_lpips(picture, picture, vgg_weights=str(random_vgg))
