"""Compare runs on one self-contained web page."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("runs", type=Path, nargs="+", metavar="RUN", help="a folder under results/ or experiments/")
    parser.add_argument("-o", "--output", type=Path, default=Path("report.html"), help="default: %(default)s")


def run(flags: argparse.Namespace) -> None:
    from csd_basicsr.report.page import write_report

    write_report(flags.runs, flags.output)
    print(f"Wrote {flags.output}")
