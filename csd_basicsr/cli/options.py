"""Copy the option files that come with the package into a folder."""

import argparse
from importlib.resources import files
from pathlib import Path

from csd_basicsr.paths import user_path

SUFFIXES = (".yml", ".csv")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=user_path, nargs="?", default=Path("options"), help="default: %(default)s")


def run(flags: argparse.Namespace) -> None:
    flags.folder.mkdir(parents=True, exist_ok=True)
    package = files("csd_basicsr.options")
    shipped = {file.name: file for file in package.iterdir() if file.name.endswith(SUFFIXES)}
    for name in sorted(shipped):
        target = flags.folder / name
        if target.exists():
            print(f"Kept your {target}")
        else:
            target.write_bytes(shipped[name].read_bytes())
            print(f"Wrote {target}")
