"""Check a data set, set aside validation images, and write the LMDBs that option files name."""

import argparse
from pathlib import Path
from typing import NamedTuple

from csd_basicsr.cli.flags import at_least
from csd_basicsr.cli.signals import stopping_cleanly
from csd_basicsr.errors import CSDError
from csd_basicsr.paths import user_path


class DataKind(NamedTuple):
    """One kind of data set, which is a sub-command of `prepare`."""

    summary: str
    sources: list[str]  # what the help calls each of its positional arguments


PUBLIC_SETS = {
    "lol": DataKind("LOL, from its zip file or folder", ["SOURCE"]),
    "lol-v2": DataKind("LOL-v2, real and synthetic, from its zip file or folder", ["SOURCE"]),
    "fivek": DataKind("MIT-Adobe FiveK, from a zip file or folder with {train,test}/{input,target}", ["SOURCE"]),
}
OWN_DATA = {
    "paired": DataKind("a folder of dark photos and one of their references, matched by name", ["LOW", "HIGH"]),
    "unpaired": DataKind("a folder of dark photos and one of unrelated well-lit photos", ["DARK", "NORMAL"]),
    "brackets": DataKind("exposure brackets, with a sub-folder for each scene", ["FOLDER"]),
    "photos": DataKind("a test set without references, such as LIME or ExDark, with its sub-folders", ["FOLDER"]),
}
KINDS = PUBLIC_SETS | OWN_DATA
MAX_DOWNSCALE = 8


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(val=None, downscale=1, scenes=None)  # for the kinds that lack these flags
    subparsers = parser.add_subparsers(dest="kind", metavar="KIND", required=True)
    for kind, (summary, sources) in KINDS.items():
        subparser = subparsers.add_parser(kind, help=summary, description=f"Prepare {summary}.")
        for source in sources:
            subparser.add_argument("sources", type=user_path, action="append", metavar=source)
        _add_flags(subparser, kind)


def _add_flags(parser: argparse.ArgumentParser, kind: str) -> None:
    """Add the flags that apply to one kind of data set."""
    parser.add_argument("-o", "--output", type=user_path, default=Path("datasets/lmdb"), help="default: %(default)s")
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier preparation")
    if kind in OWN_DATA:
        default = "the folder's own" if kind == "photos" else kind
        parser.add_argument("--name", help=f"its name under the output (default: {default})")
    if kind == "brackets":
        parser.add_argument(
            "--scenes",
            type=user_path,
            metavar="FILE",
            help="a CSV table of each scene's split and frames, in place of sub-folders",
        )
    if kind != "photos":
        parser.add_argument(
            "--val",
            type=at_least(0),
            metavar="N",
            help="images to set aside (default: 5%%, up to 100)",
        )
    if kind not in ("photos", "unpaired"):
        parser.add_argument(
            "--downscale",
            type=int,
            choices=range(1, MAX_DOWNSCALE + 1),
            default=1,
            metavar="N",
            help="shrink the dark side, to train upscaling; adds -xN to the name",
        )


def run(flags: argparse.Namespace) -> None:
    from csd_basicsr.preparation.prepare import Preparation

    if flags.scenes and flags.val is not None:
        raise CSDError("The table under --scenes gives the splits, so --val cannot.")
    preparation = Preparation(flags.output, flags.val, flags.overwrite, print, flags.downscale)
    with stopping_cleanly():
        match flags.kind:
            case "paired":
                low, high = flags.sources
                preparation.paired(flags.name or "paired", low, high)
            case "unpaired":
                dark, normal = flags.sources
                preparation.unpaired(flags.name or "unpaired", dark, normal)
            case "brackets":
                [folder] = flags.sources
                preparation.brackets(flags.name or "brackets", folder, flags.scenes)
            case "photos":
                [folder] = flags.sources
                preparation.photos(flags.name or folder.resolve().name, folder)
            case public_set:
                [source] = flags.sources
                preparation.public(public_set, source)
