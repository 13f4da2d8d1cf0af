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


def step(option_file: str, tuned: bool, batch: int, crop: int) -> Work:
    from csd_basicsr.experiments.time_budget import training_step

    options = yaml.safe_load((OPTIONS / option_file).read_bytes()) | {"tuned": tuned}
    return partial(training_step(options), batch, crop)


def quick_steps(option_file: str, with_adam: bool) -> Work:
    """As many as lie between two of SOAP's bases, with each of the recipe's crops for its share of them."""
    from csd_basicsr.experiments.time_budget import training_step
    from csd_basicsr.host.sampler import phases_of

    options = yaml.safe_load((OPTIONS / option_file).read_bytes())
    train, phases = options["train"], phases_of(options["datasets"]["train"])
    count = train["optim_g"]["precondition_frequency"]
    train |= {"optim_g": {"type": "Adam", "lr": 1e-3}} if with_adam else {}
    moments = [(number + 0.5) * train["total_iter"] / count for number in range(count)]
    sizes = [max(phase for phase in phases if phase.after <= moment)[1:] for moment in moments]
    step = training_step(options)
    step(*sizes[0])  # type: ignore[arg-type]  # which finds the first bases
    return lambda: [step(*size) for size in sizes]  # type: ignore[arg-type]


def whole_run(lol: Path, ours: bool, iterations: int, batch: int, crop: int) -> Work:
    """LiteCSDNet with Adam and L1: ours on the prepared LMDBs, or BasicSR's own pipeline on the folders."""
    options = _options("train_litecsdnet_lol.yml", ours, lol / "our485")
    del options["datasets"]["val"], options["val"]
    options["datasets"]["train"] |= {"gt_size": crop, "batch_size_per_gpu": batch, "darken": None}
    options["train"] |= {"total_iter": iterations, "perceptual_opt": None, "illumination_opt": None}
    options["train"] |= {"pixel_opt": {"type": "L1Loss"}, "optim_g": {"type": "Adam", "lr": 1e-4}}
    options["train"]["scheduler"] = {"type": "MultiStepLR", "milestones": [iterations]}
    options["logger"]["use_tb_logger"] = False
    command = ("-m", "csd_basicsr", "train") if ours else ("-c", STOCK_TRAINING)
    return python(*command, "-opt", _written(options))


def testing(lol: Path, ours: bool) -> Work:
    import basicsr.test

    from csd_basicsr.cli import main

    options = _options("test_litecsdnet_lol.yml", ours, lol / "eval15")
    options["path"]["pretrain_network_g"], options["val"]["suffix"] = str(locate("lite-lol")), ""
    sys.argv[1:] = "-opt", _written(options)

    def work() -> None:
        if not ours:
            basicsr.test.test_pipeline(".")
        elif main(["test", *sys.argv[1:]]):
            raise RuntimeError("basicsr test failed.")

    return work


def scoring(results: Path, references: Path, ours: bool) -> Work:
    import cv2
    from basicsr.metrics import calculate_psnr, calculate_ssim

    from csd_basicsr.cli import main

    def work() -> None:
        if not ours:
            for file in references.iterdir():
                pair = cv2.imread(str(results / file.name)), cv2.imread(str(file))
                print(calculate_psnr(*pair, 0), calculate_ssim(*pair, 0))
        elif main(["score", str(results), "--reference", str(references)]):
            raise RuntimeError("basicsr score failed.")

    return work


def _options(file: str, ours: bool, folder: Path) -> dict[str, Any]:
    options = yaml.safe_load((OPTIONS / file).read_bytes()) | {"name": "ours", "num_gpu": "auto", "scale": 1}
    if not ours:
        options |= {"name": "stock", "model_type": "SRModel"}
        on_disk = {"dataroot_lq": str(folder / "low"), "dataroot_gt": str(folder / "high")}
        for dataset in options["datasets"].values():
            dataset |= on_disk | {"type": "PairedImageDataset", "io_backend": {"type": "disk"}}
    return options


def _written(options: dict[str, Any]) -> str:
    file = Path(f"{options['name']}.yml")
    file.write_text(yaml.safe_dump(options))
    return file.name
