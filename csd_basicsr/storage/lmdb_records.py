"""What `prepare` records beside an LMDB, in a file that plain BasicSR does not look at."""

import json
from pathlib import Path
from typing import NamedTuple

from csd_basicsr.errors import CSDError
from csd_basicsr.storage.atomic import write_json

LMDB_FORMAT = 1
LMDB_MARKER = "csd_format.json"
RESTORE = "Copy the set again, or delete it and prepare it again."


class ValueRecord(NamedTuple):
    """What is recorded about one image of an LMDB."""

    crc32: int  # of the stored bytes
    digest: str  # of the pixels that the source had
    source_bits: int | None  # of the 16-bit pictures in the source's set; the stored ones are scaled to all 16


type Records = dict[str, ValueRecord]  # by key


def write_records(database: Path, records: Records) -> None:
    """Write the file that marks an LMDB as ours, with a record for each of its values."""
    values = {key: record._asdict() for key, record in records.items()}
    write_json(database / LMDB_MARKER, {"format": LMDB_FORMAT, "values": values})


def read_records(database: Path) -> Records | None:
    """Return the records of an LMDB, or None if another program wrote it.

    One that an early version of ours wrote has a marker without records, and gives an empty dictionary.
    """
    marker = database / LMDB_MARKER
    if not marker.exists():
        return None
    try:
        content = json.loads(marker.read_bytes())
        if content["format"] > LMDB_FORMAT:
            raise CSDError(f"{database} was written by a newer csd_basicsr; upgrade to read it.")
        return {key: ValueRecord(**fields) for key, fields in content.get("values", {}).items()}
    except (ValueError, LookupError, TypeError) as error:
        raise CSDError(f"{marker} is damaged. {RESTORE}") from error
