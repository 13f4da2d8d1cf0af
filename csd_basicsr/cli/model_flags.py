"""The flags that choose weights, for `enhance` and `export`."""

import argparse

from csd_basicsr.weights import SHIPPED


def add_model_flags(parser: argparse.ArgumentParser) -> None:
    about = f"{', '.join(SHIPPED)}, or a checkpoint (default: %(default)s)"
    parser.add_argument("--model", default="photo", metavar="NAME_OR_FILE", help=about)
    about = "which of the two a file of the authors' is, where its folder's name does not say"
    parser.add_argument("--network-type", choices=("CSDNet", "CSDGAN"), help=about)
