"""Brighten photos, folders of photos, and video."""

import argparse
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from csd_basicsr.cli.flags import add_model_flags, at_least, chosen_models
from csd_basicsr.cli.signals import stopping_cleanly
from csd_basicsr.errors import CSDError, listing
from csd_basicsr.media.formats import TARGETS, VideoFormat, format_named
from csd_basicsr.paths import user_path
from csd_basicsr.tuning.allocator import limit_kernel_caches
from csd_basicsr.weights import locate_existing

if TYPE_CHECKING:
    from csd_basicsr.inference.finding import Found
    from csd_basicsr.inference.jobs import Job
    from csd_basicsr.inference.outcomes import Outcome, Tally

LITTLE_BYTES = 5 * 10**6  # about one photo from a phone


def add_arguments(parser: argparse.ArgumentParser) -> None:
    about = "a photo, a clip, a folder or a pattern"
    parser.add_argument("inputs", nargs="+", type=user_path, metavar="INPUT", help=about)
    about = "a folder, or a file for one input (default: a new folder, such as enhanced/)"
    parser.add_argument("-o", "--output", type=user_path, metavar="PATH", help=about)
    about = "jpg, png, tif, webp, heic or avif for photos; mp4, mov or mkv for clips"
    suffixes = [suffix[1:] for suffix in TARGETS]
    parser.add_argument(
        "--format", type=lambda text: text.lower().lstrip("."), choices=suffixes, metavar="EXT", help=about
    )
    about = "of JPEG, WebP, HEIC and AVIF, from 1 to 100"
    parser.add_argument("--quality", type=int, choices=range(1, 101), metavar="N", help=about)
    parser.add_argument("--skip-fine", action="store_true", help="leave out the files that need nothing")
    parser.add_argument("--log", type=user_path, metavar="FILE", help="add a line of JSON for each file")
    add_model_flags(parser)
    parser.add_argument("--strength", type=float, default=1, help="from 0, untouched, to 2 (default: 1)")
    parser.add_argument("--compare", action="store_true", help="also write before and after, side by side")
    parser.add_argument("--overwrite", action="store_true", help="replace our own earlier results, and nothing else")
    parser.add_argument("--tile", type=at_least(32), metavar="SIDE", help="smaller pieces need less memory")
    parser.add_argument("--device", help="such as cpu or cuda:1 (default: a GPU if there is one)")
    parser.add_argument("--full-precision", action="store_true", help="fp32, even where bf16 or fp16 would do")


def run(flags: argparse.Namespace) -> None:
    from tqdm import tqdm

    from csd_basicsr.inference.jobs import Request, make_plan, new_folder
    from csd_basicsr.inference.outcomes import Tally
    from csd_basicsr.storage.provenance import Content

    choices = {key: getattr(flags, key) for key in ("strength", "full_precision", "network_type", "tile")}
    models = chosen_models(flags)
    files = [*map(locate_existing, models), *filter(Path.is_file, map(user_path, flags.plugin))]
    settings = {"model": [Content(file).digest for file in files]} | choices
    settings |= {"quality": flags.quality} if flags.quality else {}
    suffix = flags.format and f".{flags.format}"
    request = Request(settings, flags.overwrite, flags.compare, flags.skip_fine, suffix, flags.quality)
    with stopping_cleanly(), nullcontext(flags.output) if flags.output else new_folder() as output:
        plan = make_plan(flags.inputs, output, request)
        if not (plan.jobs or plan.settled):
            but = ", but for our own results" if plan.found.results or plan.found.changed_results else ""
            raise CSDError(f"Found no photo or video in {', '.join(map(str, flags.inputs))}{but}.")
        tally = Tally(flags.log)
        for outcome in chain(plan.settled, _enhance(plan.jobs, models, choices | {"device": flags.device})):
            tally.add(outcome)
            if outcome.problem:
                tqdm.write(f"basicsr: {_shown(outcome.source)}: {outcome.problem.rstrip('.')}.", file=sys.stderr)
    _summarise(tally, output, flags.skip_fine, plan.found)


def _enhance(jobs: list[Job], models: list[str], choices: dict[str, Any]) -> Iterator[Outcome]:
    if not jobs:
        return
    from tqdm import tqdm

    from csd_basicsr.inference.batch import run_jobs
    from csd_basicsr.inference.enhancer import Enhancer

    limit_kernel_caches()
    hidden = len(jobs) == 1 or None  # None hides it unless there is a terminal
    enhancer = Enhancer(models, quick_start=_is_little(jobs), **choices)
    yield from tqdm(run_jobs(enhancer, jobs), total=len(jobs), unit="file", disable=hidden)


def _is_little(jobs: list[Job]) -> bool:
    """Whether they would be done before PyTorch had started."""
    sources = [job.source for job in jobs]
    if any(isinstance(format_named(source), VideoFormat) or not source.is_file() for source in sources):
        return False
    return sum(source.stat().st_size for source in sources) <= LITTLE_BYTES


def _summarise(tally: Tally, output: Path, skip_fine: bool, found: Found) -> None:
    print(f"Enhanced {_files(tally.statuses['brightened'])} into {_shown(output)}")
    if fine := tally.statuses["fine"]:
        print(f"Already fine: {_files(fine)}{', left out' if skip_fine else ''}.")
    if done := tally.statuses["done"]:
        print(f"Left {_files(done)} whose result is there already; --overwrite makes it again.")
    if found.not_pictures:
        print(f"Skipped {_files(len(found.not_pictures))} of other kinds.")
    if found.results:
        print(f"Skipped {_files(len(found.results))} that we wrote earlier.")
    if found.changed_results:
        heading = "Skipped these files, which have the names of our earlier results, but were changed since:"
        print(listing(heading, sorted(map(_shown, found.changed_results))))
    if tally.left_out:
        print(f"Not kept: {', '.join(f'{name} ({_files(count)})' for name, count in tally.left_out.most_common())}.")
    if failed := tally.statuses["failed"]:
        raise CSDError(f"{_files(failed)} could not be enhanced.")


def _shown(path: Path) -> str:
    """With control characters and undecodable bytes spelled out."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in str(path))


def _files(number: int) -> str:
    return "1 file" if number == 1 else f"{number} files"
