"""The `basicsr` command.

Each sub-command is a module with `add_arguments(parser)` and `run(flags)`, whose docstring is its help text. It imports
torch and BasicSR only once it runs.
"""

import argparse
import atexit
import gc
import io
import signal
import sys
from collections.abc import Sequence

from csd_basicsr import __version__
from csd_basicsr.cli import enhance, export, grid, options, prepare, report, score, test, train
from csd_basicsr.errors import CSDError, Stopped

COMMANDS = (enhance, export, prepare, train, test, score, grid, report, options)  # in the order of the help


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, such as `["train", "-opt", "file.yml"]`, and return its exit status."""
    parser = _build_parser()
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Escape the letters of a file's name that the locale cannot print, as stderr does.
        sys.stdout.reconfigure(errors="backslashreplace")
    atexit.register(_skip_last_collection)
    try:
        flags = parser.parse_args(arguments)
        flags.run(flags)
    except (CSDError, OSError) as error:
        print(f"basicsr: {error}", file=sys.stderr)
        return 1
    except (Stopped, KeyboardInterrupt) as interruption:
        stop = interruption if isinstance(interruption, Stopped) else Stopped(signal.SIGINT)
        print(f"basicsr: {stop}", file=sys.stderr)
        return stop.exit_status
    return 0


def _build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="basicsr", description="Low-light enhancement with CSD, on BasicSR.")
    parser.add_argument("--version", action="version", version=f"csd_basicsr {__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for command in COMMANDS:
        name = command.__name__.split(".")[-1]
        subparser = subparsers.add_parser(name, help=command.__doc__, description=command.__doc__)
        command.add_arguments(subparser)
        subparser.set_defaults(run=command.run)
    # torch.distributed.launch puts this flag before the command; the rank is in the environment as well.
    parser.add_argument("--local_rank", "--local-rank", type=int, help=argparse.SUPPRESS)
    return parser


def _skip_last_collection() -> None:
    """Skip the garbage collection at exit, in which Python spends half a second on PyTorch's objects."""
    if "triton" not in sys.modules:  # it would report each of its uncollected objects as a leak
        gc.freeze()
