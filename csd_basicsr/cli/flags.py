"""The flags that several commands share."""

import argparse
from collections.abc import Callable

from csd_basicsr.errors import CSDError
from csd_basicsr.paths import user_path
from csd_basicsr.user_plugins import import_plugin
from csd_basicsr.weights import SHIPPED


def at_least(least: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(f"{text} is not a whole number of {least} or more")
        return int(text)

    return whole_number


def add_model_flags(parser: argparse.ArgumentParser) -> None:
    about = f"{', '.join(SHIPPED)}, or a checkpoint, ours or a published one; repeat it to chain (default: photo)"
    parser.add_argument("--model", action="append", metavar="NAME_OR_FILE", help=about)
    about = "for a file that does not say what it holds, such as the authors' CSDGAN"
    parser.add_argument("--network-type", metavar="TYPE", help=about)
    about = "a .py file or a module to import first, for your own networks"
    parser.add_argument("--plugin", action="append", default=[], metavar="FILE", help=about)


def chosen_models(flags: argparse.Namespace) -> list[str]:
    """Once the plugins that they may need are imported."""
    for plugin in flags.plugin:
        if problem := import_plugin(plugin):
            raise CSDError(f"--plugin: {problem}.")
    return flags.model or ["photo"]


def add_run_flags(parser: argparse.ArgumentParser) -> None:
    """BasicSR's, for `train` and `test`."""
    parser.add_argument("-opt", "--opt", type=user_path, required=True, metavar="FILE", help="the option file")
    add_overrides(parser, "change options, as in train:total_iter=1000")
    parser.add_argument("--auto_resume", action="store_true", help="go on from the run's newest state, if it has one")
    parser.add_argument("--debug", action="store_true", help="log every iteration; save and validate every eighth")
    parser.add_argument("--launcher", choices=["none", "pytorch", "slurm"], default="none", help="for distributed runs")
    parser.add_argument("--local_rank", "--local-rank", type=int, help=argparse.SUPPRESS)


def add_overrides(parser: argparse.ArgumentParser, about: str) -> None:
    parser.add_argument("--force_yml", nargs="+", action="extend", default=[], metavar="KEY=VALUE", help=about)
