"""Recognising ONNX files by their first fields, which needs no ONNX library."""

import re
from pathlib import Path

HEADER_BYTES = 64
# Protocol Buffers write a model's fields in order: the format's version, the producer, its version, notes, the graph.
ANY_MODEL = re.compile(rb"\x08[\x01-\x1f][\x12\x1a\x22\x28\x32\x3a]")
OURS_WITHOUT_NOTES = re.compile(rb"\x08.\x12\x0bcsd_basicsr\x1a.[\d.]+\x3a", re.DOTALL)


def is_onnx(path: Path) -> bool:
    return path.is_file() and bool(ANY_MODEL.match(_header(path)))


def is_earlier_export(path: Path) -> bool:
    """Say whether `basicsr export` wrote this before it kept records. Since then, its files have notes."""
    return bool(OURS_WITHOUT_NOTES.match(_header(path)))


def _header(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(HEADER_BYTES)
