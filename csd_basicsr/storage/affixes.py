"""Finding the partners of a method's results, whose names it has decorated, as in `enhanced_12_x4.png`."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

from csd_basicsr.errors import CSDError, listing
from csd_basicsr.storage.images import StoredImage
from csd_basicsr.storage.pairs import match

WORD = re.compile(r"\d+|[^\W\d_]+|.", re.DOTALL)


def partners(
    results: Sequence[StoredImage], others: Sequence[StoredImage], role: str, may_share: bool = False
) -> list[StoredImage]:
    """For each result in turn, once the start and the end that all their names share are cut as needed."""
    by_path = {result.path: result for result in results}
    fewest: list[str] | None = None
    for prefix, suffix in _shared_affixes([result.name for result in results]):
        bare = [replace(each, name=each.name.removeprefix(prefix).removesuffix(suffix)) for each in results]
        pairs, unmatched = match(bare, others)
        uses = Counter(pair.high.path for pair in pairs)
        unmatched += [pair.low.path for pair in pairs if uses[pair.high.path] > 1 and not may_share]
        if not unmatched:
            found = {pair.low.path: pair.high for pair in pairs}
            return [found[path] for path in by_path]
        fewest = min(fewest or unmatched, unmatched, key=len)
    raise CSDError(listing(f"Results and {role}s must match one to one, and these do not:", fewest or []))


def _shared_affixes(names: list[str]) -> list[tuple[str, str]]:
    """Of whole words, the shortest first."""
    words = WORD.findall(names[0])
    cuts = (("".join(words[:start]), "".join(words[stop:])) for start, stop in combinations(range(len(words) + 1), 2))
    shared = (cut for cut in cuts if all(name.startswith(cut[0]) and name.endswith(cut[1]) for name in names))
    return sorted(shared, key=lambda cut: len(cut[0] + cut[1]))
