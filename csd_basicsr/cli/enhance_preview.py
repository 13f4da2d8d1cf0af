"""`basicsr enhance --preview`, which writes one web page in place of the results."""

import argparse
import shlex
from collections import Counter
from itertools import chain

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
from csd_basicsr.cli.flags import chosen_models
from csd_basicsr.cli.signals import stopping_cleanly
from csd_basicsr.errors import CSDError
from csd_basicsr.inference.finding import find_pictures
from csd_basicsr.inference.jobs import readable_among, refusals_among
from csd_basicsr.inference.previews import Preview, preview_all
from csd_basicsr.report.templates import render
from csd_basicsr.storage.ownership import Kind

LIST_NAME = "ticked.txt"
FLAGS_FOR_RESULTS = ("--output", "--format", "--quality", "--skip-fine", "--log", "--compare", "--overwrite")


def write_preview(flags: argparse.Namespace) -> None:
    """Enhance each file in memory, and write the page of those that would change."""
    _check_flags(flags)
    page = flags.preview
    pages = Kind("preview")
    pages.check(page)
    models = chosen_models(flags)
    found = find_pictures(chosen_inputs(flags), page)
    if not found.pictures and not found.problems:
        raise nothing_found(flags, found)

    previews = []
    statuses: Counter[str] = Counter()
    with stopping_cleanly():
        pictures = readable_among(found)
        enhancer = load_enhancer(models, flags, list(pictures))
        seen = with_progress(preview_all(enhancer, pictures, flags.min_change), len(pictures))
        for item in chain(refusals_among(found), seen):
            if isinstance(item, Preview):
                previews.append(item)
            else:
                statuses[item.status] += 1
                tell_problem(item)

        if previews or statuses["fine"]:  # or else the page would say nothing, and might replace one that does
            previews.sort(key=lambda preview: (-preview.change, preview.source))
            summary = _summary(len(previews), statuses)
            command = _next_command(flags)
            html = render("preview.html", previews=previews, summary=summary, command=command, list_name=LIST_NAME)
            # The page holds the photos, so it is no more public than any of them.
            pages.write(page, html.encode(errors="replace"), private_as=[preview.source for preview in previews])
            print(f"Wrote {printable(page)}\n{summary}")

    print_skipped(found)
    if statuses["failed"]:
        raise CSDError(f"{count_files(statuses['failed'])} could not be previewed.")


def _check_flags(flags: argparse.Namespace) -> None:
    if flags.preview.suffix.lower() not in (".html", ".htm"):
        raise CSDError(f"The preview is a web page, so {flags.preview} should end in .html.")
    for flag in FLAGS_FOR_RESULTS:
        if getattr(flags, flag.removeprefix("--").replace("-", "_")):
            raise CSDError(f"--preview writes no result, so it takes no {flag}. Give that when you enhance.")


def _summary(changed: int, statuses: Counter[str]) -> str:
    summary = f"Would change: {count_files(changed)}. Already fine: {count_files(statuses['fine'])}."
    if statuses["failed"]:
        summary += f" Not readable: {count_files(statuses['failed'])}."
    return summary


def _next_command(flags: argparse.Namespace) -> str:
    """Return the command that enhances the ticked files with this preview's settings."""
    words = ["basicsr", "enhance", "--files-from", LIST_NAME]
    for plugin in flags.plugin:
        words += ["--plugin", plugin]
    for model in flags.model or []:
        words += ["--model", model]
    if flags.network_type:
        words += ["--network-type", flags.network_type]
    if flags.strength != 1:
        words += ["--strength", f"{flags.strength:g}"]
    if flags.min_change != DEFAULT_MIN_CHANGE:
        words += ["--min-change", f"{flags.min_change:g}"]
    return shlex.join(words)
