"""Write a network as ONNX, for pictures of any size, and check the file against PyTorch."""

import argparse

from csd_basicsr.cli.flags import add_model_flags, chosen_models
from csd_basicsr.errors import CSDError
from csd_basicsr.paths import user_path
from csd_basicsr.weights import SHIPPED, locate_existing


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the flags of `basicsr export`."""
    add_model_flags(parser)
    parser.add_argument("-o", "--output", type=user_path, required=True, metavar="FILE", help="such as model.onnx")
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier export")


def run(flags: argparse.Namespace) -> None:
    """Export the model, unless a file that must stay is in the output's place."""
    from csd_basicsr.checkpoints.onnx_files import is_earlier_export
    from csd_basicsr.storage.ownership import Kind

    output = flags.output
    models = chosen_models(flags)
    checkpoints = [locate_existing(model) for model in models]
    is_a_checkpoint = output.exists() and any(output.samefile(checkpoint) for checkpoint in checkpoints)
    if output.is_dir() or is_a_checkpoint:
        raise CSDError(f"{output} is a folder or the checkpoint itself; name a file such as model.onnx.")
    exports = Kind("export", is_earlier_export)
    exports.check(output, flags.overwrite)

    # These load torch, which takes seconds, so they wait until the output is known to be free.
    from csd_basicsr.inference.export import export
    from csd_basicsr.loading import load_network

    content, difference = export(load_network(models, flags.network_type))
    # The export holds the weights, so it is no more public than the user's own checkpoints.
    own_checkpoints = [file for model, file in zip(models, checkpoints, strict=True) if model not in SHIPPED]
    exports.write(output, content, private_as=own_checkpoints, overwrite=flags.overwrite)
    print(f"Wrote {output}. ONNX Runtime and PyTorch differ by at most {difference:.3f} grey levels.")
