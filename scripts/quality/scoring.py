"""Which measure is taken on which photos."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from csd_basicsr import CSDError
from csd_basicsr.media.pixels import Pixels
from quality import measures, public_sets
from quality.measures import Enhance, NoSuitablePhoto, PhotoPair, Scores
from quality.public_sets import Split, pairs_in, photos_in


@dataclass(frozen=True)
class RunRequest:
    """Where the data is, and which part of it to score. Each field is a flag of `score_weights.py`."""

    lol: Sequence[Path] = ()
    fivek: Sequence[Path] = ()
    night: Path | None = None
    highlights: Sequence[Path] = ()
    uneven: Sequence[Path] = ()
    sice: Path | None = None
    renoir: Path | None = None
    darkface: Path | None = None
    duts: Path | None = None
    backlit: Path | None = None
    screenshots: Path | None = None
    framed: bool = False
    split: Split = "test"


class Row(NamedTuple):
    """One row of the scores: its name, its measure, and the photos or pairs that the measure takes."""

    name: str
    measure: Callable[[Enhance, Any], Scores]
    photos: Iterable[Any]


def score(enhance: Enhance, request: RunRequest) -> dict[str, Scores]:
    """Return every row whose data is given. One that finds no photo of its kind is left out, with a remark."""
    rows = [*_rows_on_whole_folders(request), *_rows_on_splits(request)]
    scores = {}
    for row in rows:
        try:
            scores[row.name] = row.measure(enhance, row.photos)
        except NoSuitablePhoto as reason:
            print(f"Left out {row.name}: {reason}.", file=sys.stderr)
    return scores


def _rows_on_whole_folders(request: RunRequest) -> Iterator[Row]:
    if request.lol:
        yield Row("lol", measures.paired, pairs_in(*request.lol))
    if request.fivek:
        inputs, targets = request.fivek
        yield Row("fivek", measures.paired, pairs_in(inputs, targets))
        yield Row("kept", measures.kept, photos_in(targets))
    if request.night:
        yield Row("night", measures.night, photos_in(request.night))
    if request.highlights:
        yield Row("highlights", measures.highlights, photos_in(*request.highlights))


def _rows_on_splits(request: RunRequest) -> Iterator[Row]:
    split = request.split
    brackets = []  # three rows use them, and fusing them is slow
    if request.sice:
        brackets = list(public_sets.sice(request.sice, split))
        yield Row("brackets", measures.paired, brackets)
        dark_frames = [pair.photo for pair in brackets]
        if split == "val":
            yield Row("regions", measures.regions, dark_frames)
        elif request.uneven:
            yield Row("regions", measures.regions, chain(dark_frames, photos_in(*request.uneven)))
    if request.renoir:
        yield Row("noise", measures.noise, public_sets.renoir(request.renoir, split))
    if request.darkface:
        yield Row("deep_nights", measures.deep_nights, public_sets.dark_face(request.darkface, split))
    if request.framed:
        yield Row("framed", measures.framed, _photos_to_frame(request, brackets))
    if request.duts:
        yield Row("everyday", measures.everyday, public_sets.duts_sample(request.duts, split))
        yield Row("lit_subjects", measures.lit_subjects, public_sets.duts_with_masks(request.duts, split))
    if request.backlit:
        yield Row("backlit", measures.regions, public_sets.backlit(request.backlit, split))
    if request.screenshots:
        yield Row("screens", measures.screens, public_sets.screenshots(request.screenshots, split))


def _photos_to_frame(request: RunRequest, brackets: list[PhotoPair]) -> Iterable[Pixels]:
    """Return a few dark photos and a few well-lit ones. Each is enhanced five times."""
    if request.split == "val":
        if not request.sice:
            raise CSDError("--framed needs --sice on the validation split.")
        return chain.from_iterable(brackets[::4])

    if not (request.lol and request.fivek):
        raise CSDError("--framed needs --lol and --fivek on the test split.")
    lol_inputs, _ = request.lol
    _, fivek_targets = request.fivek
    every_other_dark = islice(photos_in(lol_inputs), 0, None, 2)
    every_sixth_lit = islice(photos_in(fivek_targets), 0, None, 6)
    return chain(every_other_dark, every_sixth_lit)
