"""What is compared with what. Files are made in the working directory."""

import argparse
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from benchmark import commands, inference, loading, training
from benchmark.harness import Side, in_version, paths_of
from benchmark.inference import Size
from csd_basicsr.weights import locate

SMALL, FULL_HD, TWELVE_MP = (600, 400), (1920, 1080), (4000, 3000)
RECIPE = 8, 320  # the batch and crop of train_litecsdnet_lol.yml
LMDBS = Path("datasets/lmdb/LOL/train")
QUICK = "litecsdnet_lol", "slitecsdnet_lol", "csdgan", "csdnet_lol"
LIGHT = {"LiteCSDNet": "lite-lol", "SLiteCSDNet": "slite-lol"}


@dataclass
class Row:
    name: str
    ours: Side
    baselines: Mapping[str, Side]  # the fastest counts
    baseline_factor: float = 1  # where the baseline is run on fewer pixels
    network: tuple[str, Size] | None = None  # whose arithmetic is counted
    references: dict[str, Side] = field(default_factory=dict)  # each gets a line


def _against_plain(name: str, model: str, size: Size, baseline: tuple[str, Size] | None = None) -> Row:
    other, other_size = baseline or (model, size)
    label = "plain" if other == model else "plain LiteCSDNet"
    if other_size != size:
        label += f", per pixel at {other_size[0]}x{other_size[1]}"
    sides = partial(inference.enhancer, model, size), {label: partial(inference.plain, other, other_size)}
    factor = size[0] * size[1] / (other_size[0] * other_size[1])
    return Row(f"{name}, {size[0]}x{size[1]}", *sides, factor, (model, size))


def _earlier(flags: argparse.Namespace, side: Side) -> dict[str, Side]:
    return {flags.against.name: in_version(flags.against, side)} if flags.against else {}


def _prepared(flags: argparse.Namespace, group: str) -> bool:
    if not flags.lol:
        print(f"Without --lol, {group} is not timed.", file=sys.stderr)
    elif not LMDBS.exists():
        commands.python("-m", "csd_basicsr", "prepare", "lol", flags.lol)()
    return bool(flags.lol)


def paper(_flags: argparse.Namespace) -> Iterator[Row]:
    saving = "import torch, csd_basicsr.networks.csd as n; torch.save(n.CSDNet().state_dict(), 'csdnet.pth')"
    commands.python("-c", saving)()
    yield _against_plain("CSDNet", "csdnet.pth", SMALL)
    for name, model in LIGHT.items():
        yield _against_plain(name, model, SMALL)
        yield _against_plain(name, model, FULL_HD)
        yield _against_plain(name, model, TWELVE_MP, (model, FULL_HD))


def photo(flags: argparse.Namespace) -> Iterator[Row]:
    for size in (SMALL, FULL_HD):
        yield (row := _against_plain("photo", "photo", size, ("lite-lol", size)))
        peers: dict[str, dict[str, Side]] = {file.stem: {} for file in flags.onnx + flags.exported}
        for file in flags.exported:
            peers[file.stem]["PyTorch"] = partial(inference.exported, file, size)
        for file in flags.onnx:
            if find_spec("onnxruntime"):
                peers[file.stem]["ONNX Runtime"] = partial(inference.onnx_runtime, file, size)
            if find_spec("openvino"):
                peers[file.stem]["OpenVINO"] = partial(inference.openvino, file, size, None)
                peers[file.stem]["OpenVINO in fp32"] = partial(inference.openvino, file, size, "f32")
        for peer, engines in peers.items():
            sides = {f"{peer} on {engine}": side for engine, side in engines.items()}
            yield Row(row.name, row.ours, sides, network=row.network)


def sizes(_flags: argparse.Namespace) -> Iterator[Row]:
    for size in ((64, 64), (1001, 667), (6000, 301)):
        yield _against_plain("photo", "photo", size)
    two_megapixels = {"photo, per pixel at 1920x1080": partial(inference.enhancer, "photo", FULL_HD)}
    yield Row("photo, 8000x6000", partial(inference.enhancer, "photo", (8000, 6000)), two_megapixels, 48 / 2.0736)


def steps(flags: argparse.Namespace) -> Iterator[Row]:
    for name, file in {"CSDNet": "train_csdnet_lol.yml", "CSDGAN": "train_csdgan.yml"}.items():
        tuned, plain = (partial(training.step, file, tuned, flags.batch, flags.crop) for tuned in (True, False))
        yield Row(f"{name}, a training step", tuned, {"plain": plain})


def soap(_flags: argparse.Namespace) -> Iterator[Row]:
    for name in QUICK:
        ours, adam = (partial(training.quick_steps, f"train_{name}_quick.yml", other) for other in (False, True))
        yield Row(f"20 steps of {name}_quick", ours, {"the same with Adam": adam})


