"""Train from an option file, into experiments/<name>."""

import argparse

from csd_basicsr.cli import run_flags

add_arguments = run_flags.add_arguments


def run(flags: argparse.Namespace) -> None:
    from csd_basicsr.host import pipeline

    pipeline.train(run_flags.request(flags, is_train=True))
