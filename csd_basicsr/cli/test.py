"""Score a checkpoint from an option file, into results/<name>."""

import argparse

from csd_basicsr.cli import run_flags

add_arguments = run_flags.add_arguments


def run(flags: argparse.Namespace) -> None:
    from csd_basicsr.host import pipeline

    for line in pipeline.test(run_flags.request(flags, is_train=False)):
        print(line)
