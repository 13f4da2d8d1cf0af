"""What is compared with what. Files are made in the working directory."""

import argparse
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from benchmark import inference, training
from benchmark.harness import Side
from benchmark.inference import Size

SMALL, FULL_HD, TWELVE_MP = (600, 400), (1920, 1080), (4000, 3000)
RECIPE = 8, 320  # the batch and crop of train_litecsdnet_lol.yml
LIGHT = {"LiteCSDNet": "lite-lol", "SLiteCSDNet": "slite-lol"}


@dataclass
class Row:
    name: str
    ours: Side
    baselines: Mapping[str, Side]  # the fastest counts
    baseline_factor: float = 1  # where the baseline is run on fewer pixels
    network: tuple[str, Size] | None = None  # whose arithmetic is counted


def _against_plain(name: str, model: str, size: Size, baseline: tuple[str, Size] | None = None) -> Row:
    other, other_size = baseline or (model, size)
    label = "plain" if other == model else "plain LiteCSDNet"
    if other_size != size:
        label += f", per pixel at {other_size[0]}x{other_size[1]}"
    sides = partial(inference.enhancer, model, size), {label: partial(inference.plain, other, other_size)}
    factor = size[0] * size[1] / (other_size[0] * other_size[1])
    return Row(f"{name}, {size[0]}x{size[1]}", *sides, factor, (model, size))


def paper(_flags: argparse.Namespace) -> Iterator[Row]:
    saving = "import torch, csd_basicsr.networks.csd as n; torch.save(n.CSDNet().state_dict(), 'csdnet.pth')"
    inference.python("-c", saving)()
    yield _against_plain("CSDNet", "csdnet.pth", SMALL)
    for name, model in LIGHT.items():
        yield _against_plain(name, model, SMALL)
        yield _against_plain(name, model, FULL_HD)
        yield _against_plain(name, model, TWELVE_MP, (model, FULL_HD))


def photo(flags: argparse.Namespace) -> Iterator[Row]:
    for size in (SMALL, FULL_HD):
        yield (row := _against_plain("photo", "photo", size, ("lite-lol", size)))
        for file in flags.onnx:
            engines: dict[str, Side] = {"ONNX Runtime": partial(inference.onnx_runtime, file, size)}
            if find_spec("openvino"):
                engines["OpenVINO"] = partial(inference.openvino, file, size, None)
                engines["OpenVINO in fp32"] = partial(inference.openvino, file, size, "f32")
            peers = {f"{file.stem} on {engine}": side for engine, side in engines.items()}
            yield Row(row.name, row.ours, peers, network=row.network)


def sizes(_flags: argparse.Namespace) -> Iterator[Row]:
    for size in ((64, 64), (1001, 667), (6000, 301)):
        yield _against_plain("photo", "photo", size)
    two_megapixels = {"photo, per pixel at 1920x1080": partial(inference.enhancer, "photo", FULL_HD)}
    yield Row("photo, 8000x6000", partial(inference.enhancer, "photo", (8000, 6000)), two_megapixels, 48 / 2.0736)


def steps(flags: argparse.Namespace) -> Iterator[Row]:
    for name, file in {"CSDNet": "train_csdnet_lol.yml", "CSDGAN": "train_csdgan.yml"}.items():
        tuned, plain = (partial(training.step, file, tuned, flags.batch, flags.crop) for tuned in (True, False))
        yield Row(f"{name}, a training step", tuned, {"plain": plain})


def runs(flags: argparse.Namespace) -> Iterator[Row]:
    if not flags.lol:
        print("Without --lol, basicsr train and basicsr test are not timed.", file=sys.stderr)
        return
    inference.python("-m", "csd_basicsr", "prepare", "lol", flags.lol)()
    for iterations, batch, crop in ((flags.iterations // 4, *RECIPE), (flags.iterations, flags.batch, flags.crop)):
        ours, stock = (partial(training.whole_run, flags.lol, ours, iterations, batch, crop) for ours in (True, False))
        yield Row(f"basicsr train, {iterations} batches of {batch} at {crop} px", ours, {"stock BasicSR": stock})
    ours, stock = (partial(training.testing, flags.lol, ours) for ours in (True, False))
    yield Row("basicsr test", ours, {"stock BasicSR": stock})


def scoring(flags: argparse.Namespace) -> Iterator[Row]:
    inference.write_photos(folder := Path("references"), flags.photos // 10)
    inference.python("-m", "csd_basicsr", "enhance", folder, "-o", "scored")()
    ours, stock = (partial(training.scoring, Path("scored"), folder, ours) for ours in (True, False))
    yield Row(f"basicsr score, {flags.photos // 10} pairs", ours, {"BasicSR's PSNR and SSIM": stock})


def files(flags: argparse.Namespace) -> Iterator[Row]:
    inference.write_photos(folder := Path("photos"), flags.photos)
    inference.write_clip(clip := Path("clip.mp4"), flags.frames)
    for name, source, baseline in (
        (f"{flags.photos} photos", folder, inference.photos_step_by_step),
        (f"{flags.frames} frames of 1080p", clip, inference.clip_step_by_step),
    ):
        baselines = {"its three steps in turn": partial(baseline, source)}
        yield Row(f"basicsr enhance, {name}", partial(inference.enhance_command, source), baselines)


def start(_flags: argparse.Namespace) -> Iterator[Row]:
    inference.write_photos(Path("one"), 1)
    command = partial(inference.python, "-m", "csd_basicsr")
    baselines = {"import torch": partial(inference.python, "-c", "import torch")}
    yield Row("basicsr --help", partial(command, "--help"), baselines)
    yield Row("basicsr enhance, one photo", partial(command, "enhance", "one"), baselines)


GROUPS = {group.__name__: group for group in (paper, photo, sizes, steps, runs, scoring, files, start)}
