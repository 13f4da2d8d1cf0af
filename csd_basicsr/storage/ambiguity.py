"""Refusing a pairing when the names can be read in a second way, as `2_10` can among the references `0` to `11`.

A second reading takes the same words from every name, counted from its start or its end. It is looser than the ways in
which we pair, because it only ever leads to a refusal.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product, starmap
from typing import NamedTuple

from csd_basicsr.errors import CSDError, listing
from csd_basicsr.storage.images import StoredImage
from csd_basicsr.storage.spellings import scene_of_reference, without_role

NUMBER_OR_LETTERS = re.compile(r"\d+|[^\W\d_]+")
MOST_WORDS, MOST_SHOWN = 20, 5

type Words = tuple[str, ...]


class Reading(NamedTuple):
    """Which words of a name are those of its partner: some at its start, such as a folder, and a slice."""

    head: int
    start: int
    stop: int

    def of(self, words: Words) -> Words:
        return words[: self.head] + words[self.start : self.stop]


def refuse_if_ambiguous(
    images: Sequence[StoredImage], chosen: Sequence[StoredImage], candidates: Sequence[StoredImage]
) -> None:
    """Raise a `CSDError` if other partners than the `chosen` ones fit all the images, and leave no more unused."""
    names = [_words(image.name) for image in images]
    by_words: dict[Words, list[StoredImage]] = defaultdict(list)
    for candidate in candidates:
        for words in {_words(candidate.name), _words(scene_of_reference(candidate.name))}:
            by_words[words].append(candidate)
    by_words.pop((), None)

    tried = set()
    lengths = set(map(len, names))
    for reading in _readings(max(lengths, default=0)):
        if reading.of(names[0]) not in by_words:
            continue
        effect = tuple(reading.of(tuple(map(str, range(length)))) for length in lengths)  # many readings do the same
        if effect in tried:
            continue
        tried.add(effect)
        if not all(reading.of(name) in by_words for name in names):
            continue
        rivals = [_preferring(own, by_words[reading.of(name)]) for own, name in zip(chosen, names, strict=True)]
        if rivals != list(chosen) and len(set(rivals)) >= len(set(chosen)):
            raise CSDError(_both_readings(images, chosen, rivals))


def _words(name: str) -> Words:
    """Split a name into its folders, numbers and runs of letters, ignoring roles and leading zeros."""
    *folders, file = without_role(name).split("/")
    return tuple(word.lstrip("0") for word in [*folders, *NUMBER_OR_LETTERS.findall(file)])


def _readings(word_count: int) -> Iterator[Reading]:
    reach = min(word_count, MOST_WORDS)
    places = [*range(reach), word_count, *range(-reach, 0)]
    return starmap(Reading, product(range(reach), places, places))


def _preferring(chosen: StoredImage, alike: list[StoredImage]) -> StoredImage:
    """Names such as `1` and `01` have the same words, which is no reason to doubt the one that was chosen."""
    return chosen if chosen in alike else alike[0]


def _both_readings(images: Sequence[StoredImage], first: Sequence[StoredImage], second: Sequence[StoredImage]) -> str:
    disputed = [
        f"{image} goes with {one}, or with {other}"
        for image, one, other in zip(images, first, second, strict=True)
        if one != other
    ]
    if len(disputed) > MOST_SHOWN:
        disputed[MOST_SHOWN:] = [f"... and {len(disputed) - MOST_SHOWN} more"]
    return listing("These names can be read in two ways. Give each image the name of its partner:", disputed)
