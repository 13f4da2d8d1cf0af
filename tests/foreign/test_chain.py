import plugin_for_tests  # noqa: F401  # registers a user's networks
import pytest
import torch
from basicsr.archs import build_network
from hypothesis import given
from hypothesis import strategies as st
from support import AS_STOCK, checkpoint, same_tensors

from csd_basicsr import CSDError, load_network
from csd_basicsr.foreign.chain import ChainStage, CSDChain
from csd_basicsr.networks.settings_record import RECORD_KEY, encode_record

SWINIR = {"type": "SwinIR", "embed_dim": 6, "depths": [2], "num_heads": [1], "window_size": 7, "img_size": 14}
RRDBNET = {"type": "RRDBNet", "num_in_ch": 3, "num_out_ch": 3, "num_feat": 4, "num_block": 1, "num_grow_ch": 2}
MSRRESNET = {"type": "MSRResNet", "num_feat": 4, "num_block": 1, "upscale": 2}


@pytest.mark.parametrize(
    ("network", "multiple", "scale"),
    [
        (RRDBNET | {"scale": 1}, 4, 1),
        (SWINIR | {"upscale": 1}, 7, 1),
        (MSRRESNET, 1, 2),
        ({"type": "EighthsNet"}, 8, 1),
    ],
)
def test_each_stage_is_padded_as_it_needs(network, multiple, scale):
    chain = CSDChain([{"network": {"type": "SLiteCSDNet"}}, {"network": network}]).eval()
    assert chain.stages[1].description.multiple == multiple and chain.description.scale == scale

    @given(st.integers(1, 45), st.integers(1, 45))
    def takes(height, width):
        assert chain(torch.rand(1, 3, height, width)).shape == (1, 3, scale * height, scale * width)

    takes()


@given(st.integers(1, 45), st.integers(1, 45), st.integers(1, 3))
def test_padding_shifts_nothing(height, width, scale):
    stage, image = ChainStage({"type": "Enlarger", "scale_factor": scale}, multiple=8), torch.rand(1, 3, height, width)
    assert torch.equal(stage(image), stage.network(image))


@pytest.mark.parametrize("model", [(), AS_STOCK], ids=["ours", "stock"])
def test_a_frozen_stage_stays_and_the_checkpoint_alone_rebuilds_the_chain(model, releases, basicsr, lol, tmp_path):
    weights = tmp_path / "first.pth"
    weights.write_bytes(releases["LiteCSDNet"].read_bytes())
    stages = [{"network": {"type": "LiteCSDNet"}, "frozen": True}, {"network": {"type": "EighthsNet"}}]
    run = *model, f"network_g={{type: CSDChain, stages: {stages}}}", f"network_g:stages:0:weights={weights}"
    basicsr.train(*run, "train:total_iter=2")
    basicsr.resume(*run)
    weights.unlink()

    chain, early = load_network(checkpoint()), load_network(checkpoint(iteration=2))
    assert same_tensors(chain.stages[0].network.state_dict(), load_network(releases["LiteCSDNet"]).state_dict())
    assert not torch.equal(chain.stages[1].network[1].running_mean, early.stages[1].network[1].running_mean)
    image = torch.rand(1, 3, 32, 40)
    assert torch.equal(chain(image), chain.stages[1].network(chain.stages[0].network(image).clamp(0, 1)))

    thawed = "network_g:stages:0:frozen=false", f"path:pretrain_network_g={checkpoint()}", "name=joint"
    basicsr.train(*run, *thawed)
    joint = load_network(checkpoint("joint")).stages[0].network
    assert joint.settings == chain.stages[0].network.settings
    assert not torch.equal(joint.reflectance_head.weight, chain.stages[0].network.reflectance_head.weight)


def test_a_stock_stage_takes_basicsrs_checkpoint(tmp_path):
    saved = {"params_ema": build_network(MSRRESNET).state_dict()}
    torch.save(saved, tmp_path / "sr.pth")
    assert same_tensors(ChainStage(MSRRESNET, str(tmp_path / "sr.pth")).network.state_dict(), saved["params_ema"])
    with pytest.raises(CSDError, match=r"sr\.pth"):
        ChainStage(MSRRESNET | {"num_feat": 8}, str(tmp_path / "sr.pth"))


def test_a_checkpoint_with_an_unregistered_stage_says_what_to_import(tmp_path):
    record = encode_record({"type": "CSDChain", "stages": [{"network": {"type": "TheirNet"}}]})
    torch.save({RECORD_KEY: record}, tmp_path / "chain.pth")
    with pytest.raises(CSDError, match=r"chain\.pth.*TheirNet.*import the module"):
        load_network(tmp_path / "chain.pth")
