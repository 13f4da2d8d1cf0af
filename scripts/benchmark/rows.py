"""What is compared with what.

Each public function is a group that `--only` can name. It yields its rows, and makes their files in the working
directory.
"""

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
from benchmark.commands import FULL_HD, TWELVE_MP
from benchmark.harness import Side, in_version, paths_of
from benchmark.inference import Size
from csd_basicsr.weights import locate

SMALL = Size(600, 400)
ODD_SIZES = (Size(64, 64), Size(1001, 667), Size(6000, 301))
HUGE = Size(8000, 6000)

# As in train_litecsdnet_lol.yml
RECIPE_BATCH = 8
RECIPE_CROP = 320

LMDBS = Path("datasets/lmdb/LOL/train")
QUICK_RECIPES = ("litecsdnet_lol", "slitecsdnet_lol", "csdgan", "csdnet_lol")
LIGHT_MODELS = {"LiteCSDNet": "lite-lol", "SLiteCSDNet": "slite-lol"}  # the shipped weights of each network


@dataclass
class Row:
    """One path of ours, and what it is timed against. Baselines and references go by their labels in the table."""

    name: str
    ours: Side
    baselines: Mapping[str, Side] = field(default_factory=dict)  # only the fastest gets a line
    references: Mapping[str, Side] = field(default_factory=dict)  # each gets a line
    baseline_factor: float = 1  # multiplies the time of a baseline that is run on fewer pixels
    network: tuple[str, Size] | None = None  # the model and the size whose operations are counted


def start(_flags: argparse.Namespace) -> Iterator[Row]:
    """Time short commands, which are mostly start-up, against importing torch."""
    file = Path("small.jpg")
    commands.write_photo(file, SMALL)
    baselines = {"import torch": partial(commands.python, "-c", "import torch")}
    yield Row("basicsr --help", partial(commands.python, "-m", "csd_basicsr", "--help"), baselines)
    for model in ("photo", "lite-lol"):
        ours = partial(commands.basicsr, "enhance", file, "--model", model)
        yield Row(f"basicsr enhance, {SMALL} with {model}", ours, baselines)


def photo(flags: argparse.Namespace) -> Iterator[Row]:
    """Time the default weights against plain LiteCSDNet, and against each peer on its fastest engine."""
    for size in (SMALL, FULL_HD):
        row = _against_plain("photo", "photo", size, plain_model="lite-lol")
        yield row
        for peer, engines in _peers(flags, size).items():
            baselines = {f"{peer} on {engine}": side for engine, side in engines.items()}
            yield Row(row.name, row.ours, baselines, network=row.network)


def sizes(_flags: argparse.Namespace) -> Iterator[Row]:
    """Time the default weights on tiny, odd and huge pictures."""
    for size in ODD_SIZES:
        yield _against_plain("photo", "photo", size)
    ours = partial(inference.enhancer, "photo", HUGE)
    baselines = {f"photo, per pixel at {FULL_HD}": partial(inference.enhancer, "photo", FULL_HD)}
    yield Row(f"photo, {HUGE}", ours, baselines, baseline_factor=HUGE.pixels / FULL_HD.pixels)


def paper(_flags: argparse.Namespace) -> Iterator[Row]:
    """Time the paper's networks against the same ones in plain PyTorch."""
    # No weights of CSDNet are shipped, so another process, which may load torch, saves random ones.
    saving = "import torch, csd_basicsr.networks.csd as n; torch.save(n.CSDNet().state_dict(), 'csdnet.pth')"
    commands.python("-c", saving)()
    yield _against_plain("CSDNet", "csdnet.pth", SMALL)
    for name, model in LIGHT_MODELS.items():
        yield _against_plain(name, model, SMALL)
        yield _against_plain(name, model, FULL_HD)
        yield _against_plain(name, model, TWELVE_MP, plain_size=FULL_HD)


