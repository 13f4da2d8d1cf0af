"""The weights that come with the package. Beside each file, a JSON record tells its origin, terms and scores."""

from os import PathLike
from pathlib import Path

from csd_basicsr.errors import CSDError
from csd_basicsr.paths import user_path

SHIPPED = ("photo", "lol", "lite-lol", "slite-lol")


def locate(checkpoint: str | PathLike[str]) -> Path:
    """The file of a shipped name, or else the path itself."""
    return Path(__file__).with_name(f"{checkpoint}.pth") if checkpoint in SHIPPED else user_path(checkpoint)


def locate_existing(checkpoint: str | PathLike[str]) -> Path:
    if not (file := locate(checkpoint)).exists():
        raise CSDError(f"Cannot load {checkpoint}: No such file. The shipped weights are {', '.join(SHIPPED)}.")
    return file


def graph_file(name: str, part: str) -> Path:
    """A part of shipped weights, as exported for ONNX Runtime."""
    return Path(__file__).with_name("graphs") / f"{name}.{part}.onnx"
