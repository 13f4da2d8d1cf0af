"""Other people's weights, from the file alone."""

from pathlib import Path

import cv2
import numpy as np
import pytest
import spandrel
import torch
from basicsr.archs import build_network
from safetensors.torch import save_file
from spandrel.architectures import ESRGAN, RCAN, DnCNN, FFTformer, HVICIDNet, NAFNet, RetinexFormer, SCUNet, SwinIR
from support import CAN_EXPORT, checkpoint, night, read_scores, same_tensors, write_image
from torch import nn
from torch.testing import assert_close

from csd_basicsr import CSDError, Enhancer, load_network
from csd_basicsr.inference.graph_runner import onnx_runtime

SMALL = {
    "ESRGAN": lambda: ESRGAN.ESRGAN(num_filters=8, num_blocks=1, scale=2),
    "SwinIR": lambda: SwinIR.SwinIR(embed_dim=12, depths=[2], num_heads=[2], window_size=8, img_size=16),
    "NAFNet": lambda: NAFNet.NAFNet(width=4, enc_blk_nums=[1, 1], dec_blk_nums=[1, 1]),
    "SCUNet": lambda: SCUNet.SCUNet(config=[1] * 7),
    "DnCNN": lambda: DnCNN.DnCNN(in_nc=3, out_nc=3, nc=4, nb=4),
    "RetinexFormer": lambda: RetinexFormer.RetinexFormer(n_feat=8, stage=1, num_blocks=[1, 1, 1]),
    "RCAN": lambda: RCAN.RCAN(n_resgroups=1, n_resblocks=1, n_feats=16, scale=2),  # overwrites its input
    "FFTformer": lambda: FFTformer.FFTformer(dim=4, num_blocks=[1, 1, 1], num_refinement_blocks=1),  # 5-D weights
    "HVI-CIDNet": lambda: HVICIDNet.HVICIDNet(channels=[8, 8, 16, 16]),
}
BASICSRS = {  # with the key that their authors publish them under
    "params_ema": {"type": "RRDBNet", "num_in_ch": 3, "num_out_ch": 3, "num_feat": 8, "num_block": 1},
    "params": {"type": "SwinIR", "embed_dim": 12, "depths": [2], "num_heads": [2], "window_size": 8, "img_size": 16}
    | {"upscale": 2, "upsampler": "pixelshuffle"},
}
IMAGE = torch.rand(1, 3, 37, 51, generator=torch.Generator().manual_seed(0))
pytestmark = pytest.mark.usefixtures("basicsr")


def published(name, file="theirs.pth"):
    torch.manual_seed(0)
    torch.save(SMALL[name]().state_dict(), file)
    return file


@pytest.mark.parametrize("name", SMALL)
@torch.no_grad()
def test_a_file_gives_what_spandrel_does_alone_and_from_a_chains_checkpoint(name):
    theirs = spandrel.ModelLoader().load_from_file(published(name))(IMAGE.clone())
    assert_close(load_network("theirs.pth")(IMAGE).clamp(0, 1), theirs)
    pixels = Enhancer("theirs.pth", full_precision=True)(IMAGE[0].permute(1, 2, 0).numpy())
    assert_close(torch.from_numpy(pixels).permute(2, 0, 1)[None], theirs, atol=1e-3, rtol=0)

    chain = load_network(["lite-lol", "theirs.pth"])
    torch.save(chain.state_dict(), "chain.pth")
    Path("theirs.pth").unlink()
    assert_close(load_network("chain.pth")(IMAGE), chain(IMAGE))
    assert b"theirs.pth" not in Path("chain.pth").read_bytes()


@pytest.mark.parametrize("name", ["ours", "DnCNN"])
@pytest.mark.parametrize("wrapper", ["safetensors", "state_dict", "model", "model_state_dict", "anything"])
def test_safetensors_and_wrapped_state_dicts(wrapper, name):
    plain = "lite-lol" if name == "ours" else published(name)
    state = load_network(plain).state_dict() if name == "ours" else torch.load(plain)
    if wrapper == "safetensors":
        save_file(state, file := "wrapped.safetensors")
    else:
        others = {} if wrapper == "anything" else {"epoch": 3, "optimizer": {"state": {}}}
        torch.save({wrapper: {f"module._orig_mod.{key}": state[key] for key in state}} | others, file := "wrapped.ckpt")
    assert same_tensors(load_network(file).state_dict(), load_network(plain).state_dict())


def test_loading_runs_no_code():
    class Trap:
        def __reduce__(self):
            return Path.touch, (Path("sprung"),)

    torch.save({"state_dict": SMALL["DnCNN"]().state_dict(), "extra": Trap()}, "trap.pth")
    torch.save({"state_dict": {}, "extra": Trap()}, "old_trap.pth", _use_new_zipfile_serialization=False)
    torch.save(nn.Conv2d(3, 3, 1), "old_module.pth", _use_new_zipfile_serialization=False)
    for file in ("trap.pth", "old_trap.pth", "old_module.pth"):
        with pytest.raises(CSDError, match="not a PyTorch file of tensors"):
            load_network(file)
    assert not Path("sprung").exists()


