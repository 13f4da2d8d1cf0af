"""A `torch.load` that takes files from before PyTorch 1.6, for networks that read their weights themselves."""

import io
import os
from pathlib import Path
from typing import Any

import torch
from torch import load as torch_load

from csd_basicsr.checkpoints.legacy_format import is_legacy
from csd_basicsr.checkpoints.reading import read_saved


def load(f: Any, *arguments: Any, **keywords: Any) -> Any:
    """Call `torch.load`, on a copy in today's format if it would refuse the file. `f` is named as it is there."""
    if isinstance(f, str | os.PathLike) and keywords.get("weights_only") is not False:
        with Path(f).open("rb") as file:
            if is_legacy(file):
                f = _in_todays_format(Path(f))
    return torch_load(f, *arguments, **keywords)


def _in_todays_format(path: Path) -> io.BytesIO:
    copy = io.BytesIO()
    torch.save(read_saved(path), copy)
    copy.seek(0)
    return copy
