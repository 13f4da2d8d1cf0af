"""Brighten photos, folders of photos, and video."""

import argparse
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from csd_basicsr.cli.enhance_steps import (
    DEFAULT_MIN_CHANGE,
    chosen_inputs,
    count_files,
    load_enhancer,
    nothing_found,
    print_skipped,
    printable,
    tell_problem,
    with_progress,
)
from csd_basicsr.cli.flags import add_model_flags, at_least, chosen_models
from csd_basicsr.cli.signals import stopping_cleanly
from csd_basicsr.errors import CSDError
from csd_basicsr.media.formats import TARGET_SUFFIXES
from csd_basicsr.paths import user_path
from csd_basicsr.weights import locate_existing

if TYPE_CHECKING:
    from csd_basicsr.inference.finding import Found
    from csd_basicsr.inference.jobs import Job
    from csd_basicsr.inference.outcomes import Outcome, Tally


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the flags of `basicsr enhance`."""
    parser.add_argument(
        "inputs", nargs="*", type=user_path, metavar="INPUT", help="a photo, a clip, a folder or a pattern"
    )
    parser.add_argument("--files-from", type=user_path, metavar="LIST", help="a text file with a path on each line")
    parser.add_argument(
        "--preview", type=user_path, metavar="PAGE", help="write no result, only a web page of what would change"
    )
    parser.add_argument(
        "-o",
        "--output",
        type=user_path,
        metavar="PATH",
        help="a folder, or a file for one input (default: a new folder, such as enhanced/)",
    )
    parser.add_argument(
        "--format",
        type=lambda text: text.lower().lstrip("."),
        choices=[suffix.removeprefix(".") for suffix in TARGET_SUFFIXES],
        metavar="EXT",
        help="jpg, png, tif, webp, heic or avif for photos; mp4, mov or mkv for clips",
    )
    parser.add_argument(
        "--quality", type=int, choices=range(1, 101), metavar="N", help="of JPEG, WebP, HEIC and AVIF, from 1 to 100"
    )
    parser.add_argument(
        "--min-change",
        type=_grey_levels,
        default=DEFAULT_MIN_CHANGE,
        metavar="LEVELS",
        help="a file that would change by fewer grey levels needs nothing (default: %(default)s)",
    )
    parser.add_argument("--skip-fine", action="store_true", help="leave out the files that need nothing")
    parser.add_argument("--log", type=user_path, metavar="FILE", help="add a line of JSON for each file")
    add_model_flags(parser)
    parser.add_argument("--strength", type=float, default=1, help="from 0, untouched, to 2 (default: 1)")
    parser.add_argument("--compare", action="store_true", help="also write before and after, side by side")
    parser.add_argument("--overwrite", action="store_true", help="replace our own earlier results, and nothing else")
    parser.add_argument("--tile", type=at_least(32), metavar="SIDE", help="smaller pieces need less memory")
    parser.add_argument("--device", help="such as cpu or cuda:1 (default: a GPU if there is one)")
    parser.add_argument("--full-precision", action="store_true", help="fp32, even where bf16 or fp16 would do")


def _grey_levels(text: str) -> float:
    with suppress(ValueError):
        if 0 <= float(text) <= 255:
            return float(text)
    raise argparse.ArgumentTypeError(f"{text} is not a number of grey levels from 0 to 255")


def run(flags: argparse.Namespace) -> None:
    if not flags.inputs and not flags.files_from:
        raise CSDError("Name a photo, a clip, a folder or a pattern, or a list of them with --files-from.")
    if flags.preview:
        from csd_basicsr.cli.enhance_preview import write_preview

        write_preview(flags)
    else:
        _write_results(flags)


def _write_results(flags: argparse.Namespace) -> None:
    """Plan the work, enhance each file that needs it, and print what became of them."""
    from csd_basicsr.inference.jobs import JobOptions, make_plan, new_output_folder
    from csd_basicsr.inference.outcomes import Tally

    models = chosen_models(flags)
    options = JobOptions(
        settings=_recorded_settings(models, flags),
        min_change=flags.min_change,
        overwrite=flags.overwrite,
        compare=flags.compare,
        skip_fine=flags.skip_fine,
        suffix=f".{flags.format}" if flags.format else None,
        quality=flags.quality,
    )
    chosen_output = nullcontext(flags.output) if flags.output else new_output_folder()
    with stopping_cleanly(), chosen_output as output:
        plan = make_plan(chosen_inputs(flags), output, options)
        if not plan.jobs and not plan.settled:
            raise nothing_found(flags, plan.found)
        tally = Tally(flags.log)
        for outcome in chain(plan.settled, _enhance(plan.jobs, models, flags)):
            tally.add(outcome)
            tell_problem(outcome)

    _print_summary(tally, output, flags.skip_fine, plan.found)
    if failed := tally.statuses["failed"]:
        raise CSDError(f"{count_files(failed)} could not be enhanced.")


def _recorded_settings(models: list[str], flags: argparse.Namespace) -> dict[str, object]:
    """Return what a result's record says of how it was made. A later command compares its own settings with that."""
    from csd_basicsr.storage.provenance import Content

    checkpoints = [locate_existing(model) for model in models]
    plugin_files = [path for path in map(user_path, flags.plugin) if path.is_file()]
    settings = {
        "model": [Content(file).digest for file in checkpoints + plugin_files],
        "strength": flags.strength,
        "full_precision": flags.full_precision,
        "network_type": flags.network_type,
        "tile": flags.tile,
    }
    if flags.quality:
        settings["quality"] = flags.quality
    if flags.min_change != DEFAULT_MIN_CHANGE:  # so that the records of earlier versions still match
        settings["min_change"] = flags.min_change
    return settings


def _enhance(jobs: list[Job], models: list[str], flags: argparse.Namespace) -> Iterator[Outcome]:
    """Yield each job's outcome under a progress bar. Without jobs, the model is not even loaded."""
    if not jobs:
        return
    from csd_basicsr.inference.batch import run_jobs

    enhancer = load_enhancer(models, flags, [job.source for job in jobs])
    yield from with_progress(run_jobs(enhancer, jobs), len(jobs))


def _print_summary(tally: Tally, output: Path, skip_fine: bool, found: Found) -> None:
    print(f"Enhanced {count_files(tally.statuses['brightened'])} into {printable(output)}")
    if fine := tally.statuses["fine"]:
        ending = ", left out" if skip_fine else ""
        print(f"Already fine: {count_files(fine)}{ending}.")
    if done := tally.statuses["done"]:
        print(f"Left {count_files(done)} whose result is there already; --overwrite makes it again.")
    print_skipped(found)
    if tally.left_out:
        losses = [f"{name} ({count_files(count)})" for name, count in tally.left_out.most_common()]
        print(f"Not kept: {', '.join(losses)}.")
