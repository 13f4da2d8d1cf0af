"""Finding the partners of a method's results, whose names it has decorated, as in `enhanced_12_x4.png`."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

from csd_basicsr.errors import CSDError, listing
from csd_basicsr.storage.images import StoredImage
from csd_basicsr.storage.pairs import Matching, Pair, check_unambiguous, likeliest_pairs
from csd_basicsr.storage.spellings import without_role

WORD = re.compile(r"\d+|[^\W\d_]+|.", re.DOTALL)  # a number, a run of letters, or any other single character
FIELD = re.compile(r"[^\W_]+")  # what stands between two separators


class Affixes(NamedTuple):
    """What a method may have put before and after each name."""

    prefix: str
    suffix: str

    def are_in(self, name: str) -> bool:
        return name.startswith(self.prefix) and name.endswith(self.suffix)

    def removed_from(self, name: str) -> str:
        return name.removeprefix(self.prefix).removesuffix(self.suffix)


def partners(
    results: Sequence[StoredImage], others: Sequence[StoredImage], role: str, may_share: bool = False
) -> list[StoredImage]:
    """Return the partner of each result in turn. Names that fit in no way, or in two, are refused.

    `role` is what messages call the `others`, such as "reference". With `may_share`, one may serve several results.
    """
    attempts = []
    for names in _bare_names([result.name for result in results], others):
        attempt = _matched_as(names, results, others, may_share)
        attempts.append(attempt)
        if not attempt.unmatched:
            break
    best = min(attempts, key=lambda attempt: len(attempt.unmatched))
    if len(best.pairs) == len(results):
        check_unambiguous(best.pairs, others)
    if best.unmatched:
        raise CSDError(listing(f"Results and {role}s must match one to one, and these do not:", best.unmatched))
    return [pair.high for pair in best.pairs]


def _matched_as(
    names: Sequence[str], results: Sequence[StoredImage], others: Sequence[StoredImage], may_share: bool
) -> Matching:
    """Pair the results, in their order, as if they had these names."""
    renamed = [replace(result, name=name) for result, name in zip(results, names, strict=True)]
    pairs, unmatched = likeliest_pairs(renamed, others)
    if not may_share:
        uses = Counter(pair.high.path for pair in pairs)
        unmatched += [pair.low.path for pair in pairs if uses[pair.high.path] > 1]
    partner_by_path = {pair.low.path: pair.high for pair in pairs}
    in_order = [Pair(result, partner_by_path[result.path]) for result in results if result.path in partner_by_path]
    return Matching(in_order, unmatched)


def _bare_names(names: list[str], others: Sequence[StoredImage]) -> Iterator[list[str]]:
    """Yield the names as they would be without each decoration that they may have, starting with none."""
    for affixes in _shared_affixes(names):
        yield [affixes.removed_from(name) for name in names]
    if any("/" in name for name in names):
        yield from _without_affixes_in_folders(names)
    yield from _without_varying_fields(names, others)


def _shared_affixes(names: list[str]) -> list[Affixes]:
    """Return the starts and ends, of whole words, that all names share. The shortest come first."""
    words = WORD.findall(names[0])
    shared = []
    for start, stop in combinations(range(len(words) + 1), 2):
        affixes = Affixes(prefix="".join(words[:start]), suffix="".join(words[stop:]))
        if all(affixes.are_in(name) for name in names):
            shared.append(affixes)
    if len(set(names)) == 1:
        # A lone name shares every start with itself, and the 4 of `22_x4` must not pass for a name.
        shared = [affixes for affixes in shared if not affixes.prefix[-1:].isalnum()]
    return sorted(shared, key=lambda affixes: len(affixes.prefix) + len(affixes.suffix))


def _without_affixes_in_folders(names: list[str]) -> Iterator[list[str]]:
    """Yield the names without affixes that come after the sub-folder, as in `indoor/enhanced_12`."""
    files = [name.rpartition("/")[2] for name in names]
    folders = [name.removesuffix(file) for name, file in zip(names, files, strict=True)]
    for affixes in _shared_affixes(files):
        yield [folder + affixes.removed_from(file) for folder, file in zip(folders, files, strict=True)]


def _without_varying_fields(names: list[str], others: Sequence[StoredImage]) -> Iterator[list[str]]:
    """Yield the names without outer fields that differ from name to name, as an index or a score does."""
    known = {without_role(other.name) for other in others}
    field_count = min(len(FIELD.findall(name)) for name in names)
    for before in range(field_count):
        for after in range(field_count - before):
            if all(without_role(_without_fields(name, before, after)) in known for name in names):
                yield [_without_fields(name, before, after) for name in names]


def _without_fields(name: str, before: int, after: int) -> str:
    """Cut `before` fields off the start of a name, and `after` fields off its end."""
    fields = list(FIELD.finditer(name))
    start = fields[before].start() if before else 0
    stop = fields[-1 - after].end() if after else len(name)
    return name[start:stop]
