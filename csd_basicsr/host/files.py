"""Writing files so that a kill or a full disk never leaves half of one."""

import io
import json
import os
from pathlib import Path
from typing import Any

import torch

from csd_basicsr.errors import CSDError


def write_whole(path: Path, content: bytes | memoryview) -> None:
    partial = path.with_name(f".{path.name}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise CSDError(f"Cannot write {path}: {error.strerror}.") from error
    finally:
        partial.unlink(missing_ok=True)


def write_tensors(path: Path, value: Any) -> None:
    buffer = io.BytesIO()  # on a file, torch.save hides the reason for a failed write
    torch.save(value, buffer)
    write_whole(path, buffer.getbuffer())


def write_json(path: Path, value: Any) -> None:
    write_whole(path, json.dumps(value, indent=2).encode())
