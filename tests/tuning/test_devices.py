"""The GPU path, as far as stand-ins and meta tensors can show it."""

import ctypes
import platform
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from unittest.mock import MagicMock, Mock, patch

import numpy as np
import pytest
import torch
from support import AS_STOCK, WITH_PLUGIN, night, steps, write_image
from torch import nn

from csd_basicsr import Enhancer
from csd_basicsr.foreign.chain import ChainStage
from csd_basicsr.host import distributed, loader
from csd_basicsr.host.model import HostModel
from csd_basicsr.host.supervisor import Supervisor
from csd_basicsr.inference.torch_runner import TorchRunner
from csd_basicsr.losses.vgg import load_vgg16_features
from csd_basicsr.tuning import allocator, kernels
from csd_basicsr.tuning.devices import is_out_of_memory
from csd_basicsr.weights import locate

NO_KERNELS = "CUDA error: no kernel image is available for execution on the device"
OLD_DRIVER = "The NVIDIA driver on your system is too old (found version 11040)"


@pytest.fixture(params=[NO_KERNELS, OLD_DRIVER], ids=["no kernels", "old driver"])
def broken_gpu(request, monkeypatch):
    def ones(*size, real=torch.ones, **keywords):
        if str(keywords.get("device")).startswith("cuda"):
            raise RuntimeError(request.param)
        return real(*size, **keywords)

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr("csd_basicsr.inference.engines.may_have_gpu", lambda: True)
    monkeypatch.setattr(torch, "ones", ones)
    return request.param


def test_a_gpu_that_cannot_work_stops_training_at_the_start(broken_gpu, basicsr, lol):
    error = basicsr.train("num_gpu=1", status=1).err
    assert broken_gpu in error and "Update the driver" in error and "num_gpu=0" in error


def test_enhancing_goes_on_with_the_cpu_unless_the_gpu_was_named(broken_gpu, basicsr):
    with pytest.warns(UserWarning, match="Update the driver.*Going on with the CPU"):
        assert Enhancer().device == "cpu"
    write_image("a.png", night(0))
    assert broken_gpu in basicsr("enhance", "a.png", "--device", "cuda", status=1).err


def test_tiles_are_sized_to_the_network_and_the_free_memory():
    def side(network, gigabytes):
        runner = TorchRunner(ChainStage(network).eval(), torch.device("cpu"), full_precision=True, tile=None)
        return runner._largest_tile(gigabytes * 2**30) + 2 * runner.description.overlap

    esrgan = {"type": "RRDBNet", "num_in_ch": 3, "num_out_ch": 3, "num_block": 1}
    needed_per_pixel = 35e9 / 2048**2  # as reported of RRDBNet at x4
    assert all(0.1 < side(esrgan, free) ** 2 * needed_per_pixel / (free * 2**30) < 0.5 for free in (2, 8, 24))
    assert side({"type": "FastCSDNet"}, 8) > 2048


@pytest.mark.parametrize("error", [torch.OutOfMemoryError("CUDA"), RuntimeError("MPS backend out of memory")])
def test_tiles_shrink_when_memory_runs_out(error):
    def limited(_network, inputs):
        if inputs[0][0, 0].numel() > limit:
            raise error

    enhancer, photo, limit = Enhancer(locate("photo"), device="cpu", full_precision=True), night(0, (400, 500)), 70_000
    whole = enhancer(photo)
    enhancer._runners[0].network.register_forward_pre_hook(limited)
    assert np.abs(enhancer(photo).astype(int) - whole).max() <= 1
    limit = 0
    with pytest.raises(MemoryError):
        enhancer(photo)


def test_threads_take_turns_on_a_gpu_in_true_fp32():
    runner, inside, seen = TorchRunner.__new__(TorchRunner), [], []
    runner.device = torch.device("mps")

    def work(_):
        with runner._holding_device():
            inside.append(1)
            time.sleep(0.01)
            seen.append((len(inside), torch.backends.cudnn.allow_tf32))
            inside.pop()

    list(ThreadPoolExecutor(4).map(work, range(8)))
    assert set(seen) == {(1, False)} and torch.backends.cudnn.allow_tf32


@pytest.mark.parametrize(
    ("model", "trains_in_tf32"), [(["tuned=false"], False), (AS_STOCK, True)], ids=["ours", "stock"]
)
def test_fp32_is_not_tf32(model, trains_in_tf32, basicsr, lol):
    def note(module, _inputs):
        if isinstance(module, nn.Conv2d):
            seen.add((torch.is_grad_enabled(), torch.backends.cudnn.allow_tf32, torch.backends.cudnn.benchmark))

    seen = set()
    with nn.modules.module.register_module_forward_pre_hook(note):
        basicsr.train(*model, "train:total_iter=1", "logger:use_tb_logger=false")
    assert seen == {(True, trains_in_tf32, True), (False, False, True)}


