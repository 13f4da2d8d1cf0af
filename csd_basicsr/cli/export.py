"""Write a network as ONNX, for pictures of any size, and check the file against PyTorch."""

import argparse

from csd_basicsr.cli.flags import add_model_flags, chosen_models
from csd_basicsr.errors import CSDError
from csd_basicsr.paths import user_path
from csd_basicsr.weights import SHIPPED, locate_existing


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_flags(parser)
    parser.add_argument("-o", "--output", type=user_path, required=True, metavar="FILE", help="such as model.onnx")
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier export")


def run(flags: argparse.Namespace) -> None:
    from csd_basicsr.checkpoints.onnx_files import is_earlier_export
    from csd_basicsr.storage.ownership import Kind

    output, models = flags.output, chosen_models(flags)
    checkpoints = [locate_existing(model) for model in models]
    if output.is_dir() or (output.exists() and any(map(output.samefile, checkpoints))):
        raise CSDError(f"{output} is a folder or the checkpoint itself; name a file such as model.onnx.")
    exports = Kind("export", is_earlier_export)
    exports.check(output, flags.overwrite)

    from csd_basicsr.inference.export import export
    from csd_basicsr.loading import load_network

    content, difference = export(load_network(models, flags.network_type))
    users_own = [file for model, file in zip(models, checkpoints, strict=True) if model not in SHIPPED]
    exports.write(output, content, private_as=users_own, overwrite=flags.overwrite)
    print(f"Wrote {output}. ONNX Runtime and PyTorch differ by at most {difference:.3f} grey levels.")
