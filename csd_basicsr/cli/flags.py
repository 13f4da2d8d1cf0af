"""The flags that several commands share."""

import argparse
from collections.abc import Callable

from csd_basicsr.errors import CSDError
from csd_basicsr.paths import user_path
from csd_basicsr.user_plugins import import_plugin
from csd_basicsr.weights import SHIPPED


def at_least(least: int) -> Callable[[str], int]:
    """Return an argparse `type` that takes a whole number of `least` or more."""

    def whole_number(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(f"{text} is not a whole number of {least} or more")
        return int(text)

    return whole_number


def add_model_flags(parser: argparse.ArgumentParser) -> None:
    """Add the flags that choose a model, for `enhance` and `export`."""
    parser.add_argument(
        "--model",
        action="append",
        metavar="NAME_OR_FILE",
        help=f"{', '.join(SHIPPED)}, or a checkpoint, ours or a published one; repeat it to chain (default: photo)",
    )
    parser.add_argument(
        "--network-type",
        metavar="TYPE",
        help="for a file that does not say what it holds, such as the authors' CSDGAN",
    )
    parser.add_argument(
        "--plugin",
        action="append",
        default=[],
        metavar="FILE",
        help="a .py file or a module to import first, for your own networks",
    )


def chosen_models(flags: argparse.Namespace) -> list[str]:
    """Import the plugins that the flags name, and return the models to run, in order."""
    for plugin in flags.plugin:
        if problem := import_plugin(plugin):
            raise CSDError(f"--plugin: {problem}.")
    return flags.model or ["photo"]


def add_run_flags(parser: argparse.ArgumentParser) -> None:
    """Add BasicSR's own flags, for `train` and `test`."""
    parser.add_argument("-opt", "--opt", type=user_path, required=True, metavar="FILE", help="the option file")
    add_overrides(parser, "change options, as in train:total_iter=1000")
    parser.add_argument("--auto_resume", action="store_true", help="go on from the run's newest state, if it has one")
    parser.add_argument("--debug", action="store_true", help="log every iteration; save and validate every eighth")
    parser.add_argument("--launcher", choices=["none", "pytorch", "slurm"], default="none", help="for distributed runs")
    parser.add_argument("--local_rank", "--local-rank", type=int, help=argparse.SUPPRESS)


def add_overrides(parser: argparse.ArgumentParser, help_text: str) -> None:
    """Add `--force_yml`, which takes several changes and may be repeated."""
    parser.add_argument("--force_yml", nargs="+", action="extend", default=[], metavar="KEY=VALUE", help=help_text)
