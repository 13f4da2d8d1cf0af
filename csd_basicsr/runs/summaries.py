"""What a run records of its latest scores on one data set, for `basicsr report`."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from csd_basicsr.runs.json_files import from_json_numbers, read_json, to_json_number, to_json_numbers
from csd_basicsr.storage.atomic import write_json

FORMAT = 3  # 2 lacks the checksums of results, and 1 all the fields that have defaults
SELF_ENSEMBLE = " (self-ensemble)"  # ends the name of each metric that was scored with it


@dataclass
class ImageRecord:
    source: str  # the input's file, or its name in an LMDB
    scores: dict[str, float] = field(default_factory=dict)
    seconds: float | None = None
    picture: str | None = None  # the result's file, from the run's folder
    reference: str | None = None
    source_checksum: int | None = None
    reference_checksum: int | None = None
    picture_checksum: int | None = None


@dataclass
class Summary:
    data_set: str
    inputs: str | None
    parameters: int | None
    metrics: dict[str, dict[str, Any]]  # each with its mean, which way is better, and its convention
    images: dict[str, ImageRecord]
    references: str | None = None
    network: str | None = None
    multiply_adds: int | None = None

    @classmethod
    def read(cls, file: Path) -> Summary:
        record = read_json(file, FORMAT)
        del record["format"]
        for details in record["metrics"].values():
            details["mean"] = float(details["mean"])
        for entry in record["images"].values():
            entry["scores"] = from_json_numbers(entry["scores"])
        record["images"] = {name: ImageRecord(**entry) for name, entry in record["images"].items()}
        return cls(**record)

    def write(self, run_folder: Path) -> None:
        record = asdict(self)
        for details in record["metrics"].values():
            details["mean"] = to_json_number(details["mean"])
        for entry in record["images"].values():
            entry["scores"] = to_json_numbers(entry["scores"])
        write_json(run_folder / "scores" / f"{self.data_set}.json", {"format": FORMAT} | record)

    def has_the_images_of(self, other: Summary) -> bool:
        """By their pixels, wherever both know them. Else the names and the places have to do."""
        sides = [(self._checksums(side), other._checksums(side)) for side in ("source", "reference")]
        if known := [ours == theirs for ours, theirs in sides if ours and theirs]:
            return all(known)
        places = {self.inputs, other.inputs} - {None}
        return self.data_set == other.data_set and self.images.keys() == other.images.keys() and len(places) < 2

    def _checksums(self, side: str) -> list[int]:
        checksums = [getattr(entry, f"{side}_checksum") for entry in self.images.values()]
        return [] if None in checksums else sorted(checksums)
