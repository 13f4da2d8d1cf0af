"""An experiment's folder under results/, which has one command at a time and one set of settings."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from csd_basicsr.errors import CSDError
from csd_basicsr.storage.atomic import write_json
from csd_basicsr.storage.locks import owning
from csd_basicsr.storage.names import NOT_INSIDE, stays_inside


@contextmanager
def claimed(name: str, settings: dict[str, Any]) -> Iterator[Path]:
    """Keep runs that were made with other settings out of the table."""
    if not stays_inside(name):
        raise CSDError(f"The name {name!r} {NOT_INSIDE}.")
    folder, settings = Path("results", name), {"format": 1} | settings
    with owning(folder):
        record = folder / "grid.json"
        is_begun = any(Path("experiments", name).glob("**/*.state")) or any(folder.glob("*/means.json"))
        if is_begun and not (record.exists() and json.loads(record.read_bytes()) == settings):
            raise CSDError(f"{folder} belongs to runs with other settings. Choose another --name.")
        write_json(record, settings)
        yield folder
