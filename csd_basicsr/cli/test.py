"""Score a checkpoint from an option file, into results/<name>."""

import argparse

from csd_basicsr.cli import run_flags

add_arguments = run_flags.add_arguments


def run(flags: argparse.Namespace) -> None:
    from csd_basicsr.host import pipeline
    from csd_basicsr.host.scores import score_table

    if scores := pipeline.test(run_flags.request(flags, is_train=False)):
        print(score_table(scores))
