import json
import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from basicsr.models.sr_model import SRModel
from basicsr.utils import imwrite, tensor2img
from support import AS_STOCK, FIXTURES, OPTIONS, checkpoint, same_tensors

from csd_basicsr import CSDError, load_network
from csd_basicsr.networks.csd import NETWORKS, LiteCSDNet
from csd_basicsr.networks.fast import FastCSDNet
from csd_basicsr.networks.settings_record import RECORD_KEY
from csd_basicsr.storage.images import decode


@pytest.mark.parametrize("name", NETWORKS)
def test_a_file_saved_by_plain_basicsr_rebuilds_its_network(name, tmp_path):
    settings = {"type": name, "widths": [4, 6, 8], "guidance": "none", "floor": 0.125}
    opt = {"num_gpu": 0, "is_train": False, "dist": False, "network_g": settings, "path": {"models": tmp_path}}
    model = SRModel(opt)
    model.save(0, -1)
    rebuilt, image = load_network(tmp_path / "net_g_latest.pth"), torch.rand(1, 3, 9, 9)
    assert type(rebuilt) is NETWORKS[name] and rebuilt.settings == model.net_g.settings
    assert torch.equal(rebuilt(image), model.net_g.eval()(image))


def test_the_ema_weights_are_preferred(tmp_path):
    saved = {"params": LiteCSDNet().state_dict(), "params_ema": LiteCSDNet().state_dict()}
    torch.save(saved, tmp_path / "net.pth")
    assert same_tensors(load_network(tmp_path / "net.pth").state_dict(), saved["params_ema"])


def test_loading_a_state_dict_brings_its_floor_and_guidance(releases):
    network = LiteCSDNet()
    network.load_state_dict(load_network(releases["LiteCSDNet"]).state_dict())
    assert (network.settings.floor, network.settings.guidance) == (1e-6, "max_edge")


@pytest.mark.parametrize("folder", ["weights", "csdnet_or_csdgan", "LiteCSDNet_LOL"])
def test_csdgan_is_never_guessed(folder, releases, tmp_path):
    file = shutil.copytree(releases["CSDNet"].parent, tmp_path / folder) / "weight.pth"
    with pytest.raises(CSDError, match="network_type"):
        load_network(file)
    assert [load_network(file, name).settings.residual for name in ("CSDNet", "CSDGAN")] == [False, True]


def test_a_wrong_explicit_type_is_refused(releases):
    with pytest.raises(CSDError, match="holds a LiteCSDNet, not a CSDNet"):
        load_network(releases["LiteCSDNet"], "CSDNet")


class RunsCode:
    def __reduce__(self):
        return os.mkdir, ("ran",)


def newer_format():
    return LiteCSDNet().state_dict() | {RECORD_KEY: torch.tensor(list(json.dumps({"format": 99}).encode())).byte()}


