"""Compare runs on one self-contained web page."""

import argparse
import re
from pathlib import Path

from csd_basicsr.paths import user_path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "runs", type=user_path, nargs="+", metavar="RUN", help="a folder under results/ or experiments/"
    )
    parser.add_argument("-o", "--output", type=user_path, default=Path("report.html"), help="default: %(default)s")
    about = "the square to enlarge in that image, by its left, top and side in pixels (default: the most detailed)"
    parser.add_argument("--zoom", type=_zoom, action="append", default=[], metavar="IMAGE=X,Y,SIDE", help=about)


def _zoom(text: str) -> tuple[str, tuple[int, ...]]:
    if not (parts := re.fullmatch(r"(.+)=(\d+),(\d+),([1-9]\d*)", text)):
        raise argparse.ArgumentTypeError(f"{text} should look like 780=120,40,96")
    return parts[1], tuple(map(int, parts.groups()[1:]))


def run(flags: argparse.Namespace) -> None:
    from csd_basicsr.report.page import write_report

    write_report(flags.runs, flags.output, dict(flags.zoom))
    print(f"Wrote {flags.output}")
