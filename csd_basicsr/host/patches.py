"""Every name in BasicSR that we replace, and why. Each is replaced only while one of our commands needs it.

The corrections to its models are overrides: those of `HostModel`, and during validation those in `scorecard.py` and
`clip_scores.py`. The two modules that BasicSR can no longer import are in `plugin.py`. Outside BasicSR, only
torchmetrics' `vgg16` is replaced, while `losses/learned_distances.py` builds LPIPS or DISTS.
"""

import fnmatch
import sys
from contextlib import ExitStack
from pkgutil import resolve_name
from typing import NamedTuple


class Patch(NamedTuple):
    """One name in BasicSR, what takes its place, and what is wrong with the original."""

    module: str  # under `basicsr`; with a `*`, every module that fits and has the target
    target: str
    replacement: str  # an attribute of the provider that `patched` is given
    reason: str


TRAIN_AND_TEST = "t*"  # fits `basicsr.train` and `basicsr.test`

PATCHES = {
    "pipeline": (  # from `pipeline.Pipeline`
        Patch(TRAIN_AND_TEST, "parse_options", "parsed_options", "it runs code from the file, and lets typos pass"),
        Patch(TRAIN_AND_TEST, "make_exp_dirs", "done_already", "it writes into site-packages"),
        Patch("train", "mkdir_and_rename", "done_already", "it fails when it happens twice in a second"),
        Patch("train", "copy_opt_file", "done_already", "its copy lacks the overrides and the seed"),
        Patch("train", "load_resume_state", "resume_state", "it needs CUDA, and takes a damaged state"),
        Patch("train", "init_tb_loggers", "open_tensorboard", "it keeps what a killed run logged past its state"),
        Patch("train", "MessageLogger", "message_logger", "it miscounts the time left, and reacts to 'debug'"),
        Patch("train", "create_train_val_dataloader", "build_loaders", "its crops repeat, and its runs end early"),
        Patch("train", "build_model", "build_supervised_model", "its loop has no hooks for seeds and signals"),
        Patch("test", "build_model", "build_tested_model", "the model lacks `HostModel`'s corrections"),
        Patch("test", "build_dataset", "build_dataset", "it meets a bad pair mid-run"),
    ),
    "data": (  # from `stock_data`
        Patch("data.*_dataset", "imfrombytes", "decode_image", "it cuts 16 bits to 8, and reads other formats"),
        Patch("data.*_dataset", "paired_paths_from_folder", "paired_paths", "it pairs only equal file names"),
        Patch("data.*_dataset", "paired_paths_from_lmdb", "paired_paths", "it ends a key at its first dot"),
        Patch("data.*_dataset", "paths_from_lmdb", "image_paths", "it ends a key at its first dot"),
        Patch("data.single_image_dataset", "scandir", "image_paths", "it takes stray files for images"),
        Patch("utils.file_client", "LmdbBackend.__init__", "open_lmdbs", "lmdb refuses to open a database twice"),
        Patch("utils.file_client", "LmdbBackend.get", "get_from_lmdb", "it takes only ASCII keys"),
    ),
    "weights": (  # from `legacy_weights`; the module only leads to torch, so this holds for plugins too
        Patch("archs.vgg_arch", "torch.load", "load", "it refuses files from before PyTorch 1.6"),
    ),
    "metrics": (  # from `ssim`
        Patch("metrics.psnr_ssim", "_ssim", "channel_ssim", "it is several times slower than it need be"),
    ),
    "validation": (  # from `scorecard.Scorecard`
        Patch("models.sr_model", "calculate_metric", "score", "the loop keeps only the means"),
        Patch("models.sr_model", "imwrite", "save_picture", "the loop does not tell where a picture went"),
    ),
    "clips": (  # from `clip_scores`
        Patch("models.video_*_model", "calculate_metric", "score", "a black frame has no PSNR, nor a flat one a NIQE"),
    ),
}


def targets(entry: Patch) -> list[str]:
    """Return the full dotted name of the entry's target in each imported module that has it."""
    modules = fnmatch.filter(list(sys.modules), f"basicsr.{entry.module}")
    first_part = entry.target.split(".")[0]
    return [f"{module}.{entry.target}" for module in modules if hasattr(sys.modules[module], first_part)]


def patched(group: str, provider: object) -> ExitStack:
    """Apply a group of patches now, and undo them when the returned stack is closed. If it never is, they stay."""
    stack = ExitStack()
    for entry in PATCHES[group]:
        replacement = getattr(provider, entry.replacement)
        for target in targets(entry):
            owner_name, _, name = target.rpartition(".")
            owner = resolve_name(owner_name)
            # Not `temporary_attribute`, which would also undo the patch once a dropped stack is garbage collected.
            stack.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, replacement)
    return stack
