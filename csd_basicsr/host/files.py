"""A run's files, each written whole or not at all."""

import io
import json
from pathlib import Path
from typing import Any

import torch

from csd_basicsr.files import writing


def write_whole(path: Path, content: bytes | memoryview) -> None:
    with writing(path) as file:
        file.write(content)


def write_tensors(path: Path, value: Any) -> None:
    buffer = io.BytesIO()  # on a file, torch.save hides the reason for a failed write
    torch.save(value, buffer)
    write_whole(path, buffer.getbuffer())


def write_json(path: Path, value: Any) -> None:
    write_whole(path, json.dumps(value, indent=2).encode())
