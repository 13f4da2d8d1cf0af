"""Changing an attribute or a dictionary for the length of a `with` block."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def temporary_attribute(owner: object, name: str, value: object) -> Iterator[None]:
    """Set an attribute that `owner` already has, and give it its old value back afterwards."""
    original = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, original)


@contextmanager
def temporary_items(dictionary: dict[str, Any], **items: object) -> Iterator[None]:
    """Set some items, and afterwards put the whole dictionary back as it was, whatever the block did to it."""
    original = dict(dictionary)
    dictionary.update(items)
    try:
        yield
    finally:
        dictionary.clear()
        dictionary.update(original)
