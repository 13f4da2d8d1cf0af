"""The weights that come with the package. Beside each file, a JSON record tells its origin, terms and scores."""

from os import PathLike
from pathlib import Path

from csd_basicsr.errors import CSDError
from csd_basicsr.paths import user_path

SHIPPED = ("photo", "lol", "lite-lol", "slite-lol")


def locate(checkpoint: str | PathLike[str]) -> Path:
    """Return the file of the shipped weights of this name. Anything else is taken as a path."""
    if checkpoint in SHIPPED:
        return Path(__file__).with_name(f"{checkpoint}.pth")
    return user_path(checkpoint)


def locate_existing(checkpoint: str | PathLike[str]) -> Path:
    """Return the file that `locate` gives, and refuse one that does not exist."""
    file = locate(checkpoint)
    if not file.exists():
        raise CSDError(f"Cannot load {checkpoint}: No such file. The shipped weights are {', '.join(SHIPPED)}.")
    return file


def graph_file(name: str, part: str) -> Path:
    """Return the ONNX file of one part of a shipped network, such as "tile" or "context"."""
    return Path(__file__).with_name("graphs") / f"{name}.{part}.onnx"