def test_a_prefetched_batch_is_marked_as_used_by_the_training_stream():
    batch = {"lq": MagicMock(torch.Tensor, is_cuda=True), "lq_path": ["a"]}
    with patch.object(torch.cuda, "current_stream") as stream:
        Supervisor.feed_data(supervisor := Mock(), batch)
    batch["lq"].record_stream.assert_called_once_with(stream())
    supervisor.model.feed_data.assert_called_once_with(batch)


def test_num_gpu_is_how_many_are_used():
    model = SimpleNamespace(opt={"dist": False, "num_gpu": 2}, device=torch.device("meta"))
    with patch.object(nn, "DataParallel") as parallel:
        HostModel.model_to_device(model, nn.Identity())
    assert parallel.call_args.kwargs == {"device_ids": [0, 1]}


def test_nccl_is_the_only_transport(monkeypatch):
    monkeypatch.setattr(distributed, "_take_gpu", Mock())
    monkeypatch.setattr(distributed, "dist", dist := Mock())
    with (
        patch.dict("os.environ", RANK="0", WORLD_SIZE="2"),
        patch.object(torch.cuda, "device_count", return_value=1),
        patch.object(torch, "tensor", return_value=0) as tensor,
        patch.object(torch.cuda, "current_device", return_value=0),
        distributed.launched("pytorch", True, {}) as ranks,
    ):
        ranks.maximum(0)
    assert dist.init_process_group.call_args.args == ("nccl",) and not dist.new_group.called
    assert tensor.call_args.kwargs == {"device": "cuda"} and dist.all_reduce.called


def test_workers_are_spawned_under_nccl_and_give_the_same_batches(basicsr, lol):
    watched = WITH_PLUGIN, "model_type=WatchedModel", "datasets:train:type=FixedCrops"
    basicsr.train(*watched)
    with patch.object(loader, "_is_under_nccl"), patch("os.fork", side_effect=AssertionError):
        basicsr.train(*watched, "name=spawned", "datasets:train:num_worker_per_gpu=1")
    assert steps() == steps(name="spawned")


def test_on_cuda_upsampling_learns_in_fp32():
    features = Mock(is_cuda=True, requires_grad=True, float=lambda: torch.ones(1, 1, 2, 2))
    assert kernels.FastUpsample(scale_factor=2, mode="bilinear")(features).dtype == torch.float32


def test_the_perceptual_loss_never_waits_for_the_device(random_vgg):
    vgg = load_vgg16_features(random_vgg).to("meta")  # whose tensors have no values to wait for
    assert vgg(torch.empty(1, 3, 16, 16, device="meta")).shape == (1, 512, 2, 2)


@pytest.mark.parametrize(("most", "settled"), [(128, [-3, -1, -2]), (32, [-3, -3, -1, -2]), (0, [-3, -3])])
def test_the_allocator_is_tuned_only_if_glibc_takes_a_threshold(most, settled):
    library = Mock(mallopt=Mock(side_effect=lambda setting, size: setting != -3 or size <= most * 2**20))
    with patch.object(ctypes, "CDLL", return_value=library), patch.object(platform, "libc_ver", lambda: ("glibc", "")):
        allocator.keep_freed_memory.__wrapped__()
    assert [call.args[0] for call in library.mallopt.call_args_list] == settled


@pytest.mark.parametrize("model", ["photo", "slite-lol"])
def test_an_enhancer_works_in_a_forked_pool(model):
    program = f"""
import multiprocessing, numpy, torch, csd_basicsr
torch.set_num_threads(2)
enhancer, photo = csd_basicsr.Enhancer({model!r}, device="cpu"), numpy.full((400, 600, 3), 20, "u1")
here = enhancer(photo, 0.9)
with multiprocessing.get_context("fork").Pool(2) as pool:
    results = pool.starmap_async(enhancer, [(photo, 0.9)] * 3).get(20)
assert all(abs(result.astype(int) - here).max() <= 1 for result in results)
"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize(
    "setting",
    [
        "pass",
        "backends.fp32_precision = 'tf32'",
        "backends.fp32_precision = 'ieee'",
        "cudnn.conv.fp32_precision = 'ieee'",
    ],
)
def test_a_programs_own_precision_is_set_aside_and_given_back(setting):
    program = f"""
from torch import backends
from torch.backends import cudnn
from csd_basicsr.tuning.precision import without_tf32
{setting}
before = cudnn.conv.fp32_precision
with without_tf32():
    assert cudnn.conv.fp32_precision == "ieee" and not cudnn.allow_tf32
assert cudnn.conv.fp32_precision == before
backends.fp32_precision = "ieee"
assert cudnn.conv.fp32_precision == "ieee"
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_running_out_of_memory_on_windows_is_recognised():
    assert is_out_of_memory(RuntimeError("DefaultCPUAllocator: not enough memory: you tried to allocate 9 bytes."))
