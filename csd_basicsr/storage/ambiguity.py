"""Refusing a pairing when the names can be read in a second way, as `2_10` can among the references `0` to `11`.

A second reading takes the same words from every name, counted from its start or its end. It is looser than the ways in
which we pair, because it only ever leads to a refusal.
"""

import re
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from itertools import product
from typing import NamedTuple

from csd_basicsr.errors import CSDError, listing
from csd_basicsr.storage.images import StoredImage
from csd_basicsr.storage.spellings import scene_of_reference, without_role

NUMBER_OR_LETTERS = re.compile(r"\d+|[^\W\d_]+")
MOST_WORDS = 20  # from either end of a name, at which a reading may cut it
MOST_SHOWN = 5  # disputed images in the message

type Words = tuple[str, ...]


class Reading(NamedTuple):
    """Which words of a name are those of its partner: some at its start, such as a folder, and a slice."""

    head: int
    start: int
    stop: int

    def of(self, words: Words) -> Words:
        """Return the words that this reading takes from a name."""
        return words[: self.head] + words[self.start : self.stop]

    def positions(self, length: int) -> tuple[int, ...]:
        """Return the positions of the words that it takes from a name of this length."""
        every = tuple(range(length))
        return every[: self.head] + every[self.start : self.stop]


def refuse_if_ambiguous(
    images: Sequence[StoredImage], chosen: Sequence[StoredImage], candidates: Sequence[StoredImage]
) -> None:
    """Raise a `CSDError` if other partners than the `chosen` ones fit all the images, and leave no more unused."""
    names = [_words(image.name) for image in images]
    by_words = _by_words(candidates)
    for reading in _readings_that_fit(names, known=by_words):
        rivals = [_preferring(own, by_words[reading.of(name)]) for own, name in zip(chosen, names, strict=True)]
        uses_as_many = len(set(rivals)) >= len(set(chosen))
        if rivals != list(chosen) and uses_as_many:
            raise CSDError(_describe_both_readings(images, chosen, rivals))


def _by_words(candidates: Sequence[StoredImage]) -> dict[Words, list[StoredImage]]:
    """Index the candidates by the words of their names, and by those of their scenes."""
    by_words: dict[Words, list[StoredImage]] = defaultdict(list)
    for candidate in candidates:
        for words in {_words(candidate.name), _words(scene_of_reference(candidate.name))}:
            by_words[words].append(candidate)
    by_words.pop((), None)
    return by_words


def _readings_that_fit(names: Sequence[Words], known: Container[Words]) -> Iterator[Reading]:
    """Yield each distinct reading that turns every name into a known one."""
    lengths = {len(name) for name in names}
    seen_effects = set()
    for reading in _all_readings(max(lengths, default=0)):
        if reading.of(names[0]) not in known:
            continue
        # Many readings take the same words, and checking one against every name is the slow part.
        effect = tuple(reading.positions(length) for length in lengths)
        if effect in seen_effects:
            continue
        seen_effects.add(effect)
        if all(reading.of(name) in known for name in names):
            yield reading


def _words(name: str) -> Words:
    """Split a name into its folders, numbers and runs of letters, ignoring roles and leading zeros."""
    *folders, file = without_role(name).split("/")
    return tuple(word.lstrip("0") for word in [*folders, *NUMBER_OR_LETTERS.findall(file)])


def _all_readings(word_count: int) -> Iterator[Reading]:
    """Yield every reading of names that have up to this many words. Negative cuts count from the end."""
    limit = min(word_count, MOST_WORDS)
    cuts = [*range(limit), word_count, *range(-limit, 0)]
    for head, start, stop in product(range(limit), cuts, cuts):
        yield Reading(head, start, stop)


def _preferring(chosen: StoredImage, alike: list[StoredImage]) -> StoredImage:
    """Pick one of the images whose names have the same words: the chosen one, if it is among them.

    That `1` and `01` have the same words is no reason to doubt the choice.
    """
    return chosen if chosen in alike else alike[0]


def _describe_both_readings(
    images: Sequence[StoredImage], first: Sequence[StoredImage], second: Sequence[StoredImage]
) -> str:
    disputed = [
        f"{image} goes with {one}, or with {other}"
        for image, one, other in zip(images, first, second, strict=True)
        if one != other
    ]
    if len(disputed) > MOST_SHOWN:
        disputed[MOST_SHOWN:] = [f"... and {len(disputed) - MOST_SHOWN} more"]
    return listing("These names can be read in two ways. Give each image the name of its partner:", disputed)
