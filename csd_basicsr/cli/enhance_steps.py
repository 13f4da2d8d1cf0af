"""What `basicsr enhance` does whether it writes results or a preview: its inputs, its model and its messages."""

import argparse
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from csd_basicsr.errors import CSDError, listing

if TYPE_CHECKING:
    from csd_basicsr.inference.enhancer import Enhancer
    from csd_basicsr.inference.file_lists import ListedPath
    from csd_basicsr.inference.finding import Found
    from csd_basicsr.inference.outcomes import Outcome

DEFAULT_MIN_CHANGE = 1.5  # in grey levels of 255


def chosen_inputs(flags: argparse.Namespace) -> list[Path | ListedPath]:
    """Return the paths on the command line, and then those in its list."""
    from csd_basicsr.inference.file_lists import read_file_list

    listed = read_file_list(flags.files_from) if flags.files_from else []
    return [*flags.inputs, *listed]


def nothing_found(flags: argparse.Namespace, found: Found) -> CSDError:
    """Return the error for inputs that hold nothing to enhance."""
    names = ", ".join(str(path) for path in (*flags.inputs, flags.files_from) if path)
    if found.results or found.changed_results:
        return CSDError(f"Found no photo or video in {names}, but for our own results.")
    return CSDError(f"Found no photo or video in {names}.")


def load_enhancer(models: list[str], flags: argparse.Namespace, sources: list[Path]) -> Enhancer:
    """Load the models on the engine that suits these files."""
    from csd_basicsr.inference.engines import is_small_job
    from csd_basicsr.inference.enhancer import Enhancer
    from csd_basicsr.tuning.allocator import limit_kernel_caches

    limit_kernel_caches()
    return Enhancer(
        models,
        strength=flags.strength,
        device=flags.device,
        full_precision=flags.full_precision,
        tile=flags.tile,
        network_type=flags.network_type,
        quick_start=is_small_job(sources),
    )


def with_progress[Item](items: Iterable[Item], total: int) -> Iterable[Item]:
    """Count the files on a progress bar, if there are several and there is a terminal."""
    from tqdm import tqdm

    hide_bar = True if total == 1 else None  # None hides it unless there is a terminal
    return tqdm(items, total=total, unit="file", disable=hide_bar)


def tell_problem(outcome: Outcome) -> None:
    """Name a file that failed on stderr, above the progress bar."""
    from tqdm import tqdm

    if outcome.problem:
        tqdm.write(f"basicsr: {printable(outcome.source)}: {outcome.problem.rstrip('.')}.", file=sys.stderr)


def print_skipped(found: Found) -> None:
    """Count the files among the inputs that were not looked at."""
    if found.not_pictures:
        print(f"Skipped {count_files(len(found.not_pictures))} of other kinds.")
    if found.results:
        print(f"Skipped {count_files(len(found.results))} that we wrote earlier.")
    if found.changed_results:
        heading = "Skipped these files, which have the names of our earlier results, but were changed since:"
        print(listing(heading, sorted(map(printable, found.changed_results))))


def printable(path: Path) -> str:
    """Return the path with its control characters and undecodable bytes spelled out as escapes."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in str(path))


def count_files(number: int) -> str:
    return "1 file" if number == 1 else f"{number} files"