def library(flags: argparse.Namespace) -> Iterator[Row]:
    """Time `basicsr enhance` on one phone photo and on a folder of them, against the same command on PyTorch."""
    folder = Path("library")
    commands.write_library(folder, flags.photos)
    sources = {"one dark 12 MP JPEG": Path("dark.jpg"), f"{flags.photos} of them, a fifth dark": folder}
    for name, source in sources.items():
        ours = partial(commands.basicsr, "enhance", source)
        on_pytorch = partial(ours, "--model", locate("photo"))  # a file runs on PyTorch, unlike a shipped name
        yield Row(f"basicsr enhance, {name}", ours, {"on PyTorch": on_pytorch}, _in_earlier_version(flags, ours))


def clip(flags: argparse.Namespace) -> Iterator[Row]:
    """Time `basicsr enhance` on a video, against FFmpeg's filters."""
    file = Path("clip.mp4")
    commands.write_clip(file, flags.frames)
    ours = partial(commands.basicsr, "enhance", file)
    references = _in_earlier_version(flags, ours)
    if shutil.which("ffmpeg"):
        references["FFmpeg's eq and hqdn3d"] = partial(commands.ffmpeg_filters, file)
    yield Row(f"basicsr enhance, {flags.frames} noisy frames of 1080p", ours, references=references)


def loaders(flags: argparse.Namespace) -> Iterator[Row]:
    """Time the loading of training batches: against BasicSR's data set, from a larger set, and from a mixed one."""
    if not _prepare_lol(flags, "loading"):
        return
    earlier_lmdbs = Path("earlier/LOL/train")
    if flags.against:
        _prepare_lol_in_earlier_version(flags, output=Path("earlier"))

    paired = partial(loading.batches, "train_csdnet_lol.yml")  # takes the changes to its data set
    ours = partial(paired, {})
    stock = {"type": "PairedImageDataset"}
    stock_on_folders = stock | {"io_backend": {"type": "disk"}} | loading.roots(flags.lol / "our485", suffix="")
    references = _in_earlier_version(flags, partial(paired, loading.roots(earlier_lmdbs)))
    references["stock, from folders"] = partial(paired, stock_on_folders)
    references["stock, from our LMDBs"] = partial(paired, stock)
    yield Row(f"Loading {loading.PAIRS} pairs of 320 px", ours, references=references)

    tenfold_lmdbs = _prepare_tenfold_lol(flags)
    yield Row("The same from ten times LOL", partial(paired, loading.roots(tenfold_lmdbs)), {"from LOL": ours})
    shutil.rmtree(tenfold_lmdbs.parent)

    if flags.against:
        mixed = partial(loading.batches, "train_my_photos.yml")
        baselines = _in_earlier_version(flags, partial(mixed, loading.mixed_sources(earlier_lmdbs)))
        yield Row(f"Mixing {loading.PAIRS} pairs of 64 px", partial(mixed, loading.mixed_sources(LMDBS)), baselines)


def steps(flags: argparse.Namespace) -> Iterator[Row]:
    """Time a training step with our fast layers against one without them."""
    for name, file in {"CSDNet": "train_csdnet_lol.yml", "CSDGAN": "train_csdgan.yml"}.items():
        step = partial(training.step, file, batch=flags.batch, crop=flags.crop)
        yield Row(f"{name}, a training step", partial(step, tuned=True), {"plain": partial(step, tuned=False)})


def soap(_flags: argparse.Namespace) -> Iterator[Row]:
    """Time the quick recipes' optimiser, SOAP, against Adam."""
    for name in QUICK_RECIPES:
        file = f"train_{name}_quick.yml"
        ours = partial(training.quick_steps, file, with_adam=False)
        adam = partial(training.quick_steps, file, with_adam=True)
        yield Row(f"20 steps of {name}_quick", ours, {"the same with Adam": adam})