@pytest.mark.parametrize("legacy", [False, True])
@pytest.mark.parametrize(
    "content",
    [
        lambda: {"params": RunsCode()},
        lambda: [1, 2],
        lambda: {"iter": 5, "optimizers": []},
        lambda: {"params": torch.nn.Conv2d(3, 3, 1).state_dict()},
        lambda: {"attention_conv10.weight": torch.zeros(1)},
        lambda: dict(list(LiteCSDNet().state_dict().items())[:-1]),
        newer_format,
    ],
)
def test_a_wrong_file_is_named_and_runs_no_code(content, legacy, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.save(content(), "wrong.pth", _use_new_zipfile_serialization=not legacy)
    with pytest.raises(CSDError, match=r"wrong\.pth"):
        load_network("wrong.pth")
    assert not Path("ran").exists()


@pytest.mark.parametrize("share", [0, 0.001, 0.1, 0.5, 0.999])
def test_a_cut_off_file_is_named(share, releases, tmp_path):
    torch.save({"params": LiteCSDNet().state_dict()}, tmp_path / "ours.pth")
    for whole in (tmp_path / "ours.pth", releases["LiteCSDNet"]):
        (cut := tmp_path / "cut.pth").write_bytes(whole.read_bytes()[: int(share * whole.stat().st_size)])
        with pytest.raises(CSDError, match=f"{re.escape(str(cut))}.*cut off"):
            load_network(cut)


@pytest.mark.parametrize("model", ["CSDNetModel", "SRModel"])
@pytest.mark.parametrize("name", NETWORKS)
def test_basicsr_test_takes_the_authors_files(name, model, releases, basicsr):
    expected = np.load(FIXTURES / "expected.npz")
    imwrite(expected["input"][..., ::-1], "photos/a.png")
    photos = "datasets:test={name: photos, type: CSDPairedDataset, dataroot_lq: photos, dataroot_gt: photos}"
    basicsr.test(photos, f"model_type={model}", f"network_g:type={name}", f"path:pretrain_network_g={releases[name]}")
    result = decode(Path("results/run/visualization/photos/a_run.png").read_bytes())
    np.testing.assert_allclose(result, tensor2img(torch.from_numpy(expected[name])), atol=1)


@pytest.mark.parametrize("model", [(), AS_STOCK])
def test_fine_tuning_the_authors_file_keeps_its_settings(model, releases, basicsr, lol):
    basicsr.train(*model, f"path:pretrain_network_g={releases['LiteCSDNet']}")
    assert load_network(checkpoint()).settings == load_network(releases["LiteCSDNet"]).settings


def test_options_that_contradict_the_checkpoint_are_refused_unless_not_strict(releases, basicsr, lol):
    gan_as_net = basicsr.test(
        f"path:pretrain_network_g={releases['CSDGAN']}", file=OPTIONS / "test_csdnet_lol.yml", status=1
    )
    assert "made with type: CSDGAN, but the options say type: CSDNet" in gan_as_net.err
    higher_floor = f"path:pretrain_network_g={releases['LiteCSDNet']}", "network_g:floor=0.05"
    assert "floor: 1e-06" in basicsr.train(*higher_floor, status=1).err
    basicsr.train(*higher_floor, "path:strict_load_g=false")
    settings = load_network(checkpoint()).settings
    assert (settings.floor, settings.guidance) == (0.05, "max_edge")


@pytest.mark.parametrize("network", [LiteCSDNet, FastCSDNet])
@pytest.mark.parametrize("share", [0.5, 0.3])
def test_averaged_state_dicts_load_with_their_settings(network, share, tmp_path):
    first, second = network(floor=0.2).state_dict(), network(floor=0.2).state_dict()
    mean = {key: share * first[key] + (1 - share) * second[key] for key in first}
    torch.save(mean, tmp_path / "mean.pth")
    (loaded := network()).load_state_dict(mean)
    for each in (loaded, load_network(tmp_path / "mean.pth")):
        assert each.settings.floor == 0.2 and all(
            torch.equal(value, mean[key]) for key, value in each.named_parameters()
        )


@pytest.mark.parametrize("garbled", [False, True])
def test_weights_without_a_record_load_wherever_the_network_is_named(garbled, basicsr, lol):
    own = load_network("lite-lol").state_dict()
    bare = {key: value for key, value in own.items() if key != RECORD_KEY}
    bare |= {RECORD_KEY: 3 * own[RECORD_KEY] / 3} if garbled else {}  # the sum of three overflows
    torch.save(bare, "bare.pth")
    (network := LiteCSDNet(floor=0.1)).load_state_dict(bare)
    assert network.settings.floor == 0.1
    with pytest.raises(CSDError, match="network_type"):
        load_network("bare.pth")
    assert same_tensors(load_network("bare.pth", "LiteCSDNet").state_dict(), own)
    assert (
        basicsr.test("path:pretrain_network_g=bare.pth").out
        == basicsr.test("path:pretrain_network_g=lite-lol").out.partition("\n")[2]
    )


def test_a_fast_network_of_format_2_keeps_its_glare_however_it_is_loaded(tmp_path):
    record = json.dumps({"format": 2, "type": "FastCSDNet", "grid_width": 16}).encode()
    state = (new := FastCSDNet()).state_dict() | {RECORD_KEY: torch.tensor(list(record)).byte()}
    torch.save({"params": state}, tmp_path / "old.pth")
    new.load_state_dict(state)
    expected = FastCSDNet(glare_side=5, glare_ratio=2).settings
    assert load_network(tmp_path / "old.pth").settings == new.settings == expected != FastCSDNet().settings
