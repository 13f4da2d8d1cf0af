"""The sides that train, test and score."""

import sys
from functools import partial
from pathlib import Path
from typing import Any

import yaml

import csd_basicsr  # noqa: F401  # so that BasicSR imports
from benchmark.commands import python
from benchmark.harness import Work
from csd_basicsr.weights import locate

OPTIONS = Path(__file__).resolve().parents[2] / "options"
STOCK_TRAINING = "import csd_basicsr, basicsr.train; basicsr.train.train_pipeline('.')"


def read_option_file(name: str) -> dict[str, Any]:
    """Return one of this checkout's option files, as it is written."""
    return yaml.safe_load((OPTIONS / name).read_bytes())


def step(option_file: str, tuned: bool, batch: int, crop: int) -> Work:
    """Take one training step on a made-up batch, with our fast layers or without them."""
    from csd_basicsr.experiments.time_budget import training_step

    options = read_option_file(option_file) | {"tuned": tuned}
    return partial(training_step(options), batch, crop)


def quick_steps(option_file: str, with_adam: bool) -> Work:
    """Take as many steps of a quick recipe as lie between two updates of SOAP's bases.

    Each of the recipe's sizes of crop gets the share of the steps that it has of the whole run.
    """
    from csd_basicsr.experiments.time_budget import training_step
    from csd_basicsr.host.sampler import phases_of

    options = read_option_file(option_file)
    train = options["train"]
    step_count = train["optim_g"]["precondition_frequency"]
    if with_adam:
        train["optim_g"] = {"type": "Adam", "lr": 1e-3}

    phases = phases_of(options["datasets"]["train"])
    sizes = []
    for number in range(step_count):
        iteration = (number + 0.5) * train["total_iter"] / step_count
        current = max(phase for phase in phases if phase.after <= iteration)
        assert current.gt_size, f"{option_file} has no gt_size"
        sizes.append((current.batch, current.gt_size))

    take_step = training_step(options)
    take_step(*sizes[0])  # the first step finds the first bases, and is not timed

    def work() -> None:
        for batch, crop in sizes:
            take_step(batch, crop)

    return work


def whole_run(lol: Path, ours: bool, iterations: int, batch: int, crop: int) -> Work:
    """Train LiteCSDNet with Adam and L1: with our command on the prepared LMDBs, or with BasicSR's on the folders."""
    options = _options_for_side("train_litecsdnet_lol.yml", ours, lol / "our485")
    del options["datasets"]["val"]
    del options["val"]
    options["datasets"]["train"] |= {"gt_size": crop, "batch_size_per_gpu": batch, "darken": None}
    options["train"] |= {
        "total_iter": iterations,
        "pixel_opt": {"type": "L1Loss"},
        "perceptual_opt": None,
        "illumination_opt": None,
        "optim_g": {"type": "Adam", "lr": 1e-4},
        "scheduler": {"type": "MultiStepLR", "milestones": [iterations]},
    }
    options["logger"]["use_tb_logger"] = False
    command = ("-m", "csd_basicsr", "train") if ours else ("-c", STOCK_TRAINING)
    return python(*command, "-opt", _write_option_file(options))


def testing(lol: Path, ours: bool) -> Work:
    """Test the `lite-lol` weights on LOL, with our command or with BasicSR's own pipeline."""
    import basicsr.test

    from csd_basicsr.cli import main

    options = _options_for_side("test_litecsdnet_lol.yml", ours, lol / "eval15")
    options["path"]["pretrain_network_g"] = str(locate("lite-lol"))
    options["val"]["suffix"] = ""
    sys.argv[1:] = ["-opt", _write_option_file(options)]  # where BasicSR's pipeline looks

    def our_work() -> None:
        status = main(["test", *sys.argv[1:]])
        if status:
            raise RuntimeError("basicsr test failed.")

    def stock_work() -> None:
        basicsr.test.test_pipeline(".")

    return our_work if ours else stock_work


def scoring(results: Path, references: Path, ours: bool) -> Work:
    """Score a folder of results, with our command or with a loop over BasicSR's PSNR and SSIM."""
    import cv2
    from basicsr.metrics import calculate_psnr, calculate_ssim

    from csd_basicsr.cli import main

    def our_work() -> None:
        status = main(["score", str(results), "--reference", str(references)])
        if status:
            raise RuntimeError("basicsr score failed.")

    def stock_work() -> None:
        for file in references.iterdir():
            result = cv2.imread(str(results / file.name))
            reference = cv2.imread(str(file))
            print(calculate_psnr(result, reference, crop_border=0), calculate_ssim(result, reference, crop_border=0))

    return our_work if ours else stock_work


def _options_for_side(file: str, ours: bool, folder: Path) -> dict[str, Any]:
    """Read an option file. For the stock side, put BasicSR's own model and data set in it, on the folder's pairs."""
    options = read_option_file(file)
    options |= {"name": "ours", "num_gpu": "auto", "scale": 1}
    if not ours:
        options |= {"name": "stock", "model_type": "SRModel"}
        on_disk = {"dataroot_lq": str(folder / "low"), "dataroot_gt": str(folder / "high")}
        for dataset in options["datasets"].values():
            dataset |= on_disk | {"type": "PairedImageDataset", "io_backend": {"type": "disk"}}
    return options


def _write_option_file(options: dict[str, Any]) -> str:
    """Write the options to the working directory, and return the file's name."""
    file = Path(f"{options['name']}.yml")
    file.write_text(yaml.safe_dump(options))
    return file.name