@torch.no_grad()
def test_a_grey_network_runs_on_each_channel_and_others_are_refused():
    torch.save((grey := DnCNN.DnCNN(nc=4, nb=4).eval()).state_dict(), "grey.pth")
    assert_close(load_network("grey.pth")(IMAGE)[0], grey(IMAGE[0, :, None])[:, 0])
    torch.save(DnCNN.DnCNN(in_nc=4, out_nc=4, nc=4, nb=4).state_dict(), "raw.pth")
    with pytest.raises(CSDError, match="does not turn one RGB or grey picture into another"):
        load_network("raw.pth")
    torch.save(nn.Linear(2, 2).state_dict(), "unknown.pth")
    with pytest.raises(CSDError, match="none that spandrel knows"):
        load_network("unknown.pth")


@pytest.mark.parametrize("key", BASICSRS)
def test_basicsrs_upscalers_chain_after_photo_through_every_command(key, basicsr):
    torch.manual_seed(0)
    upscaler = build_network(BASICSRS[key]).eval()
    nn.init.constant_(upscaler.conv_last.bias, 0.3)
    torch.save({key: upscaler.state_dict()}, "sr.pth")
    write_image("in/a.png", dark := night(0, (163, 45)))
    image = torch.from_numpy(dark[..., ::-1] / np.float32(255)).permute(2, 0, 1)[None]
    with torch.no_grad():
        bright = load_network("photo")(image).clamp(0, 1)
        whole = upscaler(nn.functional.pad(bright, (0, 3, 0, 5), "reflect") if key == "params" else bright)
    scale = whole.shape[3] // 45
    expected = (whole[0, :, : 163 * scale, : 45 * scale].clamp(0, 1) * 255).permute(1, 2, 0).numpy()[..., ::-1]

    models = "--model", "photo", "--model", "sr.pth"
    basicsr("enhance", "in", "-o", "out", *models, "--tile", "48", "--full-precision")
    assert np.abs(cv2.imread("out/a.png") - expected).max() < 1 and expected.std() > 1

    network = (
        "network_g={type: CSDChain, stages: [{weights: photo}, {weights: sr.pth}]}",
        "path=none",
        "val:metrics=none",
    )
    basicsr.test(*network, "val:tile=48", "datasets={test: {name: mine, type: SingleImageDataset, dataroot_lq: in}}")
    assert np.abs(cv2.imread("results/run/visualization/mine/a_run.png") - expected).max() < 1

    if not CAN_EXPORT:
        assert "onnxruntime" in basicsr("export", *models, "-o", "chain.onnx", status=1).err
    else:
        basicsr("export", *models, "-o", "chain.onnx")
        [exported] = onnx_runtime().InferenceSession("chain.onnx").run(None, {"image": image.numpy()})
        assert np.abs(255 * exported[0].transpose(1, 2, 0)[..., ::-1] - expected).max() < 0.5


def test_a_published_network_is_tested_with_no_network_g_and_fine_tuned_in_a_chain(basicsr, lol):
    basicsr.test("network_g=none", f"path:pretrain_network_g={published('DnCNN')}")
    assert len(read_scores("results/run/scores/LOL.csv")) == 3
    chain = "network_g={type: CSDChain, stages: [{weights: lite-lol, frozen: true}, {weights: theirs.pth}]}"
    basicsr.train(chain, "train:total_iter=2")
    basicsr.resume(chain)
    tuned = load_network(checkpoint()).stages[1].network.model.state_dict()
    assert tuned.keys() == torch.load("theirs.pth").keys() and not same_tensors(tuned, torch.load("theirs.pth"))
    Path("theirs.pth").unlink()
    basicsr.test("network_g={type: CSDChain}")
    untrained = "network_g={type: CSDChain, stages: [{weights: lol}, {network: {type: SLiteCSDNet}}]}", "path=none"
    assert "a random network would be scored" in basicsr.test(*untrained, status=1).err


def test_an_enhancer_takes_modules_and_lists_and_leaves_them_as_they_were():
    ours, halving, picture = (
        load_network("lite-lol").train(),
        nn.Conv2d(3, 3, 1, bias=False),
        night(0) / np.float32(255),
    )
    halving.weight.data = torch.eye(3)[..., None, None] / 2
    layers = [type(layer) for layer in ours.modules()]
    chained = Enhancer([ours, halving], full_precision=True)(picture)
    assert np.allclose(chained, Enhancer("lite-lol", full_precision=True)(picture) / 2, atol=1e-5)
    assert np.allclose(Enhancer(halving, full_precision=True)(picture), picture / 2)
    assert ours.training and halving.training and [type(layer) for layer in ours.modules()] == layers
    for wrong, words in (([], "needs `stages`"), (3, "Expected a name")):
        with pytest.raises(CSDError, match=words):
            Enhancer(wrong)
