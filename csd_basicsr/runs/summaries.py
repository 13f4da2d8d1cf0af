"""What a run records of its latest scores on one data set, for `basicsr report`."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from csd_basicsr.runs.json_files import from_json_numbers, read_json, to_json_number, to_json_numbers
from csd_basicsr.storage.atomic import write_json

FORMAT = 3  # format 2 lacks the checksums of results, and format 1 all the fields that have defaults
SELF_ENSEMBLE = " (self-ensemble)"  # ends the name of each metric that was scored with it


@dataclass
class ImageRecord:
    """The scores of one image, with where its input (`source`), result (`picture`) and reference are."""

    source: str  # the input's file, or its name in an LMDB
    scores: dict[str, float] = field(default_factory=dict)
    seconds: float | None = None
    picture: str | None = None  # the result's file, relative to the run's folder
    reference: str | None = None
    source_checksum: int | None = None
    reference_checksum: int | None = None
    picture_checksum: int | None = None


@dataclass
class Summary:
    """The latest scores of a run on one data set, as kept in `scores/<data set>.json`."""

    data_set: str
    inputs: str | None  # the folder or LMDB of the dark images
    parameters: int | None
    metrics: dict[str, dict[str, Any]]  # by name, each with its "mean", which way is "better", and its "convention"
    images: dict[str, ImageRecord]
    references: str | None = None  # the folder or LMDB of the references
    network: str | None = None
    multiply_adds: int | None = None

    @classmethod
    def read(cls, file: Path) -> Summary:
        record = read_json(file, FORMAT)
        del record["format"]
        for details in record["metrics"].values():
            details["mean"] = float(details["mean"])
        for image in record["images"].values():
            image["scores"] = from_json_numbers(image["scores"])
        record["images"] = {name: ImageRecord(**image) for name, image in record["images"].items()}
        return cls(**record)

    def write(self, run_folder: Path) -> None:
        record = asdict(self)
        for details in record["metrics"].values():
            details["mean"] = to_json_number(details["mean"])
        for image in record["images"].values():
            image["scores"] = to_json_numbers(image["scores"])
        write_json(run_folder / "scores" / f"{self.data_set}.json", {"format": FORMAT} | record)

    def has_the_images_of(self, other: Summary) -> bool:
        """Say whether two summaries are of the same images: by checksums if both have them, and else by names."""
        checksums_agree = []
        for side in ("source", "reference"):
            ours = self._checksums(side)
            theirs = other._checksums(side)
            if ours and theirs:
                checksums_agree.append(ours == theirs)
        if checksums_agree:
            return all(checksums_agree)

        has_same_names = self.data_set == other.data_set and self.images.keys() == other.images.keys()
        known_folders = {self.inputs, other.inputs} - {None}
        return has_same_names and len(known_folders) <= 1

    def _checksums(self, side: str) -> list[int]:
        """Return the sorted checksums of the "source" or "reference" images, or none if any is missing."""
        checksums = [getattr(image, f"{side}_checksum") for image in self.images.values()]
        return [] if None in checksums else sorted(checksums)
