"""The flags that choose weights, for `enhance` and `export`."""

import argparse

from csd_basicsr.networks.catalogue import GENERATORS
from csd_basicsr.weights import SHIPPED


def add_model_flags(parser: argparse.ArgumentParser) -> None:
    about = f"{', '.join(SHIPPED)}, or a checkpoint (default: %(default)s)"
    parser.add_argument("--model", default="photo", metavar="NAME_OR_FILE", help=about)
    about = "for a file that does not say what it holds, such as the authors' CSDGAN"
    parser.add_argument("--network-type", choices=GENERATORS, help=about)
