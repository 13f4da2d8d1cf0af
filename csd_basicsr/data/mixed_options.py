"""The keys that `CSDMixedDataset` takes. docs/mixed-data.md explains each."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from csd_basicsr.data.augmentation import FactorRange
from csd_basicsr.host.options.values import (
    Count,
    ExistingPath,
    ListItem,
    NotNegative,
    Positive,
    Section,
    Share,
    refusal,
)

SourceKind = Literal["pairs", "noise", "nights", "dim", "keep"]
PAIRED_KINDS = ("pairs", "noise")  # the others have one photo for each sample


class Source(ListItem):
    """One entry of `sources`: where its photos are, and how samples are made from them."""

    kind: SourceKind
    dataroot_lq: ExistingPath = ""
    dataroot_gt: ExistingPath
    share: Positive = 1
    sharpen: NotNegative = 0
    darken: FactorRange | None = None
    grain: Share = 0
    close_up: Share = 0

    @model_validator(mode="after")
    def _check_dark_side(self) -> Self:
        needs_dark_side = self.kind in PAIRED_KINDS
        if needs_dark_side != bool(self.dataroot_lq):
            raise refusal(("dataroot_lq",), None, "is required for pairs and noise, and only for them")
        return self


class MixedOptions(Section):
    """The keys of the data set as a whole."""

    sources: Annotated[list[Source], Field(min_length=1)]
    gt_size: Count
    zoom_out: Share = 0
    stamps: Share = 0
    lamps: Share = 0
    bars: Share = 0
    cache_megabytes: NotNegative = 2048

    # These are a source's keys. They are declared here only so that the refusal can say where they belong.
    dataroot_lq: Any = None
    dataroot_gt: Any = None
    darken: Any = None
    sharpen: Any = None
    grain: Any = None
    close_up: Any = None

    @field_validator("dataroot_lq", "dataroot_gt", "darken", "sharpen", "grain", "close_up")
    @classmethod
    def _refuse_misplaced(cls, _value: object) -> None:
        raise ValueError("belongs in each of the sources")
