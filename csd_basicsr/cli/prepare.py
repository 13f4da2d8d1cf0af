"""Check a data set, set aside validation images, and write the LMDBs that option files name."""

import argparse
import signal
from pathlib import Path
from types import FrameType

from csd_basicsr.errors import Stopped

PUBLIC = {
    "lol": "LOL",
    "lol-v2": "LOL-v2, real and synthetic",
    "fivek": "MIT-Adobe FiveK, as {train,test}/{input,target}",
}
OWN = {
    "paired": ("your dark photos and their references, matched by name", "LOW", "HIGH"),
    "unpaired": ("your dark photos and unrelated well-lit ones", "DARK", "NORMAL"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    common = argparse.ArgumentParser(add_help=False)
    common.add_argument("-o", "--output", type=Path, default=Path("datasets/lmdb"), help="default: %(default)s")
    common.add_argument("--val", type=_count, metavar="N", help="images to set aside (default: 5%%, at most 100)")
    common.add_argument("--overwrite", action="store_true", help="replace an earlier preparation")
    kinds = parser.add_subparsers(dest="kind", metavar="KIND", required=True)
    for kind, summary in PUBLIC.items():
        subparser = kinds.add_parser(kind, help=summary, parents=[common])
        subparser.add_argument("source", type=Path, metavar="SOURCE", help="the zip file or its folder")
    for kind, (summary, low, high) in OWN.items():
        subparser = kinds.add_parser(kind, help=summary, parents=[common])
        subparser.add_argument("low", type=Path, metavar=low, help="the folder of dark photos")
        subparser.add_argument("high", type=Path, metavar=high, help="the folder of well-lit photos")
        subparser.add_argument("--name", default=kind, help="its folder under the output (default: %(default)s)")


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text} is not a whole number of 0 or more")
    return int(text)


def run(flags: argparse.Namespace) -> None:
    from csd_basicsr.data.prepare import Preparation

    preparation = Preparation(flags.output, flags.val, flags.overwrite, say=print)
    earlier = signal.signal(signal.SIGTERM, _stop)
    try:
        if flags.kind in PUBLIC:
            preparation.public(flags.kind, flags.source.expanduser())
        else:
            prepare = preparation.paired if flags.kind == "paired" else preparation.unpaired
            prepare(flags.name, flags.low.expanduser(), flags.high.expanduser())
    finally:
        signal.signal(signal.SIGTERM, earlier)


def _stop(number: int, _frame: FrameType | None) -> None:
    """As an exception, so that the half-built LMDBs are removed on the way out."""
    raise Stopped(number)
