"""Weights that are laid out for another network than the option file's."""

import re

import pytest
import torch
from basicsr.archs import build_network
from support import AS_STOCK, checkpoint, saved, scene, write_image
from torch.testing import assert_close

from csd_basicsr import load_network
from csd_basicsr.foreign.chain import CSDChain
from csd_basicsr.foreign.fitting import load_weights

RRDB = {"type": "RRDBNet", "num_in_ch": 3, "num_out_ch": 3, "num_feat": 8, "num_block": 2}
FIRST_LAYOUT = {
    "conv_first": "model.0",
    r"body\.(\d)\.rdb(\d)\.(conv\d)": r"model.1.sub.\1.RDB\2.\3.0",
    "conv_body": "model.1.sub.2",
    "conv_up1": "model.3",
    "conv_up2": "model.6",
    "conv_hr": "model.8",
    "conv_last": "model.10",
}
SECOND_LAYOUT = {
    r"body\.(\d)\.rdb": r"RRDB_trunk.\1.RDB",
    "conv_body": "trunk_conv",
    "conv_up": "upconv",
    "conv_hr": "HRconv",
}
STILL = *AS_STOCK, "val=none", "train:total_iter=1", "train:optim_g:lr=0"


def esrgan_file(layout=FIRST_LAYOUT):
    weights = build_network(RRDB).state_dict()
    for ours, theirs in layout.items():
        weights = {re.sub(f"^{ours}", theirs, key): value for key, value in weights.items()}
    torch.save(weights, "esrgan.pth", _use_new_zipfile_serialization=False)
    return "esrgan.pth"


@pytest.mark.parametrize("layout", [FIRST_LAYOUT, SECOND_LAYOUT], ids=["first", "second"])
def test_an_old_esrgan_file_loads_into_rrdbnet_as_spandrel_reads_it(layout, basicsr, lol):
    file, image = esrgan_file(layout), torch.rand(1, 3, 32, 32)
    data = "datasets:train={name: x4, type: CSDPairedDataset, dataroot_lq: low, dataroot_gt: high}"
    sizes = "datasets:train:gt_size=32", "datasets:train:batch_size_per_gpu=1", "scale=4"
    write_image("low/0.png", scene(0, (8, 8)))
    write_image("high/0.png", scene(0, (32, 32)))
    basicsr.train(*STILL, data, *sizes, f"network_g={RRDB}", f"path:pretrain_network_g={file}")
    expected = load_network(file)(image)
    assert_close(load_network(checkpoint())(image), expected)
    assert_close(CSDChain([{"network": RRDB, "weights": file}])(image), expected)


@pytest.mark.parametrize("strict", ["true", "false"])
def test_a_published_file_of_another_network_is_told_the_way_that_loads_it(strict, basicsr, lol):
    weights = f"path:pretrain_network_g={esrgan_file()}", f"path:strict_load_g={strict}"
    log = basicsr.train(*STILL, *weights, status=1).err
    assert "none of its layers fits LiteCSDNet. It holds a published ESRGAN" in log and "type: CSDChain" in log
    assert "RDB1" not in log


@pytest.mark.parametrize(
    ("change", "strict", "words"),
    [
        ({"num_feat": 4}, "false", "none of its layers fits RRDBNet"),  # only some biases do
        ({"num_feat": 4}, "true", "conv_first.weight is (8, 3, 3, 3) in the file and (4, 3, 3, 3) here"),
        ({"num_block": 3}, "true", "the file lacks 30 tensors, such as body.2.rdb1.conv1.weight."),
    ],
)
def test_weights_of_other_settings_are_refused_in_a_few_lines(change, strict, words, basicsr, lol):
    weights = f"path:pretrain_network_g={saved(build_network(RRDB))}", f"path:strict_load_g={strict}"
    message = basicsr.train(*STILL, f"network_g={RRDB | change}", *weights, status=1).err.partition("basicsr: ")[2]
    assert words in message and len(message.splitlines()) <= 4


@pytest.mark.parametrize("strict", [True, False])
def test_a_network_may_rename_the_weights_itself(strict):
    network, weight = torch.nn.Conv2d(1, 1, 1, bias=False), torch.ones(1, 1, 1, 1)
    network.register_load_state_dict_pre_hook(lambda _, weights, *__: weights.update(weight=weights.pop("old")))
    load_weights({"old": weight}, network, strict)
    assert torch.equal(network.weight, weight)


def test_loading_that_is_not_strict_takes_the_layers_that_fit(basicsr, lol):
    file = saved(build_network(RRDB | {"scale": 2}))
    network = f"network_g={RRDB | {'scale': 1}}"
    basicsr.train(*STILL, network, f"path:pretrain_network_g={file}", "path:strict_load_g=false")
    assert torch.equal(*(torch.load(path)["params"]["conv_hr.weight"] for path in (file, checkpoint())))
