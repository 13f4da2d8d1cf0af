import os
import pickle
import subprocess
import sys
import threading
from functools import cache
from unittest.mock import Mock

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import needs_onnx_runtime, night, write_image

from csd_basicsr import Enhancer, load_network
from csd_basicsr.inference import engines, graph_runner
from csd_basicsr.inference.graph_runner import GraphRunner
from csd_basicsr.inference.tiling import tiles
from csd_basicsr.tuning.machine import cpu_threads
from csd_basicsr.weights import SHIPPED, locate

with_graphs = cache(lambda name: Enhancer(name, quick_start=True))
with_torch = cache(lambda name: Enhancer(locate(name), device="cpu", full_precision=True))


def uses_graphs(enhancer):
    return all(isinstance(runner, GraphRunner) for runner in enhancer._runners)


@needs_onnx_runtime
@pytest.mark.parametrize("name", SHIPPED)
@given(size=st.tuples(st.integers(1, 90), st.integers(1, 90)), channels=st.integers(1, 4), gain=st.floats(0.1, 5))
def test_the_graphs_hold_the_shipped_weights(name, size, channels, gain):
    """If not, run scripts/export_graphs.py."""
    picture = (np.dstack([night(0, (90, 90))] * 2)[: size[0], : size[1], :channels] * gain / 255).astype(np.float32)
    assert uses_graphs(with_graphs(name)) and not uses_graphs(with_torch(name))
    assert with_graphs(name)._runners[0].description == load_network(name).description
    for strength in (1, 1.7) if with_graphs(name).acts_on_light else (1,):
        assert np.abs(with_graphs(name)(picture, strength) - with_torch(name)(picture, strength)).max() < 0.1 / 255


@needs_onnx_runtime
@pytest.mark.parametrize("name", ["photo", "lol"])
@pytest.mark.parametrize("threads", [2, 3, 8])
def test_tiles_side_by_side_give_the_whole_picture(name, threads, monkeypatch):
    monkeypatch.setattr(graph_runner, "cpu_threads", lambda: threads)
    picture = night(1, (403, 605))
    assert np.abs(with_graphs(name)(picture / 255) - with_torch(name)(picture / 255)).max() < 0.1 / 255


@given(st.integers(400, 5000), st.integers(400, 5000), st.integers(1, 4))
def test_every_worker_gets_as_many_tiles(height, width, workers):
    assert len(tiles(height, width, 560, 32, 8, workers)) % workers == 0


@needs_onnx_runtime
def test_an_error_in_another_threads_tile_reaches_the_caller(monkeypatch):
    def run(*_arguments):
        both.wait(10)
        if threading.current_thread() is not threading.main_thread():
            raise RuntimeError("broken")

    enhancer, both = Enhancer(device="cpu"), threading.Barrier(2)
    monkeypatch.setattr(graph_runner, "cpu_threads", lambda: 2)
    monkeypatch.setattr(GraphRunner, "run", run)
    with pytest.raises(RuntimeError, match="broken"):
        enhancer(night(0, (400, 600)))


@pytest.mark.parametrize(
    ("models", "device", "quick_start", "has_driver", "expected"),
    [
        (["photo"], None, False, False, True),
        (["photo", "lol"], "cpu", False, True, True),
        (["photo"], None, False, True, False),
        (["photo"], None, True, True, True),
        (["photo"], "cuda", True, True, False),
        (["lite-lol"], None, False, False, False),
        (["lite-lol"], None, True, False, True),
        (["photo", "mine.pth"], None, True, False, False),
    ],
)
def test_which_engine_runs(models, device, quick_start, has_driver, expected, monkeypatch):
    monkeypatch.setattr(engines, "may_have_gpu", lambda: has_driver)
    monkeypatch.setattr(engines, "has_onnx_runtime", lambda: True)
    best_device = "cuda" if has_driver else "cpu"
    monkeypatch.setattr(engines, "_working_device", lambda asked: torch.device(asked or best_device))
    engine = engines.choose_engine(
        models, network_type=None, device=device, full_precision=False, quick_start=quick_start
    )
    assert (engine == engines.ONNX_RUNTIME) == expected


@needs_onnx_runtime
@pytest.mark.parametrize("name", ["photo", "lite-lol"])
def test_a_small_job_imports_no_torch_and_leaves_no_telemetry(name, tmp_path):
    """ONNX Runtime stores a device's identifier under the home folder as soon as it may report."""
    write_image(tmp_path / "a.png", night(0))
    (home := tmp_path / "home").mkdir()
    program = f"""
import os, sys
from csd_basicsr.cli import main
assert main(["enhance", "a.png", "--model", {name!r}]) == 0
assert "onnxruntime" in sys.modules and "torch" not in sys.modules and os.environ["ORT_DISABLE_TELEMETRY"] == "1"
"""
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, env={"HOME": str(home)}, check=True)
    assert not list(home.iterdir())
    assert cv2.imread(str(tmp_path / "enhanced/a.png")).mean() > 2 * night(0).mean()


@needs_onnx_runtime
def test_an_enhancer_that_has_run_can_be_pickled():
    result = with_graphs("photo")(night(0), 1.5)
    assert np.array_equal(pickle.loads(pickle.dumps(with_graphs("photo")))(night(0), 1.5), result)


@needs_onnx_runtime
def test_running_out_of_memory_is_a_memory_error():
    graph = graph_runner.Graph("photo", "tile")
    graph.session = Mock(run=Mock(side_effect=Exception("Failed to allocate memory for requested buffer of size 9")))
    with pytest.raises(MemoryError):
        graph()


@pytest.mark.parametrize(("asked", "expected"), [("3", 3), ("0", cv2.getNumberOfCPUs()), ("", cv2.getNumberOfCPUs())])
def test_openmps_variable_limits_the_threads_without_torch(asked, expected, monkeypatch):
    monkeypatch.delitem(sys.modules, "torch")
    monkeypatch.setitem(os.environ, "OMP_NUM_THREADS", asked)
    assert cpu_threads() == expected


def test_without_onnx_runtime_pytorch_enhances_and_export_says_why_it_cannot(basicsr, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert np.array_equal(Enhancer(device="cpu")(night(0)), with_torch("photo")(night(0)))
    basicsr("enhance", write_image("a.png", night(0)))
    assert cv2.imread("enhanced/a.png").mean() > 2 * night(0).mean()
    message = basicsr("export", "-o", "model.onnx", status=1).err
    assert "onnxruntime" in message and "Python 3.14" in message and not os.path.lexists("model.onnx")