def runs(flags: argparse.Namespace) -> Iterator[Row]:
    """Time whole runs of `basicsr train` and `basicsr test` against BasicSR's own pipelines."""
    if not _prepare_lol(flags, "training or testing"):
        return
    yield _training_run(flags.lol, flags.iterations // 16, RECIPE_BATCH, RECIPE_CROP)
    yield _training_run(flags.lol, flags.iterations, flags.batch, flags.crop)
    test = partial(training.testing, flags.lol)
    yield Row("basicsr test", partial(test, ours=True), {"stock BasicSR": partial(test, ours=False)})


def scoring(flags: argparse.Namespace) -> Iterator[Row]:
    """Time `basicsr score` against BasicSR's metrics."""
    count = flags.photos // 5
    references = Path("references")
    results = Path("scored")
    commands.write_photos(references, count)
    commands.python("-m", "csd_basicsr", "enhance", references, "-o", results)()
    ours = partial(training.scoring, results, references, ours=True)
    stock = partial(training.scoring, results, references, ours=False)
    yield Row(f"basicsr score, {count} pairs", ours, {"BasicSR's PSNR and SSIM": stock})


GROUPS = {
    group.__name__: group for group in (start, photo, sizes, paper, library, clip, loaders, steps, soap, runs, scoring)
}


def _against_plain(
    name: str, model: str, size: Size, plain_model: str | None = None, plain_size: Size | None = None
) -> Row:
    """Compare our `Enhancer` with plain PyTorch, which runs the same model at the same size unless others are given."""
    label = "plain LiteCSDNet" if plain_model else "plain"
    if plain_size:
        label += f", per pixel at {plain_size}"
    plain_model = plain_model or model
    plain_size = plain_size or size
    return Row(
        name=f"{name}, {size}",
        ours=partial(inference.enhancer, model, size),
        baselines={label: partial(inference.plain, plain_model, plain_size)},
        baseline_factor=size.pixels / plain_size.pixels,
        network=(model, size),
    )


def _peers(flags: argparse.Namespace, size: Size) -> dict[str, dict[str, Side]]:
    """Return the other projects' networks that the flags name, each on every installed engine that can run it."""
    peers: dict[str, dict[str, Side]] = {file.stem: {} for file in flags.onnx + flags.exported}
    for file in flags.exported:
        peers[file.stem]["PyTorch"] = partial(inference.exported, file, size)
    for file in flags.onnx:
        engines = peers[file.stem]
        if find_spec("onnxruntime"):
            engines["ONNX Runtime"] = partial(inference.onnx_runtime, file, size)
        if find_spec("openvino"):
            engines["OpenVINO"] = partial(inference.openvino, file, size, precision=None)
            engines["OpenVINO in fp32"] = partial(inference.openvino, file, size, precision="f32")
    return peers


def _training_run(lol: Path, iterations: int, batch: int, crop: int) -> Row:
    run = partial(training.whole_run, lol, iterations=iterations, batch=batch, crop=crop)
    name = f"basicsr train, {iterations} batches of {batch} at {crop} px"
    return Row(name, partial(run, ours=True), {"stock BasicSR": partial(run, ours=False)})


def _in_earlier_version(flags: argparse.Namespace, side: Side) -> dict[str, Side]:
    """Return the side as the checkout under `--against` runs it, by that folder's name. Without one, return none."""
    if not flags.against:
        return {}
    return {flags.against.name: in_version(flags.against, side)}


def _prepare_lol(flags: argparse.Namespace, needed_for: str) -> bool:
    """Prepare LOL unless that is done, and return whether it is there."""
    if not flags.lol:
        print(f"Without --lol, {needed_for} is not timed.", file=sys.stderr)
        return False
    if not LMDBS.exists():
        commands.python("-m", "csd_basicsr", "prepare", "lol", flags.lol)()
    return True


def _prepare_lol_in_earlier_version(flags: argparse.Namespace, output: Path) -> None:
    """Have the checkout under `--against` prepare LOL, so that it is timed on LMDBs of its own format."""
    command = [sys.executable, "-m", "csd_basicsr", "prepare", "lol", flags.lol, "-o", output.absolute()]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths_of(flags.against))}
    subprocess.run(command, env=environment, check=True, capture_output=True)


def _prepare_tenfold_lol(flags: argparse.Namespace) -> Path:
    """Prepare a set that has each of LOL's pairs ten times, and return the folder of its training LMDBs."""
    loading.link_copies(flags.lol / "our485", Path("tenfold"), copies=10)
    commands.python("-m", "csd_basicsr", "prepare", "paired", "tenfold/low", "tenfold/high", "--name", "tenfold")()
    os.sync()  # or the disk would still be busy during the timing
    return Path("datasets/lmdb/tenfold/train")
