"""Train from an option file, into experiments/<name>."""

import argparse

from csd_basicsr.cli.flags import add_run_flags

add_arguments = add_run_flags


def run(flags: argparse.Namespace) -> None:
    from csd_basicsr.host import pipeline

    pipeline.train(flags)
