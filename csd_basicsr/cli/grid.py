"""Run an option file over several seeds, or the paper's ablations of it, and print means and standard deviations."""

import argparse

from csd_basicsr.cli.flags import add_overrides, at_least
from csd_basicsr.cli.signals import stopping_cleanly
from csd_basicsr.errors import CSDError
from csd_basicsr.experiments.ablations import GRIDS, rows_of
from csd_basicsr.paths import user_path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Run the same command again after an interruption: it goes on where it stopped."
    parser.add_argument(
        "grids",
        nargs="*",
        metavar="GRID",
        help=f"{', '.join(GRIDS)}, or rows of them (default: the file as it is)",
    )
    parser.add_argument("--train", type=user_path, required=True, metavar="FILE", help="the option file to train from")
    parser.add_argument("--test", type=user_path, metavar="FILE", help="scores each run (default: its last validation)")
    parser.add_argument("--name", default="grid", help="the folder in experiments/ and results/ (default: grid)")
    parser.add_argument("--seeds", type=at_least(1), default=1, metavar="N", help="runs of each row, with seeds from 0")
    parser.add_argument("--repeat", nargs="+", metavar="ROW", help="give only these rows more than one seed")
    parser.add_argument("--jobs", type=at_least(1), default=1, metavar="N", help="runs at a time")
    add_overrides(parser, "changes to the training file, for every row")


def run(flags: argparse.Namespace) -> None:
    from csd_basicsr.experiments.grid import Grid

    rows = rows_of(flags.grids)
    repeated = set(flags.repeat or rows)
    unknown = sorted(repeated - rows.keys())
    if unknown:
        raise CSDError(f"--repeat names {', '.join(unknown)}, but the rows are {', '.join(rows)}.")
    seeds = {row: flags.seeds if row in repeated else 1 for row in rows}

    grid = Grid(flags.name, flags.train, flags.test, flags.force_yml, rows, seeds)
    with stopping_cleanly():
        table = grid.run(flags.jobs)
        print(table)
