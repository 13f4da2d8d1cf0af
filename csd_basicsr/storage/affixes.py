"""Finding the partners of a method's results, whose names it has decorated, as in `enhanced_12_x4.png`."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

from csd_basicsr.errors import CSDError, listing
from csd_basicsr.storage.images import StoredImage
from csd_basicsr.storage.pairs import Pair, check_unambiguous, likeliest_pairs
from csd_basicsr.storage.spellings import without_role

WORD = re.compile(r"\d+|[^\W\d_]+|.", re.DOTALL)
FIELD = re.compile(r"[^\W_]+")  # what stands between two separators


def partners(
    results: Sequence[StoredImage], others: Sequence[StoredImage], role: str, may_share: bool = False
) -> list[StoredImage]:
    """Return the partner of each result in turn. Names that fit in no way, or in two, are refused."""
    attempts = []
    for names in _bare_names([result.name for result in results], others):
        pairs, unmatched = _paired_as(names, results, others, may_share)
        attempts.append((pairs, unmatched))
        if not unmatched:
            break
    pairs, unmatched = min(attempts, key=lambda attempt: len(attempt[1]))
    if len(pairs) == len(results):
        check_unambiguous(pairs, others)
    if unmatched:
        raise CSDError(listing(f"Results and {role}s must match one to one, and these do not:", unmatched))
    return [pair.high for pair in pairs]


def _paired_as(
    names: Sequence[str], results: Sequence[StoredImage], others: Sequence[StoredImage], may_share: bool
) -> tuple[list[Pair], list[str]]:
    """Pair the results, in their order, as if they had these names. Also list the images that are left."""
    renamed = [replace(result, name=name) for result, name in zip(results, names, strict=True)]
    pairs, unmatched = likeliest_pairs(renamed, others)
    if not may_share:
        uses = Counter(pair.high.path for pair in pairs)
        unmatched += [pair.low.path for pair in pairs if uses[pair.high.path] > 1]
    found = {pair.low.path: pair.high for pair in pairs}
    return [Pair(result, found[result.path]) for result in results if result.path in found], unmatched


def _bare_names(names: list[str], others: Sequence[StoredImage]) -> Iterator[list[str]]:
    """Yield the names as they would be without each decoration that they may have, starting with none."""
    for prefix, suffix in _shared_affixes(names):
        yield [name.removeprefix(prefix).removesuffix(suffix) for name in names]

    if any("/" in name for name in names):  # then a prefix comes after the sub-folder
        files = [name.rpartition("/")[2] for name in names]
        folders = [name.removesuffix(file) for name, file in zip(names, files, strict=True)]
        for prefix, suffix in _shared_affixes(files):
            bare = (file.removeprefix(prefix).removesuffix(suffix) for file in files)
            yield [folder + file for folder, file in zip(folders, bare, strict=True)]

    # A decoration may also differ from name to name, as an index or a score does.
    known = {without_role(other.name) for other in others}
    field_count = min(len(FIELD.findall(name)) for name in names)
    for before in range(field_count):
        for after in range(field_count - before):
            if all(without_role(_without_fields(name, before, after)) in known for name in names):
                yield [_without_fields(name, before, after) for name in names]


def _shared_affixes(names: list[str]) -> list[tuple[str, str]]:
    """Return the starts and ends, of whole words, that all names share. The shortest come first."""
    words = WORD.findall(names[0])
    cuts = (("".join(words[:start]), "".join(words[stop:])) for start, stop in combinations(range(len(words) + 1), 2))
    shared = [cut for cut in cuts if all(name.startswith(cut[0]) and name.endswith(cut[1]) for name in names)]
    if len(set(names)) == 1:
        # A lone name shares every start with itself, and the 4 of `22_x4` must not pass for a name.
        shared = [(prefix, suffix) for prefix, suffix in shared if not prefix[-1:].isalnum()]
    return sorted(shared, key=lambda cut: len(cut[0] + cut[1]))


def _without_fields(name: str, before: int, after: int) -> str:
    fields = list(FIELD.finditer(name))
    start = fields[before].start() if before else 0
    stop = fields[-1 - after].end() if after else len(name)
    return name[start:stop]
