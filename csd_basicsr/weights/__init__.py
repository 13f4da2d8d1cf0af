"""The weights that come with the package. Beside each file, a JSON record tells its origin, terms and scores."""

from os import PathLike
from pathlib import Path

SHIPPED = ("photo", "lol", "lite-lol", "slite-lol")


def locate(checkpoint: str | PathLike[str]) -> Path:
    """The file of a shipped name, or else the path itself."""
    return Path(__file__).with_name(f"{checkpoint}.pth") if checkpoint in SHIPPED else Path(checkpoint).expanduser()
