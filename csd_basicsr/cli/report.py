"""Compare runs on one self-contained web page."""

import argparse
from pathlib import Path

from csd_basicsr.paths import user_path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "runs", type=user_path, nargs="+", metavar="RUN", help="a folder under results/ or experiments/"
    )
    parser.add_argument("-o", "--output", type=user_path, default=Path("report.html"), help="default: %(default)s")


def run(flags: argparse.Namespace) -> None:
    from csd_basicsr.report.page import write_report

    write_report(flags.runs, flags.output)
    print(f"Wrote {flags.output}")
