"""BasicSR's flags, which `train` and `test` share."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from csd_basicsr.host.options.request import Request


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-opt", "--opt", type=Path, required=True, metavar="FILE", help="the option file")
    parser.add_argument(
        "--force_yml",
        nargs="+",
        action="extend",
        default=[],
        metavar="KEY=VALUE",
        help="change options, as in train:total_iter=1000",
    )
    parser.add_argument("--auto_resume", action="store_true", help="go on from the run's newest state, if it has one")
    parser.add_argument("--debug", action="store_true", help="log every iteration; save and validate every eighth")
    parser.add_argument("--launcher", choices=["none", "pytorch", "slurm"], default="none", help="for distributed runs")
    parser.add_argument("--local_rank", "--local-rank", type=int, help=argparse.SUPPRESS)


def request(flags: argparse.Namespace, is_train: bool) -> "Request":
    from csd_basicsr.host.options.request import Request

    return Request(flags.opt.expanduser(), is_train, flags.force_yml, flags.launcher, flags.auto_resume, flags.debug)