def loaders(flags: argparse.Namespace) -> Iterator[Row]:
    if not _prepared(flags, "loading"):
        return
    earlier, tenfold = Path("earlier/LOL/train"), Path("datasets/lmdb/tenfold/train")
    if flags.against:
        command = [sys.executable, "-m", "csd_basicsr", "prepare", "lol", flags.lol, "-o", Path("earlier").absolute()]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths_of(flags.against))}
        subprocess.run(command, env=environment, check=True, capture_output=True)
    paired, mixed = (partial(loading.batches, f"train_{name}.yml") for name in ("csdnet_lol", "my_photos"))
    stock, ours = {"type": "PairedImageDataset"}, partial(paired, {})
    on_disk = stock | {"io_backend": {"type": "disk"}} | loading.roots(flags.lol / "our485", "")
    others = _earlier(flags, partial(paired, loading.roots(earlier)))
    others |= {"stock, from folders": partial(paired, on_disk), "stock, from our LMDBs": partial(paired, stock)}
    yield Row(f"Loading {loading.PAIRS} pairs of 320 px", ours, {}, references=others)

    loading.link_copies(flags.lol / "our485", Path("tenfold"), 10)
    commands.python("-m", "csd_basicsr", "prepare", "paired", "tenfold/low", "tenfold/high", "--name", "tenfold")()
    os.sync()  # or the disk would still be busy
    yield Row("The same from ten times LOL", partial(paired, loading.roots(tenfold)), {"from LOL": ours})
    shutil.rmtree(tenfold.parent)
    if others := _earlier(flags, partial(mixed, loading.mixed(earlier))):
        yield Row(f"Mixing {loading.PAIRS} pairs of 64 px", partial(mixed, loading.mixed(LMDBS)), others)


def runs(flags: argparse.Namespace) -> Iterator[Row]:
    if not _prepared(flags, "training or testing"):
        return
    for iterations, batch, crop in ((flags.iterations // 16, *RECIPE), (flags.iterations, flags.batch, flags.crop)):
        ours, stock = (partial(training.whole_run, flags.lol, ours, iterations, batch, crop) for ours in (True, False))
        yield Row(f"basicsr train, {iterations} batches of {batch} at {crop} px", ours, {"stock BasicSR": stock})
    ours, stock = (partial(training.testing, flags.lol, ours) for ours in (True, False))
    yield Row("basicsr test", ours, {"stock BasicSR": stock})


def scoring(flags: argparse.Namespace) -> Iterator[Row]:
    commands.write_photos(folder := Path("references"), flags.photos // 5)
    commands.python("-m", "csd_basicsr", "enhance", folder, "-o", "scored")()
    ours, stock = (partial(training.scoring, Path("scored"), folder, ours) for ours in (True, False))
    yield Row(f"basicsr score, {flags.photos // 5} pairs", ours, {"BasicSR's PSNR and SSIM": stock})


def library(flags: argparse.Namespace) -> Iterator[Row]:
    commands.write_library(folder := Path("library"), flags.photos)
    for name, source in (("one dark 12 MP JPEG", "dark.jpg"), (f"{flags.photos} of them, a fifth dark", folder)):
        ours = partial(commands.basicsr, "enhance", source)
        in_torch = partial(ours, "--model", locate("photo"))  # a file, and not the shipped name
        yield Row(f"basicsr enhance, {name}", ours, {"on PyTorch": in_torch}, references=_earlier(flags, ours))


def clip(flags: argparse.Namespace) -> Iterator[Row]:
    commands.write_clip(file := Path("clip.mp4"), flags.frames)
    ours = partial(commands.basicsr, "enhance", file)
    others = _earlier(flags, ours)
    if shutil.which("ffmpeg"):
        others["FFmpeg's eq and hqdn3d"] = partial(commands.ffmpeg_filters, file)
    yield Row(f"basicsr enhance, {flags.frames} noisy frames of 1080p", ours, {}, references=others)


def start(_flags: argparse.Namespace) -> Iterator[Row]:
    commands.write_photo(file := Path("small.jpg"), SMALL)
    baselines: dict[str, Side] = {"import torch": partial(commands.python, "-c", "import torch")}
    yield Row("basicsr --help", partial(commands.python, "-m", "csd_basicsr", "--help"), baselines)
    for model in ("photo", "lite-lol"):
        ours = partial(commands.basicsr, "enhance", file, "--model", model)
        yield Row(f"basicsr enhance, 600x400 with {model}", ours, baselines)


GROUPS = {
    group.__name__: group for group in (start, photo, sizes, paper, library, clip, loaders, steps, soap, runs, scoring)
}
