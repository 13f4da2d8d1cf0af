"""Write a network as ONNX, for pictures of any size, and check the file against PyTorch."""

import argparse

from csd_basicsr.cli.flags import add_model_flags, chosen_models
from csd_basicsr.errors import CSDError
from csd_basicsr.paths import user_path
from csd_basicsr.weights import locate_existing


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_flags(parser)
    parser.add_argument("-o", "--output", type=user_path, required=True, metavar="FILE", help="such as model.onnx")
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier export")


def run(flags: argparse.Namespace) -> None:
    output, models = flags.output, chosen_models(flags)
    if output.is_dir() or (output.exists() and any(map(output.samefile, map(locate_existing, models)))):
        raise CSDError(f"{output} is a folder or the checkpoint itself; name a file such as model.onnx.")
    if output.exists() and not flags.overwrite:
        raise CSDError(f"{output} exists; --overwrite replaces it.")

    from csd_basicsr.inference.export import export
    from csd_basicsr.networks.loading import load_network

    difference = export(load_network(models, flags.network_type), output)
    print(f"Wrote {output}. ONNX Runtime and PyTorch differ by at most {difference:.3f} grey levels.")
