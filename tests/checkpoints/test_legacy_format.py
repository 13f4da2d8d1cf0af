"""Files from before PyTorch 1.6."""

import io
import pickle
from collections import OrderedDict
from pathlib import Path

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from spandrel.architectures.DnCNN import DnCNN
from support import AS_STOCK, same_tensors
from torch.serialization import MAGIC_NUMBER, PROTOCOL_VERSION
from torchvision.models import vgg

from csd_basicsr import CSDError, load_network
from csd_basicsr.checkpoints.reading import read_saved

DTYPES = torch.float32, torch.float64, torch.float16, torch.bfloat16, torch.int64, torch.uint8, torch.bool
VALUES = torch.arange(6.0)


def saved_as_legacy(value, path):
    torch.save(value, path, _use_new_zipfile_serialization=False)
    return Path(path)


def written_by_hand(path, *, count=6, view=None, size=6, keys=("0",)):
    """One tensor on a GPU, over a storage of `VALUES`, with whatever claims about them a test needs."""
    storage = object()

    class Tensor:
        def __reduce__(self):
            return torch._utils._rebuild_tensor_v2, (storage, 0, (size,), (1,), False, OrderedDict())

    class Pickler(pickle.Pickler):
        def persistent_id(self, value):
            return ("storage", torch.FloatStorage, "0", "cuda:0", count, view) if value is storage else None

    file = io.BytesIO()
    for part in (MAGIC_NUMBER, PROTOCOL_VERSION, {}, Tensor(), list(keys)):
        Pickler(file, protocol=2).dump(part)
    path.write_bytes(file.getvalue() + len(VALUES).to_bytes(8, "little") + VALUES.numpy().tobytes())
    return path


@given(st.lists(st.tuples(st.sampled_from(DTYPES), st.lists(st.integers(0, 4), max_size=4)), max_size=5))
def test_tensors_and_their_views_come_back_as_they_were_saved(tmp_path_factory, layouts):
    random = torch.Generator().manual_seed(0)
    tensors = [torch.randint(0, 99, shape, generator=random).to(dtype) for dtype, shape in layouts]
    tensors += [tensor.flatten()[1::2] for tensor in tensors]
    value = {"tensors": tensors, "name": "é", "step": 3}
    read = read_saved(saved_as_legacy(value, tmp_path_factory.mktemp("legacy") / "a.pth"))
    torch.testing.assert_close(read.pop("tensors"), tensors, atol=0, rtol=0)
    assert read == {"name": "é", "step": 3}


def test_a_storage_from_a_gpu_and_a_part_of_one(tmp_path):
    assert torch.equal(read_saved(written_by_hand(tmp_path / "a.pth")), VALUES)
    assert torch.equal(read_saved(written_by_hand(tmp_path / "a.pth", view=("1", 2, 3), size=3)), VALUES[2:5])


@pytest.mark.parametrize(
    "claims", [{"count": 10**12}, {"count": -1}, {"count": 7}, {"size": 10**6}, {"keys": ()}, {"keys": ("0", "1")}]
)
def test_a_file_that_claims_what_it_does_not_hold_is_refused(claims, tmp_path):
    with pytest.raises(CSDError, match="damaged"):
        read_saved(written_by_hand(tmp_path / "a.pth", **claims))


def test_a_file_that_is_cut_off_anywhere_is_refused(tmp_path):
    content = (file := saved_as_legacy({"weight": VALUES}, tmp_path / "a.pth")).read_bytes()
    for length in range(len(content)):
        file.write_bytes(content[:length])
        with pytest.raises(CSDError, match="cut off"):
            read_saved(file)


def test_a_published_network_loads(tmp_path):
    weights = DnCNN(in_nc=3, out_nc=3, nc=4, nb=4).state_dict()
    network = load_network(saved_as_legacy(weights, tmp_path / "dncnn.pth"))
    assert same_tensors(network.stages[0].network.model.state_dict(), weights)


def test_basicsrs_own_perceptual_loss_reads_its_vgg(basicsr, lol, monkeypatch):
    small = torch.nn.ModuleDict({"features": vgg.make_layers([4, 4])})
    monkeypatch.setattr(vgg, "vgg19", lambda **_: small)
    weights = {key: torch.rand_like(value) for key, value in small.state_dict().items()}
    monkeypatch.setattr("basicsr.archs.vgg_arch.VGG_PRETRAIN_PATH", saved_as_legacy(weights, "vgg19.pth"))
    basicsr.train(*AS_STOCK, "train:perceptual_opt={type: PerceptualLoss, layer_weights: {conv1_2: 1}}")
    assert same_tensors(small.state_dict(), weights)
