import re
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from PIL import Image
from support import ROOT, needs_onnx_runtime, night, saved

from csd_basicsr import Enhancer
from csd_basicsr.inference import export
from csd_basicsr.inference.graph_runner import onnx_runtime
from csd_basicsr.networks.catalogue import build_network

pytestmark = needs_onnx_runtime


def assert_same_at_any_size(model):
    session = onnx_runtime().InferenceSession("model.onnx")
    for size in ((1, 1), (5, 130), (64, 48), (97, 61)):
        picture = night(0, size) / np.float32(255)
        [result] = session.run(None, {"image": picture.transpose(2, 0, 1)[None]})
        assert np.abs(result[0].transpose(1, 2, 0) - Enhancer(model, full_precision=True)(picture)).max() < 0.5 / 255


def test_the_documented_program_runs_the_default_export_without_torch(basicsr):
    basicsr("export", "-o", "model.onnx")
    assert_same_at_any_size("photo")
    in_opencv = cv2.dnn.readNetFromONNX("model.onnx")
    for picture in (night(0, (64, 96)), np.pad(night(1, (97, 61)), ((9, 9), (0, 0), (0, 0)))):
        in_opencv.setInput(cv2.dnn.blobFromImage(picture, 1 / 255))
        assert (
            np.abs(255 * in_opencv.forward()[0].transpose(1, 2, 0) - Enhancer(full_precision=True)(picture)).max() < 1
        )
    assert str(ROOT).encode() not in Path("model.onnx").read_bytes()

    Image.fromarray(night(0)).save("night.jpg")
    [program] = re.findall(r"```python\n([^`]*onnxruntime[^`]*)```", (ROOT / "docs/enhancing.md").read_text())
    subprocess.run([sys.executable, "-c", f"import sys; sys.modules['torch'] = None\n{program}"], check=True)
    assert np.mean(Image.open("bright.jpg")) == pytest.approx(np.mean(Enhancer()("night.jpg")), abs=1)
    assert "--overwrite" in basicsr("export", "-o", "model.onnx", status=1).err


@pytest.mark.parametrize("name", ["LiteCSDNet", "SLiteCSDNet", "CSDGAN"])
def test_the_papers_networks(name, basicsr, releases):
    basicsr("export", "--model", releases[name], "-o", "model.onnx")
    assert_same_at_any_size(releases[name])


def test_a_chain_that_enlarges(basicsr):
    upscaler = {"type": "MSRResNet", "upscale": 2, "num_feat": 4, "num_block": 1}
    stages = [{"network": {"type": "SLiteCSDNet"}, "weights": "slite-lol"}, {"network": upscaler}]
    basicsr("export", "--model", saved(build_network({"type": "CSDChain", "stages": stages})), "-o", "model.onnx")
    assert_same_at_any_size("network.pth")


def test_a_file_that_fails_the_check_is_not_kept(basicsr, monkeypatch):
    unchanged = export.traced(
        export.Clamped(torch.nn.Identity()).eval(), {"image": torch.rand(2, 3, 8, 9)}, export.FREE_AXES
    )
    monkeypatch.setattr(export, "traced", lambda *_: unchanged)
    assert "differs from PyTorch" in basicsr("export", "-o", "model.onnx", status=1).err
    assert not list(Path().iterdir())
