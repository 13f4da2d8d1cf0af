"""Score a checkpoint from an option file, into results/<name>."""

import argparse

from csd_basicsr.cli.flags import add_run_flags

add_arguments = add_run_flags


def run(flags: argparse.Namespace) -> None:
    from csd_basicsr.host import pipeline

    for line in pipeline.test(flags):
        print(line)
